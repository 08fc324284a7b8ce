import asyncio
import os
from contextlib import suppress

import pytest

from meshtui import MeshError, ToolError
from meshtui.approvals.diffs import diffs_of


@pytest.fixture
async def mesh(serve, project):
    return await serve(inline="filesystem", paths=["."])


async def hold(mesh, code):
    report = await mesh.as_agent("tester").run(code)
    assert report.status == "pending", report
    return mesh.proposals.get(report.proposals[0]["id"])


async def approve(mesh, proposal):
    with suppress(MeshError):
        await mesh.proposals.approve(proposal.id)
    return mesh.proposals.get(proposal.id).state


@pytest.mark.parametrize("content", ["héllo\n", '{"a":  1}', "", "007"])
async def test_what_is_written_is_read_back_as_the_same_text(mesh, content):
    await mesh.call("it", "write_file", {"path": "new/folder/a.json", "content": content})
    assert await mesh.call("it", "read_file", {"path": "new/folder/a.json"}) == content


async def test_it_works_on_the_older_protocol(serve, project):
    (project.root / "a.txt").write_text("text")
    mesh = await serve(inline="filesystem", paths=["."], protocol="legacy")
    assert await mesh.call("it", "read_file", {"path": "a.txt"}) == "text"


async def test_no_path_leads_outside(serve, project, tmp_path):
    inside, outside = project.root / "data", project.root / "data-private"
    inside.mkdir(), outside.mkdir()
    (outside / "secret").write_text("needle")
    (inside / "folder").symlink_to(outside)
    (inside / "file").symlink_to(outside / "secret")
    (inside / "dangling").symlink_to(outside / "new")
    mesh = await serve(inline="filesystem", paths=["data"])
    paths = ["data/../data-private/secret", str(outside / "secret"), "data/folder/secret", "data/file", "data/dangling"]
    for path in paths:
        for tool, more in (("read_file", {}), ("write_file", {"content": "x"}), ("list_directory", {})):
            with pytest.raises(ToolError, match="outside the allowed folders"):
                await mesh.call("it", tool, {"path": path, **more})
    assert await mesh.call("it", "list_directory") == []
    assert (await mesh.call("it", "search_files", {"text": "needle"}))["matches"] == []
    assert {file.name: file.read_text() for file in outside.iterdir()} == {"secret": "needle"}


@pytest.mark.parametrize(
    "path", [".meshtui/config.toml", "link/new", ".MeshTUI/x", "sub/.meshtui/config.toml", ".codemesh/config.json"]
)
async def test_meshtuis_own_settings_are_never_written(mesh, project, path):
    (project.root / "link").symlink_to(project.root / ".meshtui")
    with pytest.raises(ToolError, match="never writes"):
        await mesh.call("it", "write_file", {"path": path, "content": ""})


async def test_private_state_is_not_read(mesh):
    with pytest.raises(ToolError, match="private state"):
        await mesh.call("it", "read_file", {"path": ".meshtui/state/.gitignore"})


async def test_with_no_paths_it_says_how_to_add_one(serve):
    with pytest.raises(ToolError, match=r"paths = "):
        await (await serve(inline="filesystem")).call("it", "read_file", {"path": "a"})


async def test_what_is_not_a_text_file_is_named_as_such(mesh, project):
    os.mkfifo(project.root / "pipe")
    (project.root / "latin").write_bytes(b"caf\xe9 noir")
    for path, why in {
        "pipe": "not a file",
        "latin": "not UTF-8",
        "gone": "does not exist",
        "a\0": "not a path",
    }.items():
        with pytest.raises(ToolError, match=why):
            await mesh.call("it", "read_file", {"path": path})


async def test_search_finds_lines_and_names_and_says_when_it_stopped(mesh, project):
    (project.root / "src").mkdir()
    (project.root / "src/a.py").write_text("one\nA Needle\nneedle\n")
    (project.root / "b.txt").write_text("needle")
    found = await mesh.call("it", "search_files", {"text": "NEEDLE", "glob": "src/**/*.py", "limit": 1})
    assert found == {"matches": [{"path": "src/a.py", "line": 2, "text": "A Needle"}], "truncated": True}
    assert [match["path"] for match in (await mesh.call("it", "search_files", {"glob": "*.txt"}))["matches"]] == [
        "b.txt"
    ]
    listed = await mesh.call("it", "list_directory", {"path": "src"})
    assert listed == [{"name": "a.py", "path": "src/a.py", "type": "file", "size": 20}]


async def test_an_edit_keeps_line_ends_and_the_byte_order_mark(mesh, project):
    file = project.root / "a.txt"
    file.write_bytes(b"\xef\xbb\xbfone\r\ntwo\r\n")
    assert await mesh.call("it", "read_file", {"path": "a.txt"}) == "one\ntwo\n"
    await mesh.call("it", "edit_file", {"path": "a.txt", "old_text": "one\ntwo", "new_text": "1\n2"})
    assert file.read_bytes() == b"\xef\xbb\xbf1\r\n2\r\n"


async def test_an_edit_must_say_which_text_it_means(mesh, project):
    (project.root / "a").write_text("x x")
    for old, why in {"x": "occurs 2 times", "y": "not in the file", "": "not in the file"}.items():
        with pytest.raises(ToolError, match=why):
            await mesh.call("it", "edit_file", {"path": "a", "old_text": old, "new_text": "z"})
    await mesh.call("it", "edit_file", {"path": "a", "old_text": "x", "new_text": "z", "replace_all": True})
    assert (project.root / "a").read_text() == "z z"


async def test_edits_side_by_side_are_all_kept(mesh, project):
    (project.root / "a").write_text("abcdefgh")
    edits = [{"path": "a", "old_text": letter, "new_text": letter.upper()} for letter in "abcdefgh"]
    await asyncio.gather(*(mesh.call("it", "edit_file", edit) for edit in edits))
    assert (project.root / "a").read_text() == "ABCDEFGH"


async def test_a_held_edit_shows_the_whole_files_diff_and_applies(mesh, project):
    (project.root / "a").write_text("one\ntwo\n")
    proposal = await hold(
        mesh, "await it.read_file(path='a')\nawait it.edit_file(path='a', old_text='two', new_text='2')"
    )
    assert [(diff.before, diff.after) for diff in diffs_of(proposal)] == [("one\ntwo\n", "one\n2\n")]
    assert await approve(mesh, proposal) == "applied"
    assert (project.root / "a").read_text() == "one\n2\n"


@pytest.mark.parametrize(
    ("before", "since"), [(b"a", b"b"), (None, b""), (b"", None), (b"a\n", b"a\r\n"), (b"\xff1", b"\xff2")]
)
async def test_a_held_write_is_stale_once_its_file_has_changed(mesh, project, before, since):
    file = project.root / "a"
    if before is not None:
        file.write_bytes(before)
    proposal = await hold(mesh, "await it.write_file(path='a', content='new')")
    file.unlink() if since is None else file.write_bytes(since)
    assert await approve(mesh, proposal) == "stale"
    assert (file.read_bytes() if file.exists() else None) == since


async def test_a_held_write_to_a_refused_path_fails_when_approved(mesh, project):
    assert await approve(mesh, await hold(mesh, "await it.write_file(path='../out', content='x')")) == "failed"
    assert not (project.root.parent / "out").exists()
