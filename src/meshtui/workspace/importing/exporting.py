"""The config as the `mcpServers` JSON that most clients read."""

from pathlib import Path

from msgspec import Struct

from meshtui.values import JsonObject
from meshtui.workspace.config.launch import command_words
from meshtui.workspace.config.settings import Config, ServerConfig
from meshtui.workspace.config.variables import WORKSPACE_VARIABLE, fill_known
from meshtui.workspace.importing.credentials import doubts, find_secrets
from meshtui.workspace.importing.moving import without_secrets

_CARRIED = {"command", "args", "cwd", "env", "env_file", "url", "type", "headers", "enabled", "timeout", "oauth"}
_OAUTH_KEYS = {
    "client_id": "clientId",
    "callback_port": "callbackPort",
    "redirect_uri": "redirectUri",
    "scopes": "scopes",
}


class Exported(Struct, frozen=True):
    document: JsonObject
    dropped: list[str]
    """What the format cannot hold, a sentence each."""


def export_config(config: Config, root: Path) -> Exported:
    """Variables stay references, and a credential that is written out in the config becomes one."""
    servers, dropped = {}, []
    variables: dict[str, str] = {}
    for server_id, server in config.servers.items():
        if server.command is None and server.url is None:
            dropped.append(f"{server_id}: an {server.transport} server runs only inside meshtui.")
            continue
        entry = _entry(server, root)
        secrets = find_secrets(server_id, entry)
        entry = without_secrets(entry, secrets, variables, str(config.model_dump()))
        dropped += [f"{server_id}: the secret in {secret.place} is now a variable. Set it." for secret in secrets]
        dropped += [f"{server_id}: {note}" for note in doubts(entry)]
        if "command" in entry:
            entry["command"], entry["args"] = entry["command"][0], entry["command"][1:]
        servers[server_id] = fill_known(entry, {WORKSPACE_VARIABLE: str(root)}, unescape=True)
        settings = server.model_dump(exclude_defaults=True)
        lost = [key for key in settings if key not in _CARRIED]
        lost += [f"oauth.{key}" for key in settings.get("oauth", ()) if key not in _OAUTH_KEYS]
        if lost:
            dropped.append(f"{server_id}: left out {', '.join(lost)}.")
    return Exported({"mcpServers": servers}, dropped)


def _entry(server: ServerConfig, root: Path) -> JsonObject:
    entry: JsonObject
    if server.url is not None:
        oauth = server.oauth.model_dump(include=set(_OAUTH_KEYS), exclude_defaults=True) if server.oauth else {}
        entry = {
            "type": "ws" if server.transport == "websocket" else server.transport,
            "url": server.url,
            "headers": dict(server.headers),
            "oauth": {_OAUTH_KEYS[key]: value for key, value in oauth.items()},
        }
    else:
        entry = {
            "command": command_words(server, root) + server.args,
            "env": dict(server.env),
            "cwd": server.cwd != "." and _absolute(server.cwd, root),
            "envFile": server.env_file and _absolute(server.env_file, root),
        }
    entry["timeout"] = "timeout" in server.model_fields_set and round(server.timeout * 1000)
    entry["disabled"] = not server.enabled
    return {key: value for key, value in entry.items() if value}


def _absolute(path: str, root: Path) -> str:
    return path if path.startswith(("~", "${")) else str(root / path)
