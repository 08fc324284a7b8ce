"""The config entry that makes an MCP client start the gateway, or reach a server through a tap."""

import json
import shlex
import sys
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import tomli_w

from meshtui.errors import UnknownNameError, UsageError
from meshtui.events import Events
from meshtui.gateway.access import HOST
from meshtui.text import did_you_mean
from meshtui.values import JsonObject, compact, digest
from meshtui.workspace.config.source import ConfigSource
from meshtui.workspace.config.variables import REFERENCE
from meshtui.workspace.importing.exporting import export_config
from meshtui.workspace.paths import Workspace

_TAP_PORTS = range(20_000, 30_000)
"""Below those that systems hand out by themselves."""


@dataclass(frozen=True)
class Entry:
    text: str
    remarks: tuple[str, ...] = ()
    """What is left for the person to do, a sentence each."""


@dataclass(frozen=True)
class Client:
    file: str
    """Where the entry goes, in words."""
    section: str = "mcpServers"
    names_type: bool = False
    is_toml: bool = False
    takes_urls: bool = True

    def gateway_entry(self, root: Path) -> Entry:
        return Entry(self._text("meshtui", self._launch([*_meshtui(root), "serve"])))

    def tap_entry(self, workspace: Workspace, server_id: str) -> Entry:
        """The server as the workspace defines it. Its variables stay references, so that no secret is printed."""
        server = _exported(workspace, server_id)
        tap = [*_meshtui(workspace.root), "tap", "--name", server_id]
        remarks = []
        if "command" in server:
            command = [*tap, "--cwd", server.get("cwd", str(workspace.root)), "--", server["command"], *server["args"]]
            entry = self._launch(command) | ({"env": server["env"]} if "env" in server else {})
            if "envFile" in server:
                remarks.append(f"Give it the values in {server['envFile']} under env.")
        else:
            port = _TAP_PORTS[int(digest([str(workspace.root), server_id]), 16) % len(_TAP_PORTS)]
            entry, address = self._address(server_id, server, port), server["url"].partition("?")[0]
            remarks.append(f"Keep this running: {shlex.join([*tap, '--to', address, '--port', str(port)])}")
        if names := sorted({found["name"] for found in REFERENCE.finditer(compact([entry, remarks]))}):
            remarks.append(f"Fill in {', '.join(names)}, unless the client expands variables and has them set.")
        return Entry(self._text(server_id, entry), tuple(remarks))

    def _launch(self, command: list[str]) -> JsonObject:
        return ({"type": "stdio"} if self.names_type else {}) | {"command": command[0], "args": command[1:]}

    def _address(self, server_id: str, server: JsonObject, port: int) -> JsonObject:
        if server["type"] == "ws":
            raise UsageError(f"{server_id} is reached over a WebSocket, and the tap relays only stdio and HTTP.")
        if not self.takes_urls:
            raise UsageError(f"{server_id} is reached over HTTP, and this client's config file takes only commands.")
        url = urlsplit(server["url"])
        if not url.scheme or "@" in url.netloc:
            raise UsageError(
                f"The url of {server_id} starts with a variable or holds a credential.\n"
                f"  Run `meshtui tap --name {server_id} --to URL --port PORT`, which prints the address for the client."
            )
        entry = {"type": server["type"]} if self.names_type else {}
        entry["url"] = url._replace(scheme="http", netloc=f"{HOST}:{port}").geturl()
        if "headers" in server:
            entry["http_headers" if self.is_toml else "headers"] = server["headers"]
        return entry

    def _text(self, name: str, server: JsonObject) -> str:
        document = {self.section: {name: server}}
        return tomli_w.dumps(document).strip() if self.is_toml else json.dumps(document, indent=2)


def _meshtui(root: Path) -> list[str]:
    """Paths are absolute, because clients start servers from another folder and with another PATH."""
    program = Path(sys.executable).with_name("meshtui.exe" if sys.platform == "win32" else "meshtui")
    # -P keeps a `meshtui` folder in the client's working directory from being run instead.
    return [*([str(program)] if program.is_file() else [sys.executable, "-P", "-m", "meshtui"]), "-C", str(root)]


def _exported(workspace: Workspace, server_id: str) -> JsonObject:
    source = ConfigSource(workspace, Events())
    if source.error:
        raise source.error
    if server_id not in source.current.servers:
        raise UnknownNameError(f"No server is named {server_id}.{did_you_mean(server_id, source.current.servers)}")
    exported: dict[str, JsonObject] = export_config(source.current, workspace.root).document["mcpServers"]
    if server_id not in exported:
        raise UsageError(f"{server_id} runs only inside meshtui, so no client can reach it through a tap.")
    return exported[server_id]


CLIENTS = {
    "claude-code": Client(".mcp.json in the project", names_type=True),
    "claude-desktop": Client("claude_desktop_config.json (Settings > Developer > Edit Config)", takes_urls=False),
    "cursor": Client(".cursor/mcp.json in the project, or ~/.cursor/mcp.json"),
    "vscode": Client(".vscode/mcp.json in the project", section="servers", names_type=True),
    "codex": Client("~/.codex/config.toml", section="mcp_servers", is_toml=True),
}


def client_named(name: str) -> Client:
    """Takes any spelling, such as `VS Code` or `claude_code`."""
    for key, client in CLIENTS.items():
        if key.replace("-", "") == "".join(filter(str.isalnum, name.lower())):
            return client
    raise UsageError(f"No client is named {name}.{did_you_mean(name, CLIENTS)} Choose one of: {', '.join(CLIENTS)}.")
