"""An agent at work under rules, on the reference filesystem and SQLite servers and the bundled shell."""

import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from tests.gateway.clients import report, stdio_client

pytestmark = pytest.mark.interop

TOOLS = Path(__file__).parents[2] / ".tools"

CONFIG = """\
[servers.files]
command = ['{tools}/node_modules/.bin/mcp-server-filesystem', "."]

[[servers.files.rules]]
tool = "*_file"
when = {{ path = {{ under = "docs" }} }}
then = "allow"

[servers.db]
command = ['{tools}/sqlite/bin/mcp-server-sqlite', "--db-path", "shop.db"]

[[servers.db.rules]]
tool = "*_query"
when = {{ query = {{ sql = "select" }} }}
then = "read"

[servers.shell]
inline = "shell"

[[servers.shell.rules]]
tool = "run"
when = {{ command = {{ command = ["git", "status"] }} }}
then = "read"
"""
WORK = """\
for number in range(10):
    await files.write_file(path=f"docs/n{number}.md", content="draft")
    await files.edit_file(path=f"docs/n{number}.md", edits=[{"oldText": "draft", "newText": "final"}])
rows = await db.read_query(query="SELECT name FROM items WHERE name != 'a; DELETE'")
["pen" in str(rows), "docs/" in (await shell.run(command="git status --short"))["stdout"]]
"""
ASKED = [
    'files.write_file(path="docs/../outside/a", content="x")',
    'files.write_file(path="docs/link/a", content="x")',
    'files.write_file(path="docs-old/a", content="x")',
    'db.read_query(query="SELECT 1; DELETE FROM items")',
    'db.write_query(query="WITH gone AS (DELETE FROM items RETURNING *) SELECT * FROM gone")',
    'db.write_query(query="WITH one AS (SELECT 1) DELETE FROM items")',
    'shell.run(command="git status && touch outside/a")',
    'shell.run(command="git status", cwd="outside")',
]


async def test_an_agent_works_unasked_within_its_rules_and_is_asked_for_each_way_out(project):
    root = project.root
    for name in ("docs", "docs-old", "outside"):
        (root / name).mkdir()
    (root / "docs" / "link").symlink_to("../outside")
    subprocess.run(["git", "init", "-q"], cwd=root, check=True)
    project.config_file.write_text(CONFIG.format(tools=TOOLS))
    with closing(sqlite3.connect(root / "shop.db")) as database:
        database.executescript("CREATE TABLE items (name); INSERT INTO items VALUES ('pen')")
        async with stdio_client(project) as agent:
            assert (await report(agent, "execute-code", code=WORK))["result"] == [True, True]
            for call in ASKED:
                assert (await report(agent, "execute-code", code=f"await {call}"))["status"] == "pending", call
        assert database.execute("SELECT name FROM items").fetchall() == [("pen",)]
    assert [file.read_text() for file in (root / "docs").glob("*.md")] == ["final"] * 10
    assert [*(root / "outside").iterdir(), *(root / "docs-old").iterdir()] == []
