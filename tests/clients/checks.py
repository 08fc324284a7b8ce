"""What `connect` writes, tried in the real clients. `make clients` runs this file, and nothing else can."""

import asyncio
import json
import re
import subprocess
import sys
import zipfile

import pytest
import tomli_w

from tests.clients.closed import Sandbox, require_closed_network
from tests.clients.model import offered, scripted_model
from tests.clients.terminal import on_terminal
from tests.support import MESHTUI, Project, scripted, sql, until

require_closed_network()

CLIENTS = ["claude-code", "gemini-cli", "opencode", "codex"]
TOKEN = "token-of-the-shop-0123"


class Machine:
    """A user whose project lies in a folder of a repository, and who has told each client to trust it."""

    def __init__(self, folder):
        self.sandbox, self.repository = Sandbox(folder), folder / "repository"
        self.home, self.project = self.sandbox.home, Project(self.repository / "my project")
        self.root = self.project.root
        subprocess.run(["git", "init", "-q", self.repository], env=self.sandbox.environment, check=True)
        self.trusted = {"hasTrustDialogAccepted": True, "enableAllProjectMcpServers": True}
        self.save(self.home / ".claude.json", {"projects": {str(self.repository): self.trusted}})
        self.save(self.home / ".gemini/trustedFolders.json", {str(self.root): "TRUST_FOLDER"})
        self.codex = {"projects": {str(self.repository): {"trust_level": "trusted"}}}
        self.save(self.home / ".codex/config.toml", self.codex)

    def save(self, path, document):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(tomli_w.dumps(document) if path.suffix == ".toml" else json.dumps(document, indent=2))

    def meshtui(self, *arguments, typed=""):
        return on_terminal([*MESHTUI, "-C", str(self.root), *arguments], typed, env=self.sandbox.environment)

    def codex_exec(self, model, **variables):
        url = f"http://127.0.0.1:{model.server_port}/v1"
        provider = f'model_providers.scripted={{name="scripted",base_url="{url}",wire_api="responses"}}'
        options = ["-c", provider, "-c", "model_provider=scripted", "-m", "scripted"]
        # Codex would begin its turn without any server that takes more than a second to start, as on a busy machine.
        options += ["-c", "mcp_optional_startup_grace_ms=60000"]
        return self.sandbox.start("codex", "exec", *options, "Do the job.", cwd=self.root, **variables)

    def connected(self, client, **variables):
        """The servers that the client has started and spoken to."""
        if client == "codex":
            with scripted_model(lambda results: "Done.") as model, self.codex_exec(model, **variables) as codex:
                assert codex.wait(timeout=200) == 0, codex.log.read_text()
            names = " ".join(f"{namespace} {name}" for namespace, name in offered(model.requests[0]))
            return set(re.findall(r"\bmcp__([a-z]+)", names))
        listing = re.sub(r"\x1b\[\d+m", "", self.sandbox.run(client, "mcp", "list", cwd=self.root, **variables))
        return set(re.findall(r"(?m)^\W*(\w+)(?::.* Connected| connected)$", listing))


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def recording_its_token(path):
    """A server that first saves the token which it was given."""
    script = f'echo "$TOKEN" > "{path}"; exec "$@"'
    return {"command": ["sh", "-c", script, "sh", *scripted()["command"]], "env": {"TOKEN": "${MY_TOKEN}"}}


@pytest.mark.parametrize("client", CLIENTS)
def test_the_client_connects_to_the_gateway(machine, client):
    machine.meshtui("connect", client, "--write")
    assert machine.connected(client) == {"meshtui"}


@pytest.mark.parametrize("client", CLIENTS)
def test_the_client_reaches_a_server_through_a_tap_with_its_variable(machine, client, tmp_path):
    server = recording_its_token(tmp_path / "token")
    machine.project.configure({"shop": server | {"env": {"TOKEN": "${TOKEN}"}}})
    machine.meshtui("connect", client, "--tap", "shop", "--write")
    assert machine.connected(client, TOKEN=TOKEN) == {"shop"}
    assert (tmp_path / "token").read_text().strip() == TOKEN
    assert "initialize" in machine.meshtui("traffic", "--source", "tap")


@pytest.mark.parametrize("client", CLIENTS)
def test_the_gateway_gets_the_variables_that_its_servers_use(machine, client, tmp_path):
    machine.project.configure({"shop": recording_its_token(tmp_path / "unused")})
    machine.meshtui("connect", client, "--write")
    # A listing starts no server behind the gateway, so a launcher in front of it tells what it was given.
    files = {"claude-code": ".mcp.json", "gemini-cli": ".gemini/settings.json", "opencode": "opencode.json"}
    path = machine.root / files[client] if client in files else machine.home / ".codex/config.toml"
    launcher, program = tmp_path / "launcher", sys.executable.rpartition("/")[0] + "/meshtui"
    launcher.write_text(f'#!/bin/sh\necho "$MY_TOKEN" > "{tmp_path}/token"\nexec "{program}" "$@"\n')
    launcher.chmod(0o755)
    path.write_text(path.read_text().replace(program, str(launcher)))
    assert machine.connected(client, MY_TOKEN=TOKEN) == {"meshtui"}
    assert (tmp_path / "token").read_text().strip() == TOKEN


@pytest.mark.parametrize("client", CLIENTS)
def test_switching_off_ends_the_direct_route_in_every_scope(machine, client):
    def servers(*names):
        commands = {name: scripted(name=name)["command"] for name in names}
        if client == "opencode":
            return {"mcp": {name: {"type": "local", "command": words} for name, words in commands.items()}}
        entries = {name: {"command": words[0], "args": words[1:]} for name, words in commands.items()}
        return {"mcp_servers" if client == "codex" else "mcpServers": entries}

    home, root, imported = machine.home, machine.root, {"mine", "ours"}
    if client == "claude-code":
        imported |= {"local", "above"}
        projects = {"projects": {str(machine.repository): machine.trusted | servers("local")}}
        machine.save(machine.repository / ".mcp.json", servers("above"))
        machine.save(home / ".claude.json", projects | servers("mine", "other"))
        machine.save(root / ".mcp.json", servers("ours"))
    else:
        user, shared = {
            "gemini-cli": (".gemini/settings.json", ".gemini/settings.json"),
            "opencode": (".config/opencode/opencode.json", "opencode.json"),
            "codex": (".codex/config.toml", ".codex/config.toml"),
        }[client]
        machine.save(home / user, (machine.codex if client == "codex" else {}) | servers("mine", "other"))
        machine.save(root / shared, servers("ours"))
    machine.project.configure({name: scripted(name=name) for name in imported})
    assert machine.connected(client) == {*imported, "other"}
    assert machine.meshtui("connect", client, "--write", typed="y\n" * len(imported)).count("pass no gate") == len(
        imported
    )
    assert machine.connected(client) == {"meshtui", "other"}
    assert "pass no gate" not in machine.meshtui("connect", client, "--write")


def test_claude_codes_local_scope_is_found_from_a_worktree(machine, tmp_path):
    git = ["git", "-C", machine.repository, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for words in (["commit", "--allow-empty", "-m", "Start"], ["worktree", "add", tmp_path / "worktree"]):
        subprocess.run([*git, *words], env=machine.sandbox.environment, check=True, capture_output=True)
    machine.root = tmp_path / "worktree"
    command = Project(machine.root).mock["command"]
    machine.sandbox.run("claude-code", "mcp", "add", "mock", "--", *command, cwd=machine.root)
    assert "no gate" in machine.meshtui("connect", "claude-code", "--write", typed="y\n")
    assert machine.connected("claude-code") == {"meshtui"}


async def test_in_codex_a_write_is_held_approved_and_reported(machine):
    def turn(results):
        if not results:
            code = f'await mock.bump(n=1)\nawait mock.env(name="TOKEN") == {TOKEN!r}'
            return "execute_code", {"code": code, "reason": "Count one."}
        if '"status":"pending"' in results[-1]:
            return "get_run", {"runId": re.search(r'"runId":"(\w+)"', results[-1])[1], "waitSeconds": 30}
        return f"The report: {results[-1]}"

    project = machine.project
    project.configure({"mock": project.mock | {"env": {"TOKEN": "${MY_TOKEN}"}}})
    machine.meshtui("connect", "codex", "--write")
    with scripted_model(turn) as model, machine.codex_exec(model, MY_TOKEN=TOKEN) as codex:
        await until(lambda: len(model.requests) > 1 or codex.poll() is not None)
        assert '\\"status\\":\\"pending\\"' in json.dumps(model.requests[-1:]), codex.log.read_text()
        [(proposal,)] = sql(project, "SELECT id FROM proposals")
        assert project.writes == []
        machine.meshtui("approve", proposal)
        assert await asyncio.to_thread(codex.wait, 200) == 0
        report = json.loads(re.search(r"The report: .*?(\{.*\})", codex.log.read_text(), re.DOTALL)[1].split("\n")[0])
    assert project.writes == [{"n": 1}]
    assert (report["status"], report["result"], report["proposals"][0]["state"]) == ("completed", True, "applied")


def test_the_bundle_passes_the_official_validator(machine, tmp_path):
    machine.project.configure({"shop": recording_its_token(tmp_path / "unused")})
    machine.meshtui("connect", "claude-desktop", "--bundle", str(tmp_path / "meshtui.mcpb"))
    machine.sandbox.run("mcpb", "unpack", "meshtui.mcpb", "unpacked", cwd=tmp_path)
    assert "validation passes" in machine.sandbox.run("mcpb", "validate", "unpacked/manifest.json", cwd=tmp_path)
    with zipfile.ZipFile(tmp_path / "meshtui.mcpb") as bundle:
        assert all((tmp_path / "unpacked" / name).is_file() for name in bundle.namelist())
