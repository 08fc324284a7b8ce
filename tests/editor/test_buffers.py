import pytest

from meshtui.editor.buffers import Buffers
from meshtui.editor.snippets import snippet_path
from meshtui.errors import ConflictError, UsageError
from meshtui.events import Events
from meshtui.trust.owners import Owners
from meshtui.workspace.paths import Workspace


@pytest.fixture
def workspace(project):
    return Workspace(project.root)


def typed(workspace, text):
    owners = Owners(workspace, Events())
    buffers = Buffers(workspace, owners)
    buffers.last_used.text += text
    buffers.store(buffers.last_used)
    return owners


def restored(workspace):
    return Buffers(workspace, Owners(workspace, Events()))


def test_two_processes_keep_their_own_buffers_and_the_next_gets_both(workspace):
    for owners in [typed(workspace, "one"), typed(workspace, "two")]:
        owners.close()
    assert [buffer.text for buffer in restored(workspace).all] == ["one", "two"]


def test_a_damaged_record_is_named_and_kept(workspace):
    typed(workspace, "one").close()
    damaged = workspace.state_folder / "buffers" / "0.json"
    damaged.write_text("{")
    buffers = restored(workspace)
    assert [buffer.text for buffer in buffers.all] == ["one"]
    assert str(damaged) in buffers.problems[0]
    assert damaged.exists()


def test_saving_never_replaces_text_that_the_buffer_has_not_held(workspace):
    path, other, buffers = workspace.root / "a.py", workspace.root / "b.py", restored(workspace)
    for file in (path, other):
        file.write_text("old")
    buffer = buffers.open(path)
    buffer.text = "mine"
    path.write_text("theirs")
    assert not buffers.follow_file(buffer)
    for file in (path, other):
        with pytest.raises(ConflictError):
            buffers.save(buffer, file)
    assert (path.read_text(), other.read_text()) == ("theirs", "old")
    buffers.save(buffer, path, overwrite=True)
    assert path.read_text() == "mine"


def test_a_file_from_windows_keeps_its_line_ends(workspace):
    path, buffers = workspace.root / "a.py", restored(workspace)
    path.write_bytes("a = 'é'\r\n".encode("utf-8-sig"))
    buffer = buffers.open(path)
    assert buffer.text == "a = 'é'\n"
    buffer.text += "a\n"
    buffers.save(buffer, path)
    assert path.read_bytes() == "a = 'é'\r\na\r\n".encode()


def test_a_file_too_large_to_run_is_refused(workspace):
    (workspace.root / "a.py").write_text("x" * 3_000_000)
    with pytest.raises(UsageError, match="3,000,000"):
        restored(workspace).open(workspace.root / "a.py")


def test_a_name_is_a_saved_snippet_and_a_path_is_a_path(workspace):
    assert snippet_path(workspace, "a") == snippet_path(workspace, " a.py") == workspace.snippets_folder / "a.py"
    assert snippet_path(workspace, "./a.py") == workspace.root / "a.py"
    with pytest.raises(UsageError):
        snippet_path(workspace, "..")
