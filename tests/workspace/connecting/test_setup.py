import json
import subprocess
import tomllib
import zipfile

import pytest
import tomli_w

from meshtui.errors import ConfigError, UsageError
from meshtui.workspace.connecting import CLIENTS, approval_warning, direct_routes, entry_for, plan_setup, write_bundle
from meshtui.workspace.connecting.commands import words_of
from meshtui.workspace.paths import Workspace
from meshtui.workspace.scratch import scratch_workspace
from tests.clients.closed import OUTER_NETWORK, NotClosedError, Sandbox
from tests.clients.terminal import on_terminal
from tests.support import MESHTUI
from tests.tap.taps import call, hello

SECRET = "sk-live-0123456789abcdef"
SHOP = {"command": "shop", "args": ["--key", SECRET]}
FILES = {
    "claude-code": (".mcp.json", "mcpServers"),
    "claude-desktop": ("~/.config/Claude/claude_desktop_config.json", "mcpServers"),
    "cursor": (".cursor/mcp.json", "mcpServers"),
    "vscode": (".vscode/mcp.json", "servers"),
    "codex": ("~/.codex/config.toml", "mcp_servers"),
    "gemini-cli": (".gemini/settings.json", "mcpServers"),
    "opencode": ("opencode.json", "mcp"),
}


@pytest.fixture(autouse=True)
def usual_folders(monkeypatch):
    for name in ("CODEX_HOME", "CLAUDE_CONFIG_DIR", "GEMINI_CLI_HOME", "OPENCODE_CONFIG", "OPENCODE_CONFIG_DIR"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def file(project, home):
    """Gives the path, after saving a document there if one is given."""

    def save(name, document=None):
        path = home / name[2:] if name.startswith("~/") else project.root / name
        if document is not None:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(tomli_w.dumps(document) if path.suffix == ".toml" else json.dumps(document, indent=2))
        return path

    return save


def load(path):
    return (tomllib.loads if path.suffix == ".toml" else json.loads)(path.read_text())


def setup(project, client, tap=None):
    return plan_setup(CLIENTS[client], Workspace(project.root), tap)


def routes(project, client):
    found, warnings = direct_routes(CLIENTS[client], Workspace(project.root))
    assert warnings == []
    return found


@pytest.mark.parametrize("client", CLIENTS)
def test_the_printed_entry_is_written_and_a_repeat_changes_nothing(project, file, client):
    name, section = FILES[client]
    assert setup(project, client).write().path == file(name)
    assert load(file(name)) == {section: {"meshtui": entry_for(CLIENTS[client], Workspace(project.root)).server}}
    again = setup(project, client).write()
    assert (again.is_changed, again.backup) == (False, None)


def test_a_clients_folder_that_starts_with_a_tilde_is_in_the_home_folder(project, file, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", "~/agents")
    assert setup(project, "codex").place.path == file("~/agents/config.toml")


@pytest.mark.parametrize("launcher", [["/gone/bin/meshtui"], ["op", "run", "--", "uvx", "meshtui[semantic]"]])
def test_what_the_user_added_to_the_entry_stays(project, file, launcher):
    own = {"env": {"KEY": SECRET}, "timeout": 5}
    old = {"command": launcher[0], "args": [*launcher[1:], "--strict", "-C", "/old", "serve"], **own}
    path = file(".cursor/mcp.json", {"mcpServers": {"meshtui": old}})
    planned = setup(project, "cursor")
    assert ("/old" in planned.remarks[0], SECRET in "".join(planned.preview())) == (True, False)
    planned.write()
    entry = load(path)["mcpServers"]["meshtui"]
    assert (entry | own, words_of(entry)[-4:]) == (entry, ["--strict", "-C", str(project.root), "serve"])
    assert (words_of(entry)[:-4] == launcher) == (launcher[0] == "op")


@pytest.mark.parametrize(
    "words",
    [
        ["bash", "-lc", "source ~/.corp-env && exec meshtui serve"],
        ["docker", "exec", "-i", "dev", "meshtui", "-C", "/workspace", "serve"],
        ["ssh", "box", "/opt/meshtui", "serve"],
    ],
    ids=["shell", "container", "remote"],
)
def test_a_command_that_runs_through_a_shell_or_elsewhere_is_left_alone(project, file, words):
    file(".cursor/mcp.json", {"mcpServers": {"meshtui": {"command": words[0], "args": words[1:]}}})
    planned = setup(project, "cursor")
    assert (planned.is_change, "left as it is" in planned.remarks[-1]) == (False, True)


def test_a_gateway_under_another_name_is_updated_or_named(project, file):
    gateway = {"command": "meshtui", "args": ["serve"]}
    path = file(".cursor/mcp.json", {"mcpServers": {"gateway": gateway}})
    user = file("~/.cursor/mcp.json", {"mcpServers": {"mine": gateway}})
    planned = setup(project, "cursor")
    planned.write()
    assert list(load(path)["mcpServers"]) == ["gateway"]
    assert f"mine in {user} starts a gateway too" in planned.remarks[1]


def test_an_entry_with_a_servers_name_is_a_route_though_its_settings_differ(project, file):
    project.configure({"fs": {"command": ["npx", "srv-fs@1.2.0"]}})
    file(".cursor/mcp.json", {"mcpServers": {"fs": {"command": "npx", "args": ["srv-fs"]}}})
    [route] = routes(project, "cursor")
    assert (route.server_id, route.is_suggested, "with other settings" in str(route)) == ("fs", False, True)


@pytest.mark.long
def test_import_points_to_connecting_and_then_names_the_direct_routes(project, file):
    elsewhere = {"command": "meshtui", "args": ["-C", "/elsewhere", "serve"]}
    path = file(".cursor/mcp.json", {"mcpServers": {"one": {"command": "one"}, "far": elsewhere}})
    assert "meshtui connect CLIENT --write" in project.cli("import", "--yes").stderr
    file(".cursor/mcp.json", {"mcpServers": load(path)["mcpServers"] | {"two": {"command": "two"}}})
    setup(project, "cursor").write()
    said = project.cli("import", "--yes").stderr
    assert ("Cursor still reaches one, two directly" in said, "connect cursor --write" in said) == (True, True)


def test_the_doctor_says_once_that_nothing_asks_before_codex_writes(project):
    servers = {name: {"command": name, "enabled": False} for name in ("one", "two")}
    project.configure(servers, policy={"mode": "queue"})
    setup(project, "codex").write()
    assert approval_warning(Workspace(project.root)) is None
    project.configure(servers, policy={"mode": "audit"})
    assert project.cli("doctor").stdout.count("Nothing asks before Codex writes") == 1
    setup(project, "codex").write()
    assert approval_warning(Workspace(project.root)) is None


@pytest.mark.parametrize("client", ["cursor", "opencode", "codex"])
def test_a_tap_gets_no_secret_from_the_workspace_and_keeps_what_was_filled_in(project, file, client):
    project.configure({"shop": SHOP | {"env": {"TOKEN": "${TOKEN}"}}})
    setup(project, client, "shop").write()
    path = file(FILES[client][0])
    spelled = {"cursor": '"${env:TOKEN}"', "opencode": '"{env:TOKEN}"', "codex": 'env_vars = ["TOKEN"]'}[client]
    assert (spelled in path.read_text(), SECRET in path.read_text()) == (True, False)
    reference = words_of(load(path)[FILES[client][1]]["shop"])[-1]
    path.write_text(path.read_text().replace(reference, "filled-in"))
    assert not setup(project, client, "shop").is_change


def test_codex_is_told_which_variables_hold_a_tapped_servers_headers(project):
    headers = {"Authorization": "Bearer ${TOKEN}", "X-Key": "${KEY}", "X-Team": "blue"}
    project.configure({"shop": {"url": "http://127.0.0.1:9/mcp", "headers": headers}})
    entry = load(setup(project, "codex", "shop").write().path)["mcp_servers"]["shop"]
    assert (entry["bearer_token_env_var"], entry["env_http_headers"]) == ("TOKEN", {"X-Key": "KEY"})
    assert entry["http_headers"] == {"X-Team": "blue"}


def test_an_entry_that_would_hide_a_new_one_is_the_one_changed(project, file):
    project.configure({"shop": SHOP})
    path = file("~/.claude.json", {"projects": {str(project.root): {"mcpServers": {"shop": SHOP}}}})
    assert setup(project, "claude-code", "shop").write().path == path
    words = words_of(load(path)["projects"][str(project.root)]["mcpServers"]["shop"])
    assert ("tap" in words, words[-3:], file(".mcp.json").exists()) == (True, ["shop", "--key", SECRET], False)


@pytest.mark.parametrize(
    ("client", "text", "complaint"),
    [
        ("cursor", '{"mcpServers": {', "not valid JSON"),
        ("cursor", "[]", "one JSON object"),
        ("cursor", '{"mcpServers": []}', "should be a map"),
        ("cursor", '{"mcpServers": {"meshtui": "x"}}', "should be a map"),
        ("cursor", '{"a":' * 600 + "1" + "}" * 600, "nested too deeply"),
        ("codex", "[mcp_servers\n", "line 1"),
    ],
    ids=range(6),
)
def test_a_file_that_cannot_be_understood_is_left_alone(project, file, client, text, complaint):
    path = file(FILES[client][0], {})
    path.write_text(text)
    with pytest.raises(ConfigError, match=complaint) as caught:
        setup(project, client).write()
    assert (path.read_text(), str(path) in str(caught.value)) == (text, True)


def test_the_demos_workspace_is_not_connected():
    with scratch_workspace("demo") as workspace, pytest.raises(UsageError, match="deleted when you quit"):
        plan_setup(CLIENTS["codex"], workspace)


def test_codex_gets_the_variables_and_asks_nothing_only_while_writes_are_held(project, file, monkeypatch):
    for name in ("AWS_REGION", "HTTPS_PROXY", "UNRELATED"):
        monkeypatch.setenv(name, "http://127.0.0.1:9")
    env = {"A": "${MY_TOKEN}", "B": "${ONE:-${TWO}}", "C": "$${TEXT}", "D": "${STORED}", "E": "${HOME}"}
    servers = {"shop": {"command": "shop", "env": env, "pass_env": ["AWS_*", "DISPLAY", "*"]}}
    project.configure(servers)
    Workspace(project.root).make_state_folder().joinpath("secrets.env").write_text("STORED=1")
    entry = tomllib.loads(project.cli("connect", "codex").stdout)["mcp_servers"]["meshtui"]
    assert set(entry["env_vars"]) >= {"MY_TOKEN", "ONE", "TWO", "AWS_REGION", "DISPLAY", "HTTPS_PROXY"}
    assert not set(entry["env_vars"]) & {"TEXT", "STORED", "HOME", "UNRELATED"}
    path = file("~/.codex/config.toml", {"mcp_servers": {"meshtui": {"command": "old", "env_vars": ["MINE"]}}})
    for mode, approval in (("queue", "approve"), ("direct", None), ("audit", None)):
        project.configure(servers, policy={"mode": mode})
        setup(project, "codex").write()
        written = load(path)["mcp_servers"]["meshtui"]
        assert (written.get("default_tools_approval_mode"), written["env_vars"]) == (
            approval,
            ["MINE", *entry["env_vars"]],
        )


@pytest.mark.parametrize(
    ("client", "name", "section"),
    [
        *((client, *place) for client, place in FILES.items()),
        ("claude-code", "~/.claude.json", "mcpServers"),
        ("cursor", "~/.cursor/mcp.json", "mcpServers"),
        ("vscode", "~/.config/Code/User/mcp.json", "servers"),
        ("codex", ".codex/config.toml", "mcp_servers"),
        ("gemini-cli", "~/.gemini/settings.json", "mcpServers"),
        ("opencode", "~/.config/opencode/opencode.json", "mcp"),
    ],
)
def test_a_direct_route_is_found_under_any_name_and_ends_when_switched_off(project, file, client, name, section):
    project.configure({"shop": {"command": ["shop", "--key", "${SHOP_KEY}"]}})
    Workspace(project.root).make_state_folder().joinpath("secrets.env").write_text(f"SHOP_KEY={SECRET}")
    entries = {"store": ["shop", "--key", SECRET], "other": ["unrelated"]}
    path = file(name, {section: {key: CLIENTS[client].launch(words) for key, words in entries.items()}})
    setup(project, client).write()
    [route] = routes(project, client)
    assert (route.server_id, route.name, route.path) == ("shop", "store", path)
    is_shared = name.startswith("~") and client not in ("claude-code", "gemini-cli", "opencode")
    assert (route.is_suggested, "every project" in str(route.switch)) == (not is_shared, is_shared)
    route.switch.switch_off()
    assert (routes(project, client), "other" in load(path)[section]) == ([], True)


def test_a_tap_is_a_direct_route_and_a_broken_file_is_named(project, file):
    project.configure({"shop": SHOP, "remote": {"url": "http://127.0.0.1:9/mcp"}})
    for server in ("shop", "remote"):
        setup(project, "cursor", server).write()
    file("~/.cursor/mcp.json", {}).write_text("{")
    found, [warning] = direct_routes(CLIENTS["cursor"], Workspace(project.root))
    assert ([route.server_id for route in found], str(file("~/.cursor/mcp.json")) in warning) == (
        ["shop", "remote"],
        True,
    )


def test_the_command_switches_off_only_after_a_yes_on_a_terminal(project, file):
    entries = {name: {"command": name} for name in ("one", "two")}
    project.configure(entries)
    path = file(".cursor/mcp.json", {"mcpServers": entries})
    done = project.cli("connect", "cursor", "--write", input="y\ny\n")
    assert (done.returncode, done.stderr.count("pass no gate")) == (0, 2)
    assert list(load(path)["mcpServers"]) == ["one", "two", "meshtui"]
    on_terminal([*MESHTUI, "-C", str(project.root), "connect", "cursor", "--write"], "\ny\n")
    assert list(load(path)["mcpServers"]) == ["one", "meshtui"]


def test_the_bundle_holds_no_secret_and_starts_a_gateway_as_its_manifest_says(project, tmp_path, home, monkeypatch):
    monkeypatch.setenv("GIVEN", SECRET)
    env = {"KEY": SECRET, "A": "${GIVEN}"}
    project.configure({"mock": project.mock | {"env": env}, "other": project.mock | {"env": {"B": "${BLANK}"}}})
    assert write_bundle(Workspace(project.root), tmp_path / "a.mcpb") == ["BLANK", "GIVEN"]
    with zipfile.ZipFile(tmp_path / "a.mcpb") as bundle:
        assert not any(SECRET.encode() in bundle.read(name) for name in bundle.namelist())
        bundle.extractall(tmp_path / "unpacked")
    text = json.dumps(load(tmp_path / "unpacked/manifest.json")["server"]["mcp_config"])
    for name, value in {
        "__dirname": tmp_path / "unpacked",
        "user_config.GIVEN": "abc",
        "user_config.BLANK": "",
    }.items():
        text = text.replace(f"${{{name}}}", str(value))
    launch, pipes = json.loads(text), dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    with subprocess.Popen(words_of(launch), env=launch["env"] | {"HOME": str(home)}, cwd=home, **pipes) as gateway:

        def ask(line):
            gateway.stdin.write(line)
            gateway.stdin.flush()
            return gateway.stdout.readline().decode()

        ask(hello())
        assert "abc" in ask(call(1, "execute-code", code='await mock.env(name="A")'))
        assert "BLANK is not set" in ask(call(2, "execute-code", code="await other.echo()"))


def test_the_bundle_hides_each_variable_that_may_hold_a_secret(project, tmp_path):
    project.configure({"shop": {"command": "shop", "pass_env": ["DISPLAY", "DATABASE_URL"]}})
    write_bundle(Workspace(project.root), tmp_path / "a.mcpb")
    with zipfile.ZipFile(tmp_path / "a.mcpb") as bundle:
        fields = json.loads(bundle.read("manifest.json"))["user_config"]
    assert {name: field["sensitive"] for name, field in fields.items()} == {"DATABASE_URL": True, "DISPLAY": False}


def test_no_real_client_is_started_outside_a_closed_network(tmp_path, monkeypatch):
    monkeypatch.delenv(OUTER_NETWORK, raising=False)
    monkeypatch.setattr(subprocess, "Popen", lambda *arguments, **options: pytest.fail("It was started."))
    with pytest.raises(NotClosedError):
        Sandbox(tmp_path).run("codex", "--version", cwd=tmp_path)
