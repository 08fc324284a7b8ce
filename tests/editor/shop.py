"""Three servers with typed tools, for tests of completion."""

from tests.support import scripted


def record(required=(), **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


TEXT, NUMBER = {"type": "string"}, {"type": "integer"}
ISSUE = record(["number", "title"], number=NUMBER, title=TEXT)
EDIT = record(old=TEXT, mode={"enum": ["once", "all"]})
TRACKER = [
    {
        "name": "listIssues",
        "description": "List the [/open] issues.",
        "inputSchema": record(limit=NUMBER, state={"enum": ["open", "closed", 'say "hi"']}, all={"type": "boolean"}),
        "outputSchema": record(["issues"], issues={"type": "array", "items": ISSUE}),
    },
    {
        "name": "edit_issue",
        "inputSchema": record(["number"], edits={"type": "array", "items": EDIT}, number=NUMBER),
        "outputSchema": ISSUE,
    },
]
SERVERS = {
    "tracker": scripted(tools=TRACKER),
    "mock": scripted(),
    "time": scripted(tools=[{"name": "now", "inputSchema": record(["zone"], zone={"enum": ["UTC", "Asia/Tokyo"]})}]),
}
