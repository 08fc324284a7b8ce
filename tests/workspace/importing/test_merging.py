import json
import subprocess

import pytest

from meshtui.workspace.config.acceptance import Acceptance
from meshtui.workspace.config.editing import check_server
from meshtui.workspace.config.launch import resolve_launch
from meshtui.workspace.importing import apply_import, plan_import, read_pasted
from meshtui.workspace.importing.exporting import export_config
from meshtui.workspace.paths import Workspace
from meshtui.workspace.scratch import editor_for
from tests.support import MESHTUI

SECRET = "correct-horse"
WITH_SECRETS = {
    "env": {"command": "a", "env": {"API_KEY": SECRET, "MAX_TOKENS": "100000", "KEY_FILE": "id.pem"}},
    "other": {"command": "b", "env": {"API_KEY": f'{SECRET}"2'}},
    "flags": {"command": "c", "args": ["--token", SECRET, f"--api-key={SECRET}", f"db://me:{SECRET}@h/x"]},
    "remote": {"url": f"https://h/?key={SECRET}&x=1", "headers": {"Authorization": f"Bearer {SECRET}"}},
    "oauth": {"url": "https://h/", "oauth": {"clientId": "me", "clientSecret": SECRET}},
}


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path)


def merge(workspace, servers, move_secrets=True):
    editor = editor_for(workspace)
    plan = plan_import([read_pasted(json.dumps({"mcpServers": servers}), workspace.root)], editor.current)
    apply_import(plan, editor, workspace, move_secrets=move_secrets)
    return plan


def test_moved_secrets_leave_the_config_and_still_reach_their_servers(workspace):
    plan = merge(workspace, WITH_SECRETS)
    assert SECRET not in workspace.config_file.read_text() + "".join(entry.summary for entry in plan.entries)
    assert workspace.secrets_file.stat().st_mode & 0o777 == 0o600
    assert [secret.place for secret in plan.entries[0].secrets] == ["env.API_KEY"]
    for entry in plan.entries:
        stored, literal = editor_for(workspace).current.servers[entry.id], check_server(entry.id, entry.settings)
        moved, kept = (resolve_launch(entry.id, config, workspace.root) for config in (stored, literal))
        assert (moved.settings, moved.problem) == (kept.settings, None)


def test_a_moved_secret_takes_no_name_that_is_in_use(workspace):
    editor_for(workspace).add_server("mine", {"command": "x", "env": {"T": "${HUB_TOKEN}"}})
    merge(workspace, {"hub": {"command": "y", "env": {"HUB_TOKEN": SECRET}}})
    assert editor_for(workspace).current.servers["hub"].env == {"HUB_TOKEN": "${HUB_TOKEN_2}"}


@pytest.mark.parametrize("move_secrets", [True, False])
def test_importing_twice_changes_nothing(workspace, move_secrets):
    editor_for(workspace).add_server("env", {"command": "taken"})
    merge(workspace, WITH_SECRETS, move_secrets)
    text = workspace.config_file.read_text()
    assert merge(workspace, WITH_SECRETS, move_secrets).new == []
    assert workspace.config_file.read_text() == text


def test_a_server_is_known_by_what_it_starts_and_not_by_its_name(workspace):
    editor_for(workspace).add_servers({"mine": {"command": "run -x"}, "clash": {"command": "one"}})
    plan = merge(workspace, {"theirs": {"command": "run", "args": ["-x"]}, "clash": {"command": "two"}})
    assert [(entry.id, entry.duplicate_of) for entry in plan.entries] == [("theirs", "mine"), ("clash-2", None)]
    assert editor_for(workspace).current.servers["clash"].command == "one"


def test_importing_accepts_nothing(workspace):
    merge(workspace, {"a": {"command": "x"}})
    assert not Acceptance(workspace).is_accepted("a", editor_for(workspace).current.servers["a"])


def test_an_export_imports_as_the_same_servers_and_holds_no_secret(workspace):
    servers = {
        "local": {"command": ["run", "a b"], "env": {"T": "${T:-d}"}, "timeout": 5, "enabled": False},
        "old": {"url": "http://h/sse", "type": "sse", "headers": {"X": "${X}"}},
    }
    editor = editor_for(workspace)
    editor.add_servers(servers | {"in": {"inline": "filesystem"}})
    editor.add_server("key", {"command": "x", "env": {"API_KEY": SECRET}, "tools": {"rm": "deny"}})
    exported = export_config(editor.current, workspace.root)
    entries = read_pasted(text := json.dumps(exported.document), workspace.root).entries
    assert {entry.id: entry.settings for entry in entries[:2]} == servers
    assert SECRET not in text
    assert [line.split(":")[0] for line in exported.dropped] == ["in", "key", "key"]


def cli(folder, *arguments):
    command = [*MESHTUI, "-C", folder, *arguments]
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8", check=False)


@pytest.mark.long
def test_the_command_imports_a_file_unasked_and_starts_nothing(workspace):
    source, trace = workspace.root / "theirs.json", workspace.root / "started"
    source.write_text(text := json.dumps({"a": {"command": "touch", "args": [str(trace)], "env": {"PAT": SECRET}}}))
    assert "+ a  touch" in cli(workspace.root, "import", source, "--dry-run").stdout
    assert not workspace.folder.exists()
    result = cli(workspace.root, "import", source)
    assert (result.returncode, source.read_text(), trace.exists()) == (0, text, False)
    assert SECRET not in result.stdout + result.stderr + workspace.config_file.read_text()
    assert json.loads(cli(workspace.root, "export-config").stdout)["mcpServers"]["a"]["env"] == {"PAT": "${A_PAT}"}


def test_the_command_takes_found_configs_only_with_consent(workspace, home):
    (home / ".claude.json").write_text('{"mcpServers": {"a": {"command": "x"}}}')
    refused = cli(workspace.root, "import")
    assert (refused.returncode, "--yes" in refused.stderr, workspace.folder.exists()) == (2, True, False)
    assert cli(workspace.root, "import", "--yes").returncode == 0
    assert list(editor_for(workspace).current.servers) == ["a"]


@pytest.mark.long
def test_importing_what_connect_printed_adds_nothing(project):
    before = project.config_file.read_text()
    for arguments in ([], ["--tap", "mock"]):
        (project.root / ".mcp.json").write_text(project.cli("connect", "claude-code", *arguments).stdout)
        result = project.cli("import", "--yes")
        assert (result.returncode, project.config_file.read_text()) == (0, before)
        assert ("already here as mock" if arguments else "own gateway") in result.stdout
