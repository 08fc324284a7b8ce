"""The clients that can be connected, and how each spells an entry."""

import json

import tomli_w
from msgspec import Struct

from meshtui.errors import UsageError
from meshtui.text import did_you_mean
from meshtui.values import JsonObject


class Client(Struct, frozen=True):
    title: str
    file: str
    """Where the entry goes, in words."""
    next_step: str
    """What makes the client use a new entry."""
    section: str = "mcpServers"
    names_type: bool = False
    variable: str | None = "${NAME}"
    """How its files refer to a variable, or None if they cannot."""
    env_key: str = "env"

    def launch(self, command: list[str]) -> JsonObject:
        if self is OPENCODE:
            return {"type": "local", "command": command}
        return ({"type": "stdio"} if self.names_type else {}) | {"command": command[0], "args": command[1:]}

    def address(self, transport: str, url: str, headers: JsonObject | None) -> JsonObject:
        entry: JsonObject = {"type": "remote" if self is OPENCODE else transport} if self.names_type else {}
        entry["httpUrl" if self is GEMINI and transport == "http" else "url"] = url
        return entry | ({"http_headers" if self is CODEX else "headers": headers} if headers else {})

    def text(self, name: str, server: JsonObject) -> str:
        document = {self.section: {name: server}}
        return tomli_w.dumps(document).strip() if self is CODEX else json.dumps(document, indent=2)


CLAUDE_CODE = Client(
    "Claude Code",
    ".mcp.json in the project",
    "Start Claude Code in this folder, and approve the server when it asks.",
    names_type=True,
)
CLAUDE_DESKTOP = Client(
    "Claude Desktop",
    "claude_desktop_config.json (Settings > Developer > Edit Config)",
    "Quit Claude Desktop, and start it again.",
    variable=None,
)
CURSOR = Client(
    "Cursor",
    ".cursor/mcp.json in the project, or ~/.cursor/mcp.json",
    "Open this folder in Cursor, and enable the server in its MCP settings.",
    variable="${env:NAME}",
)
VS_CODE = Client(
    "VS Code",
    ".vscode/mcp.json in the project",
    "Open this folder in VS Code, and trust the server when it asks.",
    section="servers",
    names_type=True,
    variable="${env:NAME}",
)
CODEX = Client(
    "Codex",
    "~/.codex/config.toml",
    "Start Codex again.",
    section="mcp_servers",
    variable=None,
)
GEMINI = Client(
    "Gemini CLI",
    ".gemini/settings.json in the project",
    "Start Gemini CLI in this folder, and trust the folder when it asks.",
)
OPENCODE = Client(
    "OpenCode",
    "opencode.json in the project",
    "Start OpenCode in this folder.",
    section="mcp",
    names_type=True,
    variable="{env:NAME}",
    env_key="environment",
)

CLIENTS = {
    "claude-code": CLAUDE_CODE,
    "claude-desktop": CLAUDE_DESKTOP,
    "cursor": CURSOR,
    "vscode": VS_CODE,
    "codex": CODEX,
    "gemini-cli": GEMINI,
    "opencode": OPENCODE,
}


def client_named(name: str) -> Client:
    """Takes any spelling, such as `VS Code`, `claude_code` or `gemini`."""
    for key, client in (*CLIENTS.items(), ("gemini", GEMINI)):
        if key.replace("-", "") == "".join(filter(str.isalnum, name.lower())):
            return client
    raise UsageError(f"No client is named {name}.{did_you_mean(name, CLIENTS)} Choose one of: {', '.join(CLIENTS)}.")
