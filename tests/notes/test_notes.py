import asyncio
import json
import shutil
import sys

import pytest

from meshtui import Mesh, function_tools
from meshtui.errors import ConflictError
from meshtui.events import Notice
from meshtui.notes.coverage import coverage
from meshtui.notes.note import Target
from tests.support import scripted

ECHO, BUMP = Target("mock", "echo"), Target("mock", "bump")
WRITER = """
import asyncio, sys
from meshtui import Mesh
from meshtui.notes.note import Target
from meshtui.errors import ConflictError

async def main(root, name):
    async with Mesh.open(root) as mesh:
        print(flush=True)
        sys.stdin.readline()
        for number in range(8):
            await mesh.notes.save(Target("mock", f"{name}{number}"), name, author=name)
            while True:
                before = mesh.notes.current_text(Target("mock"))
                try:
                    await mesh.notes.save(Target("mock"), before + name, author=name, replacing=before)
                    break
                except ConflictError:
                    pass

asyncio.run(main(*sys.argv[1:]))
"""


def write(project, name, data):
    path = project.root / name
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(data.encode() if isinstance(data, str) else data)
    return path


def tool(name, description="Does a thing."):
    return {"name": name, "description": description, "inputSchema": {"type": "object"}}


async def test_an_update_replaces_one_note_and_leaves_the_rest_of_the_file(mesh, project):
    path = write(project, ".meshtui/augmentations/mock.md", "Our notes.\n\n# mock.bump\nCounts.\n")
    fenced = "## Example\n\n```python\n# mock.bump\nawait mock.echo()\n```"
    await mesh.add_note("mock.echo", "old body")
    await mesh.add_note("mock.echo", f"# mock.echo\n\n{fenced}")
    assert (mesh.notes.text(ECHO), mesh.notes.text(BUMP)) == (fenced, "Counts.")
    assert path.read_text().startswith("Our notes.\n\n# mock.bump\nCounts.\n")
    assert "old body" not in path.read_text()


@pytest.mark.parametrize("name", ["brave-search.md", "braveSearch.md"])
async def test_codemesh_notes_are_read_in_place_beneath_newer_ones(project, name):
    project.configure({"brave-search": scripted(tools=[tool("web_search")])})
    text = "# Brave notes\n\n# braveSearch.webSearch\n\n## Output Format\n\n```bash\n# braveSearch.other\n```\n"
    path = write(project, f".codemesh/{name}", text)
    async with Mesh.open(project.root) as mesh:
        await mesh.add_note("braveSearch.webSearch", "Newer.")
        notes = mesh.notes.for_tool(mesh.tools.all()[0])
    assert [note.markdown for note in notes] == ["Newer.", "## Output Format\n\n```bash\n# braveSearch.other\n```"]
    assert path.read_text() == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
async def test_a_file_saved_on_windows_reads_the_same(mesh, project, encoding):
    write(project, ".meshtui/augmentations/mock.md", "# mock.echo \r\n\r\nCafé\r\nbar\r\n".encode(encoding))
    assert mesh.notes.text(ECHO) == "Café\nbar"


@pytest.mark.parametrize(("data", "cause"), [(b"# mock.echo\ncaf\xe9", "not UTF-8"), (b"Just text.", "no section")])
async def test_a_file_that_gives_no_notes_says_why_once(mesh, project, data, cause):
    write(project, ".meshtui/augmentations/mock.md", data)
    notices = []
    mesh.events.subscribe(Notice, notices.append)
    assert mesh.notes.current_text(ECHO) == mesh.notes.current_text(ECHO) == ""
    assert [cause in notice.text for notice in notices] == [True]


async def test_history_keeps_outside_edits_and_deleted_notes(mesh, project):
    notes = mesh.notes
    await notes.save(ECHO, "one", author="me")
    write(project, ".meshtui/augmentations/mock.md", "# mock.echo\ntwo")
    with pytest.raises(ConflictError):
        await notes.save(ECHO, "lost", author="me", replacing="one")
    await notes.save(ECHO, "", author="me")
    history = [(version.author, version.markdown) for version in notes.history(ECHO)]
    assert history == [("me", ""), ("an outside edit", "two"), ("me", "one")]
    assert notes.deleted() == [ECHO]


async def test_a_note_is_outdated_once_its_tool_changes_until_it_is_saved_again(project):
    def standings(mesh):
        return [item.standing for item in coverage(mesh.notes, "mock", mesh.tools.all(), [])[1:]]

    project.configure({"mock": scripted(tools=[tool("echo"), tool("gone")])})
    async with Mesh.open(project.root) as mesh:
        for name in ("mock.echo", "mock.gone"):
            await mesh.add_note(name, "Gives text.")
        assert standings(mesh) == ["noted", "noted"]
    project.configure({"mock": scripted(tools=[tool("echo", "Does another thing.")])})
    async with Mesh.open(project.root) as mesh:
        await mesh.tools.settle(patience=None)
        assert standings(mesh) == ["outdated", "no such tool"]
        assert "outdated" in mesh.tools.api(mesh.tools.all())
        await mesh.add_note("mock.echo", "Gives text.")
        assert standings(mesh)[0] == "noted"


@pytest.mark.long
async def test_writers_in_several_processes_lose_nothing(mesh, project):
    pipes = {"stdin": asyncio.subprocess.PIPE, "stdout": asyncio.subprocess.PIPE}
    command = [sys.executable, "-c", WRITER, str(project.root)]
    writers = [await asyncio.create_subprocess_exec(*command, name, **pipes) for name in "abc"]
    for writer in writers:
        await writer.stdout.readline()
    await asyncio.gather(*(writer.communicate(b"\n") for writer in writers))
    assert [writer.returncode for writer in writers] == [0, 0, 0]
    assert sorted(mesh.notes.current_text(Target("mock"))) == sorted("abc" * 8)
    assert len(mesh.notes.of_server("mock")) == 25


def test_export_writes_tools_and_notes_but_not_those_denied_to_agents(project):
    project.configure(rules={"crash": "deny"})
    text = "# mock\nA mock.\n# mock.e*\nShared.\n# mock.echo\n## Own\n# mock.crash\nHidden.\n"
    write(project, ".meshtui/augmentations/mock.md", text)
    assert project.cli("export").returncode == 0
    index, agents = ((project.root / ".meshtui" / name).read_text() for name in ("INDEX.json", "AGENTS.md"))
    echo = next(entry for entry in json.loads(index)["tools"] if entry["tool"] == "echo")
    assert [(note["on"], note["markdown"]) for note in echo["notes"]] == [
        ("mock.echo", "## Own"),
        ("mock.e*", "Shared."),
        ("mock", "A mock."),
    ]
    assert (agents.count("> A mock."), agents.count("> Shared."), agents.count("### mock.")) == (1, 2, 6)
    assert "crash" not in index + agents
    assert "Hidden" not in index + agents


def exported(project):
    return [(project.root / ".meshtui" / name).read_text() for name in ("INDEX.json", "AGENTS.md")]


async def test_once_exported_the_files_follow_each_note(project):
    project.configure({"mock": project.mock | {"tools": {"crash": "deny"}}, "other": project.mock})
    async with Mesh.open(project.root) as mesh:
        await mesh.add_note("other.echo", "Of the other.")
        assert not list(project.config_file.parent.glob("[AI]*"))
        await mesh.exports.write()
    # As in a fresh clone, where the tools of `other` are not known.
    shutil.rmtree(project.state_folder)
    async with Mesh.open(project.root, [function_tools("own", [exported])]) as mesh:
        await mesh.add_note("mock.echo", "## Returns\nWhat it got.")
        await mesh.add_note("mock.crash", "Hidden.")
        await mesh.add_note("own", "Hidden.")
        assert all("What it got." in text and "Of the other." in text for text in exported(project))
        assert "Hidden" not in str(exported(project))
        mesh.notes.of_server("mock")
        write(project, ".meshtui/augmentations/mock.md", "# mock.echo\nBy hand.\n")
        mesh.notes.reload()
    followed = exported(project)
    assert all("By hand." in text and "What it got." not in text for text in followed)
    assert (project.cli("export").returncode, exported(project)) == (0, followed)


@pytest.mark.parametrize("is_read_first", [True, False])
async def test_an_edit_by_hand_is_exported_whatever_comes_before_the_watch_sees_it(project, mesh, is_read_first):
    await mesh.exports.write()
    write(project, ".meshtui/augmentations/mock.md", "# mock.echo\nBy hand.\n")
    if is_read_first:
        await mesh.as_agent("tester").add_note("mock.bump", "Proposed.")
    else:
        await mesh.definitions.accept_change(mesh.tools.all("mock")[0])
    mesh.notes.reload()
    assert all("By hand." in text for text in exported(project))


@pytest.mark.parametrize("index", ['{"tools": [{"server": "mock"}]}', '{"tools": [], "mine": 1}', "[", "[]"])
async def test_a_file_that_meshtui_did_not_write_is_never_overwritten(project, mesh, index):
    write(project, ".meshtui/INDEX.json", index)
    write(project, ".meshtui/AGENTS.md", "# Mine\n")
    await mesh.add_note("mock.echo", "Saved.")
    assert not any((await mesh.exports.write()).values())
    assert exported(project) == [index, "# Mine\n"]


async def test_an_agent_sees_its_own_pending_note_and_no_other_agent_does(mesh):
    author, other = mesh.as_agent("author"), mesh.as_agent("other")
    await author.add_note("mock.ech*", "Gives its arguments back.")
    mine, theirs = [who.tools.api(await who.tools.look_up("mock.echo")) for who in (author, other)]
    assert ("pending the user's review" in mine, "Gives its arguments back." in mine) == (True, True)
    assert "Gives its" not in theirs + author.tools.api(await author.tools.look_up("mock.slow"))
