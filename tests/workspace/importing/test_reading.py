import json

import pytest

from meshtui.errors import ConfigError
from meshtui.workspace.config.settings import Config
from meshtui.workspace.importing import find_configs, plan_import, read_file, read_found, read_pasted

URL = "http://127.0.0.1:8123/mcp"
RUN = {"command": "run", "args": ["-x"]}
WORDS = {"command": ["run", "-x"]}
TOKEN = WORDS | {"env": {"T": "${TOK}"}}
OFF = {"enabled": False}


def servers(**entry):
    return {"mcpServers": {"a": entry}}


CLIENTS = {
    "~/.config/Claude/claude_desktop_config.json": (
        servers(**RUN, env={"T": "${TOK}"}),
        WORDS | {"env": {"T": "$${TOK}"}},
    ),
    ".mcp.json": (
        servers(type="streamable-http", url=URL, headers={"T": "${TOK:-none}"}, timeout=90000),
        {"url": URL, "headers": {"T": "${TOK:-none}"}, "timeout": 90},
    ),
    ".cursor/mcp.json": (
        servers(**RUN, env={"T": "${env:TOK}"}, envFile="${workspaceFolder}/.env"),
        TOKEN | {"env_file": ".env"},
    ),
    "~/.cursor/mcp.json": (
        servers(url=URL, auth={"CLIENT_ID": "me", "scopes": ["read"]}),
        {"url": URL, "oauth": {"client_id": "me", "scopes": ["read"]}},
    ),
    ".vscode/mcp.json": (
        {"servers": {"a": RUN | {"env": {"T": "${input:tok}", "N": 3, "GONE": None}, "cwd": "${workspaceFolder}"}}},
        WORDS | {"env": {"T": "${TOK}", "N": "3"}},
    ),
    "~/Library/Application Support/Code/User/mcp.json": (
        f'{{ /* mine */ "servers":{{"a":{{"type":"http","url":"{URL}",}},}},}}',
        {"url": URL},
    ),
    "~/.copilot/mcp-config.json": (servers(**RUN, env={"T": "$TOK"}, tools=["*"]), WORDS | {"env": {"T": "$TOK"}}),
    ".codex/config.toml": (
        '[mcp_servers.a]\ncommand = "run"\nargs = ["-x"]\nenv_vars = ["A", {name = "B"}]\nenabled = false\n'
        'startup_timeout_ms = 9000\nstartup_timeout_sec = 2.5\ntool_timeout_sec = 2000\ndisabled_tools = ["rm"]',
        WORDS | OFF | {"pass_env": ["A", "B"], "startup_timeout": 2.5, "timeout": 2000, "tools": {"rm": "deny"}},
    ),
    "~/.codex/config.toml": (
        f'[mcp_servers.a]\nurl = "{URL}"\nbearer_token_env_var = "TOK"\nenv_http_headers = {{ X = "Y" }}',
        {"url": URL, "headers": {"X": "${Y}", "Authorization": "Bearer ${TOK}"}},
    ),
    ".gemini/settings.json": (
        servers(**RUN, env={"T": "$TOK"}, includeTools=["ls", "rm"], excludeTools=["rm"], trust=True),
        TOKEN | {"tools": {"*": "deny", "ls": "write", "rm": "deny"}},
    ),
    "~/.gemini/settings.json": (servers(httpUrl=URL) | {"mcp": {"excluded": ["a"]}}, {"url": URL} | OFF),
    "~/.codeium/windsurf/mcp_config.json": (servers(serverUrl=URL, disabled=True), {"url": URL} | OFF),
    ".devin/mcp_config.json": (servers(url=URL, transport="sse"), {"url": URL, "type": "sse"}),
    ".zed/settings.json": (
        {"context_server_timeout": 2000, "context_servers": {"a": {"command": {"path": "run", "args": ["-x"]}}}},
        WORDS | {"timeout": 2000},
    ),
    "opencode.jsonc": (
        {"mcp": {"a": WORDS | {"type": "local", "environment": {"T": "{env:TOK}"}, "timeout": 5000}}},
        TOKEN | {"startup_timeout": 5},
    ),
    "~/.config/opencode/opencode.json": (
        {"mcp": {"servers": {"a": {"type": "remote", "url": URL, "disabled": True, "timeout": {"execution": 7000}}}}},
        {"url": URL, "timeout": 7} | OFF,
    ),
    "~/.config/goose/config.yaml": (
        "extensions:\n  dev: {type: builtin}\n  a:\n    type: stdio\n    cmd: run\n    args: [-x]\n"
        "    envs: {V: 1.10}\n    env_keys: [TOK]\n    enabled: false\n    timeout: 300\n    available_tools: []",
        WORDS | OFF | {"env": {"V": "1.10", "TOK": "${TOK}"}, "timeout": 300},
    ),
    ".codemesh/config.json": (
        {"servers": [{"id": "a", "name": "A", "type": "websocket", "url": "ws://h", "timeout": 500}]},
        {"url": "ws://h", "type": "websocket", "timeout": 0.5},
    ),
    "providers.yaml": ("mcp_servers:\n  - name: a\n    command: run\n    args: [-x]", WORDS),
}


def found(root):
    return {entry.id: entry for entry in plan_import(read_found(root), Config()).new}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("name", CLIENTS)
def test_each_clients_config_is_found_and_translated(tmp_path, write, name, encoding):
    content, settings = CLIENTS[name]
    path = write(name, content, encoding)
    assert find_configs(tmp_path) == [path]
    assert [(entry.id, entry.settings) for entry in read_file(path, tmp_path).entries] == [("a", settings)]


def test_what_is_lost_is_listed(tmp_path, write):
    entry = RUN | {"env": {"T": "${input:tok}"}, "sandboxEnabled": True, "autoApprove": ["rm"], "timeout": 60}
    imported = read_file(write("mcp.json", {"servers": {"a": entry, "pipe": {"url": "unix:///s"}}}), tmp_path)
    dropped = "\n".join(imported.entries[0].dropped)
    for part in ("Set the variable TOK", "no sandbox", "autoApprove: permission", "60 milliseconds"):
        assert part in dropped
    assert "pipe: url must start with" in imported.skipped[0]


def test_the_windows_package_of_claude_desktop_wins(tmp_path, write):
    name = "Claude/claude_desktop_config.json"
    usual = write(f"~/AppData/Roaming/{name}", {"mcpServers": {"a": {"command": "old"}, "b": RUN}})
    package = write(f"~/AppData/Local/Packages/Claude_x/LocalCache/Roaming/{name}", servers(command="new"))
    entries = found(tmp_path)
    assert {name: entry.source for name, entry in entries.items()} == {"a": str(package), "b": str(usual)}


def test_claude_codes_scopes_and_switches_hold(tmp_path, write):
    def named(**commands):
        return {"mcpServers": {name: {"command": command} for name, command in commands.items()}}

    here = named(a="local") | {"disabledMcpServers": ["c"]}
    write("~/.claude.json", named(a="u1", b="u2", c="u3") | {"projects": {str(tmp_path): here, "/x": named(e="e")}})
    write(".mcp.json", named(a="p1", b="p2", d="p3"))
    write(".claude/settings.local.json", {"disabledMcpjsonServers": ["d"]})
    assert {name: entry.settings for name, entry in found(tmp_path).items()} == {
        "a": {"command": ["local"]},
        "b": {"command": ["p2"]},
        "c": {"command": ["u3"]} | OFF,
        "d": {"command": ["p3"]} | OFF,
    }


def test_claude_codes_own_servers_for_a_repository_are_found_from_a_folder_inside_it(tmp_path, write):
    for name in (".git", "part"):
        (tmp_path / name).mkdir()
    write("~/.claude.json", {"projects": {str(tmp_path): servers(**RUN)}})
    assert list(found(tmp_path / "part")) == ["a"]


def test_geminis_switch_file_holds(tmp_path, write):
    write(".gemini/settings.json", servers(**RUN))
    write("~/.gemini/mcp-server-enablement.json", {"a": OFF})
    assert found(tmp_path)["a"].settings == WORDS | OFF


def test_opencodes_files_merge_key_by_key(tmp_path, write):
    write("~/.config/opencode/opencode.json", {"mcp": {"a": WORDS | {"environment": {"A": "1"}}}})
    write("opencode.json", {"mcp": {"a": OFF | {"environment": {"B": "2"}}}})
    assert [entry.settings for entry in found(tmp_path).values()] == [WORDS | OFF | {"env": {"A": "1", "B": "2"}}]


def test_a_broken_file_hides_no_other(tmp_path, write):
    write(".mcp.json", '{"mcpServers": {\n"a" 1}}')
    write("~/.cursor/mcp.json", servers(**RUN))
    plan = plan_import(read_found(tmp_path), Config())
    assert len(plan.new) == 1
    assert ".mcp.json: not valid JSON: line 2" in plan.skipped[0]


def test_a_bridge_keeps_the_variables_that_it_expands_itself(tmp_path):
    entry = {"command": "bridge", "args": ["Authorization:${AUTH}", "${OTHER}"], "env": {"AUTH": "x"}}
    settings = read_pasted(json.dumps(entry), tmp_path).entries[0].settings
    assert settings["command"] == ["bridge", "Authorization:$${AUTH}", "${OTHER}"]


ENTRY = '{"command": "uvx", "args": ["mcp-server-time"]}'


@pytest.mark.parametrize(
    "text",
    [
        ENTRY,
        f'"time": {ENTRY},',
        f'// Add this:\n"time": {ENTRY}',
        f'{{"time": {ENTRY}}}',
        f'"mcpServers": {{"time": {ENTRY}}}',
        f'Add this:\r\n```json\r\n{{"mcp": {{"servers": {{"time": {ENTRY}}}}}}}\r\n```\r\n',
        '{"command": "uvx mcp-server-time"}',
        '{"type": " Stdio ", "command": "uvx mcp-server-time"}',
        '[mcp_servers.time]\ncommand = "uvx"\nargs = ["mcp-server-time"]',
    ],
)
def test_a_readmes_snippet_is_read_whatever_its_extent(tmp_path, text):
    [entry] = read_pasted(text, tmp_path).entries
    assert (entry.id, entry.settings) == ("time", {"command": ["uvx", "mcp-server-time"]})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no server"),
        ("[1]", "holds no server"),
        ('{"mcpServers": 3}', "should be a map"),
        ('{"mcpServers": {"a": null}}', "no command or URL"),
        ('{"command": "x", "env": ["A=1"]}', "should be a map"),
        ('{"command": "x", "args": [{}]}', "only text"),
        (json.dumps({"command": "x", "args": ["a" * 200_000]}), "limit of 128 KiB"),
        ("{“command”: “x”}", "curly quotes"),
        ("[" * 100_000, "nested too deeply"),
        ("extensions:\n\ta: 1", "line 2: not valid YAML"),
    ],
    ids=lambda value: value[:30],
)
def test_text_with_no_usable_server_is_refused_with_its_cause(tmp_path, text, message):
    with pytest.raises(ConfigError, match=message):
        read_pasted(text, tmp_path)
