"""The demo's data, config and snippets."""

import sqlite3
import sys
from contextlib import closing

import tomli_w

from meshtui.workspace.config.variables import literal
from meshtui.workspace.files import write_text
from meshtui.workspace.paths import Workspace

SNIPPET = """\
# Which open issues are in failing services?  ctrl+r runs this.
import asyncio, re

issues, report = await asyncio.gather(
    tracker.list_issues(state="open"),  # typed records
    logs.error_summary(),  # plain text
)
errors = dict(re.findall(r"(\\w+) \\.+ (\\d+)", report))
print(report)
[
    {"issue": i["number"], "title": i["title"],
     "service": i["service"], "errors": int(errors[i["service"]])}
    for i in issues if i["service"] in errors
]
"""

AGENT_NAME = "demo-agent"
AGENT_REASON = "Triage after today's log: the checkout timeout is no longer rare"
AGENT_SNIPPET = """\
found = await logs.grep(text="gateway timed out")
times = len(found.splitlines()) - 1
issue = await tracker.get_issue(number=1)
body = issue["body"].replace("once so far", f"{times} times today")
await tracker.update_issue(number=1, priority="high", body=body)

fix = await tracker.create_issue(title="Retry card payments",
                                 service="checkout")
await tracker.comment(number=fix["number"], text="This should fix #1.")
await tracker.update_issue(number=7, priority="low")
"""

_NOTE = """\
# logs.error-summary

Plain text: a banner, one line for each service, then a total.

```python
import re

report = await logs.error_summary()
{name: int(n) for name, n in re.findall(r"(\\w+) \\.+ (\\d+)", report)}
```
"""

_ISSUES = [
    (
        "Checkout hangs when the card gateway is slow",
        "open",
        "normal",
        "checkout",
        "The spinner never stops.\nSeen once so far.",
    ),
    ("Search ignores accents", "open", "low", "search", "Looking for cafe does not find café."),
    ("Receipts go out twice", "open", "high", "mail", "It happens when the queue is retried."),
    ("Cart forgets items after signing in", "closed", "high", "cart", "The guest cart was not merged."),
    ("Discount codes are case sensitive", "open", "normal", "checkout", "SPRING10 works, and spring10 does not."),
    ("Thumbnails are blurry on large screens", "open", "low", "images", "Only one size is made."),
    ("Index rebuild blocks queries", "open", "normal", "search", "Queries wait for about a minute each night."),
]
_LOG_PATTERN = [
    "INFO cart item added",
    "ERROR checkout card gateway timed out after 30s",
    "INFO search query served",
    "WARN images resize was slow",
    "ERROR search index is locked",
    "INFO checkout order placed",
    "ERROR checkout card gateway timed out after 30s",
    "INFO mail receipt sent",
]


def fill(workspace: Workspace) -> None:
    """Write the demo into an empty workspace."""
    with closing(sqlite3.connect(workspace.root / "tracker.db")) as database, database:
        database.execute("CREATE TABLE issues (number INTEGER PRIMARY KEY, title, state, priority, service, body)")
        database.execute("CREATE TABLE comments (number, text)")
        database.executemany("INSERT INTO issues VALUES (NULL, ?, ?, ?, ?, ?)", _ISSUES)
    entries = [*_LOG_PATTERN * 6, "ERROR mail queue retried a sent receipt"]
    lines = [f"{8 + number // 6:02}:{number % 6 * 10:02} {entry}\n" for number, entry in enumerate(entries)]
    write_text(workspace.root / "shop.log", "".join(lines))
    servers = {
        name: {"command": [literal(sys.executable), "-m", f"meshtui.demo.{name}", data]}
        for name, data in (("tracker", "tracker.db"), ("logs", "shop.log"))
    }
    write_text(workspace.config_file, tomli_w.dumps({"policy": {"mode": "queue"}, "servers": servers}))
    write_text(workspace.notes_folder / "logs.md", _NOTE)
    write_text(workspace.snippets_folder / "triage.py", SNIPPET)
