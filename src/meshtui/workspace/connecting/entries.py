"""The config entry that makes an MCP client start the gateway, or reach a server through a tap."""

import re
import shlex
from urllib.parse import urlsplit

from msgspec import Struct

from meshtui.errors import ConfigError, UnknownNameError, UsageError
from meshtui.events import Events
from meshtui.text import did_you_mean
from meshtui.values import Json, JsonObject, compact
from meshtui.workspace.config.settings import Config
from meshtui.workspace.config.source import ConfigSource
from meshtui.workspace.config.variables import REFERENCE, substitute
from meshtui.workspace.connecting.clients import CLAUDE_DESKTOP, CODEX, GEMINI, OPENCODE, Client
from meshtui.workspace.connecting.commands import meshtui_in, tap_port
from meshtui.workspace.connecting.variables import inherited_variables, named_variables
from meshtui.workspace.importing.exporting import export_config
from meshtui.workspace.paths import Workspace

GATEWAY = "meshtui"
CODEX_APPROVAL = "default_tools_approval_mode"
UNHELD_MODES = ("audit", "direct")


class Entry(Struct, frozen=True):
    name: str
    server: JsonObject
    remarks: tuple[str, ...] = ()
    """What the person should know or is left to do, a sentence each."""


def entry_for(client: Client, workspace: Workspace, tap: str | None = None) -> Entry:
    """The entry to print. A gateway's is given even while the workspace's config has a mistake."""
    if tap is not None:
        entry = tap_entry(client, workspace, config_of(workspace), tap)
        server = respelled(entry.server, client) if client is OPENCODE else entry.server
        return Entry(tap, server, (*entry.remarks, *to_fill_in(entry, server)))
    try:
        return gateway_entry(client, workspace, config_of(workspace))
    except ConfigError as error:
        needs_config = client in (CODEX, GEMINI)
        remarks = (f"{error}\nMend that and run this again, for the servers' variables.",) if needs_config else ()
        return Entry(GATEWAY, client.launch([*meshtui_in(workspace.root), "serve"]), remarks)


def config_of(workspace: Workspace) -> Config:
    source = ConfigSource(workspace, Events())
    if source.error:
        raise source.error
    return source.current


def gateway_entry(client: Client, workspace: Workspace, config: Config) -> Entry:
    """Codex gives a server only the variables that its entry names, and Gemini CLI withholds likely credentials."""
    server = client.launch([*meshtui_in(workspace.root), "serve"])
    remarks = []
    if client is GEMINI and (names := named_variables(config, workspace)):
        server["env"] = {name: f"${{{name}}}" for name in names}
    if client is CODEX:
        if names := sorted({*named_variables(config, workspace), *inherited_variables(config, workspace.root)}):
            server["env_vars"] = names
        if config.policy.mode == "queue":
            server[CODEX_APPROVAL] = "approve"
            remarks.append(
                "Codex will not ask before each snippet, since its writes wait for you in meshtui. "
                "If you change the mode or the servers' variables, connect it again."
            )
    return Entry(GATEWAY, server, tuple(remarks))


def tap_entry(client: Client, workspace: Workspace, config: Config, server_id: str) -> Entry:
    """The server as the workspace defines it. Its variables stay references, so that the entry holds no secret."""
    if server_id not in config.servers:
        raise UnknownNameError(f"No server is named {server_id}.{did_you_mean(server_id, config.servers)}")
    server = export_config(config, workspace.root).document["mcpServers"].get(server_id)
    if server is None:
        raise UsageError(f"{server_id} runs only inside meshtui, so no client can reach it through a tap.")
    tap = [*meshtui_in(workspace.root), "tap", "--name", server_id]
    if "command" in server:
        command = [*tap, "--cwd", server.get("cwd", str(workspace.root)), "--", server["command"], *server["args"]]
        entry = client.launch(command) | ({client.env_key: server["env"]} if "env" in server else {})
        remarks = (f"Give it the values in {server['envFile']} under {client.env_key}.",) if "envFile" in server else ()
        return Entry(server_id, entry, remarks)
    port = tap_port(workspace.root, server_id)
    entry = client.address(server["type"], _tapped_url(client, server_id, server, port), server.get("headers"))
    relay = [*tap, "--to", server["url"].partition("?")[0], "--port", str(port)]
    return Entry(server_id, entry, (f"Keep this running: {shlex.join(relay)}",))


def to_fill_in(entry: Entry, final: JsonObject) -> list[str]:
    """A remark on those references of `entry` that are still in its `final` form."""
    given = {found["name"] for found in REFERENCE.finditer(compact([entry.server, entry.remarks]))}
    names = sorted(given.intersection(re.findall(r"\{(?:env:)?(\w+)", compact([final, entry.remarks]))))
    return [f"Fill in {', '.join(names)}, unless the client expands variables and has them set."] if names else []


def respelled(value: Json, client: Client) -> Json:
    """`value` with its references as the client writes them. One with a default has no other spelling."""

    def respell(found: re.Match[str]) -> str:
        is_plain = not found["escaped"] and found["default"] is None
        return client.variable.replace("NAME", found["name"]) if client.variable and is_plain else found[0]

    return substitute(value, respell)


def _tapped_url(client: Client, server_id: str, server: JsonObject, port: int) -> str:
    if server["type"] == "ws":
        raise UsageError(f"{server_id} is reached over a WebSocket, and the tap relays only stdio and HTTP.")
    if client is CLAUDE_DESKTOP:
        raise UsageError(f"{server_id} is reached over HTTP, and this client's config file takes only commands.")
    url = urlsplit(server["url"])
    if not url.scheme or "@" in url.netloc:
        raise UsageError(
            f"The url of {server_id} starts with a variable or holds a credential.\n"
            f"  Run `meshtui tap --name {server_id} --to URL --port PORT`, which prints the address for the client."
        )
    return str(url._replace(scheme="http", netloc=f"127.0.0.1:{port}").geturl())
