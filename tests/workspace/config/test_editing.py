import json
import subprocess
import sys
import tomllib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from meshtui.errors import ConfigError, UnknownNameError, UsageError
from meshtui.events import Events, Notice
from meshtui.workspace.config.acceptance import Acceptance
from meshtui.workspace.config.editing import check_server
from meshtui.workspace.paths import Workspace
from meshtui.workspace.scratch import editor_for, scratch_workspace

HEADERS = """\
# top
[policy]
mode = "queue"  # careful

# about one
[servers.one]
command = ["a"]  # the program
env = { PORT = 80 }  # inline

# about two
[servers.two]
url = "http://127.0.0.1:1/mcp"

[servers.two.tools]
"rm_*" = "deny"  # never

# about search
[search]
log = true
"""
LAYOUTS = {
    "headers": HEADERS,
    "inline": '# top\n[servers]\none = { command = ["a"] }  # first\ntwo = { url = "http://h" }  # second\n',
    "all inline": '# top\nservers = { one = { command = ["a"] }, two = { url = "http://h" } }\n',
    "dotted": '# top\nservers.one.command = ["a"]\nservers.one.env.A = "b"\nservers.two.url = "http://h"\n',
    "dotted under a header": '# top\n[servers]\none.command = ["a"]\ntwo.url = "http://h"\n',
    "out of order": '# top\n[servers.one]\ncommand = ["a"]\n[policy]\n[servers.two]\nurl = "http://h"\n'
    '[servers.one.env]\nA = "b"',
}


@pytest.fixture
def workspace(tmp_path):
    (tmp_path / ".meshtui").mkdir()
    return Workspace(tmp_path)


def editing(workspace, text):
    workspace.config_file.write_bytes(text.encode())
    return editor_for(workspace)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_edit_works_in_every_layout(workspace, layout):
    editor = editing(workspace, LAYOUTS[layout])
    editor.add_server("my.three", {"command": ["c"], "env": {"K": "v"}, "tools": {"a.b": "read"}})
    editor.set_enabled("one", False)
    editor.set_rule("one", "x*", "deny")
    editor.set_mode("audit")
    editor.update_server("two", {"url": "http://new", "headers": {"A": "b"}}, new_id="second")
    data = tomllib.loads(workspace.config_file.read_text())
    assert data["policy"] == {"mode": "audit"}
    assert data["servers"]["second"] == {"url": "http://new", "headers": {"A": "b"}}
    assert data["servers"]["my.three"]["tools"] == {"a.b": "read"}
    assert (data["servers"]["one"]["enabled"], data["servers"]["one"]["tools"]) == (False, {"x*": "deny"})
    editor.remove_server("one")
    assert set(editor.current.servers) == {"second", "my.three"}
    assert workspace.config_file.read_text().startswith("# top\n")


def test_a_new_setting_goes_above_the_next_tables_comment(workspace):
    editing(workspace, HEADERS).set_enabled("one", False)
    assert workspace.config_file.read_text() == HEADERS.replace("# inline\n", "# inline\nenabled = false\n")


def test_a_new_table_does_not_part_a_comment_from_its_header(workspace):
    editor = editing(workspace, HEADERS)
    editor.set_rule("one", "x", "deny")
    editor.add_server("three", {"command": ["c"]})
    text = workspace.config_file.read_text()
    assert "# about two\n[servers.two]" in text
    assert "# about search\n[search]" in text


def test_removing_a_server_keeps_its_neighbours_comments(workspace):
    editor = editing(workspace, HEADERS)
    editor.remove_server("one")
    assert "# about two\n[servers.two]" in workspace.config_file.read_text()
    editor.remove_server("two")
    assert "# about search\n[search]" in workspace.config_file.read_text()


def test_renaming_changes_only_the_headers(workspace):
    settings = {"url": "http://127.0.0.1:1/mcp", "tools": {"rm_*": "deny"}}
    editing(workspace, HEADERS).update_server("two", settings, new_id="a b")
    assert workspace.config_file.read_text() == HEADERS.replace("servers.two", 'servers."a b"')


def test_saving_a_form_unchanged_changes_nothing(workspace):
    editing(workspace, HEADERS).update_server("one", {"command": ["a"], "env": {"PORT": "80"}, "url": None})
    assert workspace.config_file.read_text() == HEADERS


def test_a_windows_file_keeps_its_line_ends(workspace):
    editing(workspace, "\ufeff" + HEADERS.replace("\n", "\r\n")).set_mode("direct")
    assert workspace.config_file.read_bytes() == HEADERS.replace("queue", "direct").replace("\n", "\r\n").encode()


@pytest.mark.parametrize(
    ("edit", "error"),
    [
        (lambda editor: editor.add_servers({"new": {"command": "a"}, "one": {"command": "a"}}), UsageError),
        (lambda editor: editor.add_server("new", {"url": "ftp://x"}), ConfigError),
        (lambda editor: editor.add_server("new", {"command": ["\ud800"]}), ConfigError),
        (lambda editor: editor.update_server("one", {"command": "a"}, new_id="two"), UsageError),
        (lambda editor: editor.remove_server("onee"), UnknownNameError),
        (lambda editor: editor.set_mode("yolo"), ConfigError),
    ],
)
def test_a_refused_edit_leaves_the_file_alone(workspace, edit, error):
    with pytest.raises(error):
        edit(editing(workspace, HEADERS))
    assert workspace.config_file.read_text() == HEADERS
    assert not Acceptance(workspace).is_accepted("new", check_server("new", {"command": "a"}))


def test_a_server_with_a_mistake_can_be_removed(workspace):
    editor = editing(workspace, HEADERS + "[servers.bad]\ncomand = 1\n")
    editor.remove_server("bad")
    assert list(editor.current.servers) == ["one", "two"]


def test_acceptance_covers_only_the_settings_that_were_seen(workspace):
    editor = editing(workspace, "")
    editor.add_server("a", {"command": ["x"]})
    acceptance = Acceptance(workspace)
    assert acceptance.is_accepted("a", check_server("a", {"command": ["x"], "timeout": 5}))
    assert not acceptance.is_accepted("a", check_server("a", {"command": ["x"], "env": {"LD_PRELOAD": "y"}}))


@pytest.mark.long
def test_editors_in_several_processes_lose_no_edit(workspace):
    code = (
        "import pathlib, sys; from meshtui.workspace.scratch import Workspace, editor_for\n"
        "editor = editor_for(Workspace(pathlib.Path(sys.argv[1])))\n"
        "for n in range(8): editor.add_server(f'{sys.argv[2]}{n}', {'command': ['x']})"
    )
    processes = [subprocess.Popen([sys.executable, "-c", code, workspace.root, name]) for name in "abc"]
    assert [process.wait() for process in processes] == [0, 0, 0]
    assert len(editor_for(workspace).current.servers) == 24


def test_a_codemesh_project_works_in_place_until_its_first_edit(tmp_path):
    workspace, events, notices = Workspace(tmp_path), Events(), []
    events.subscribe(Notice, notices.append)
    servers = [
        {"id": "files", "name": "F", "type": "stdio", "command": ["x"], "env": {"K": "${K:-d}"}, "timeout": 1500},
        {"id": "live", "type": "websocket", "url": "ws://127.0.0.1:1", "retries": 3},
    ]
    workspace.codemesh_folder.mkdir()
    workspace.codemesh_config.write_text(text := json.dumps({"servers": servers, "logging": {}}))
    editor = editor_for(workspace, events)
    before = editor.current.servers
    assert (before["files"].timeout, before["live"].transport) == (1.5, "websocket")
    assert not workspace.config_file.exists()
    editor.add_server("new", {"command": ["y"]})
    editor.set_mode("audit")
    assert {name: editor.current.servers[name] for name in before} == before
    assert workspace.codemesh_config.read_text() == text
    assert ["Copied" in notice.text for notice in notices] == [True]


TEXT = st.text(st.characters(codec="utf-8") | st.sampled_from("\"'\\#[].=\n\r\x1b\x7fe"), max_size=8)
IDS = TEXT.filter(lambda text: text and text.isprintable())
SERVERS = st.fixed_dictionaries(
    {"command": st.lists(TEXT, min_size=1, max_size=3)},
    optional={
        "env": st.dictionaries(TEXT, TEXT, max_size=2),
        "tools": st.dictionaries(TEXT, st.sampled_from(["deny", "read"]), max_size=2),
        "timeout": st.floats(0.001, 1000),
        "enabled": st.booleans(),
    },
)


@pytest.mark.long
@settings(max_examples=50)
@given(IDS, SERVERS, IDS, SERVERS)
def test_any_server_survives_adding_renaming_and_removing(first_id, first, second_id, second):
    with scratch_workspace("round-trip") as workspace:
        editor = editing(workspace, HEADERS)
        before = editor.current
        editor.add_server(first_id, first, accept=False)
        assert editor.current.servers[first_id] == check_server(first_id, first)
        editor.update_server(first_id, second, new_id=second_id)
        assert editor.current.servers == before.servers | {second_id: check_server(second_id, second)}
        editor.remove_server(second_id)
        assert editor.current == before
        assert workspace.config_file.read_text().split() == HEADERS.split()
