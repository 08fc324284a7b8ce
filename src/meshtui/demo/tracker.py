"""An issue tracker on SQLite, with structured results. Run with the path of its database."""

import sqlite3
import sys
from contextlib import closing
from typing import Annotated, Any, Literal

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp_types import ToolAnnotations
from pydantic import BaseModel, Field

server = MCPServer("tracker", instructions="The issues of a small web shop.", log_level=None)

READ = ToolAnnotations(read_only_hint=True)
ADDS = ToolAnnotations(read_only_hint=False, destructive_hint=False)
CHANGES = ToolAnnotations(read_only_hint=False, destructive_hint=True)

Number = Annotated[int, Field(description="The issue's number.")]
Priority = Literal["low", "normal", "high"]


class Issue(BaseModel):
    number: int
    title: str
    state: Literal["open", "closed"]
    priority: Priority
    service: str = Field(description="The part of the shop that it affects.")
    body: str


class Comment(BaseModel):
    number: int
    text: str


class Edit(BaseModel):
    old_text: str = Field(description="Text that is in the body now.")
    new_text: str


def _query(sql: str, *parameters: object) -> list[dict[str, Any]]:
    with closing(sqlite3.connect(sys.argv[1])) as database, database:
        database.row_factory = sqlite3.Row
        return [dict(row) for row in database.execute(sql, parameters)]


@server.tool(annotations=READ)
def list_issues(
    state: Literal["open", "closed", "all"] = "open",
    service: Annotated[str | None, Field(description="Only the issues of this service.")] = None,
) -> list[Issue]:
    """List issues, oldest first."""
    sql = "SELECT * FROM issues WHERE ? IN (state, 'all') AND service = coalesce(?, service) ORDER BY number"
    return [Issue(**row) for row in _query(sql, state, service)]


@server.tool(annotations=READ)
def get_issue(number: Number) -> Issue:
    """Get one issue."""
    for row in _query("SELECT * FROM issues WHERE number = ?", number):
        return Issue(**row)
    raise ToolError(f"There is no issue {number}.")


@server.tool(annotations=READ)
def search_issues(text: Annotated[str, Field(description="Words from the title or the body.")]) -> list[Issue]:
    """Find the issues that mention some text."""
    return [
        Issue(**row) for row in _query("SELECT * FROM issues WHERE instr(lower(title || ' ' || body), lower(?))", text)
    ]


@server.tool(annotations=READ)
def list_comments(number: Number) -> list[Comment]:
    """List the comments on an issue."""
    return [Comment(**row) for row in _query("SELECT * FROM comments WHERE number = ?", get_issue(number).number)]


@server.tool(annotations=ADDS)
def create_issue(title: str, service: str, body: str = "", priority: Priority = "normal") -> Issue:
    """Open a new issue."""
    sql = "INSERT INTO issues (title, state, priority, service, body) VALUES (?, 'open', ?, ?, ?) RETURNING *"
    return Issue(**_query(sql, title, priority, service, body)[0])


@server.tool(annotations=ADDS)
def comment(number: Number, text: str) -> Comment:
    """Add a comment to an issue."""
    _query("INSERT INTO comments VALUES (?, ?)", get_issue(number).number, text)
    return Comment(number=number, text=text)


@server.tool(annotations=CHANGES)
def edit_issue(number: Number, edits: list[Edit], priority: Priority | None = None) -> Issue:
    """Replace passages in an issue's body, and optionally change its priority."""
    body = get_issue(number).body
    for edit in edits:
        if edit.old_text not in body:
            raise ToolError(f"Issue {number} does not contain {edit.old_text!r}.")
        body = body.replace(edit.old_text, edit.new_text, 1)
    _query("UPDATE issues SET body = ?, priority = coalesce(?, priority) WHERE number = ?", body, priority, number)
    return get_issue(number)


@server.tool(annotations=CHANGES)
def update_issue(
    number: Number, title: str | None = None, priority: Priority | None = None, body: str | None = None
) -> Issue:
    """Set the given fields of an issue."""
    sql = "UPDATE issues SET title = coalesce(?, title), priority = coalesce(?, priority), body = coalesce(?, body)"
    _query(f"{sql} WHERE number = ?", title, priority, body, get_issue(number).number)
    return get_issue(number)


@server.tool(annotations=CHANGES)
def close_issue(number: Number, reason: Literal["done", "duplicate", "wontfix"] = "done") -> Issue:
    """Close an issue, and say why in a comment."""
    comment(number, f"Closed: {reason}.")
    _query("UPDATE issues SET state = 'closed' WHERE number = ?", number)
    return get_issue(number)


@server.resource("tracker://issues/{number}", mime_type="text/markdown")
def issue_page(number: int) -> str:
    """An issue as a page."""
    issue = get_issue(number)
    return f"# {issue.title}\n\n{issue.body}"


@server.prompt()
def triage(service: str) -> str:
    """Ask for a service's open issues to be put in order."""
    titles = "\n".join(f"- #{issue.number} {issue.title}" for issue in list_issues(service=service))
    return f"Put these issues of {service} in the order in which to fix them:\n{titles}"


if __name__ == "__main__":
    server.run()
