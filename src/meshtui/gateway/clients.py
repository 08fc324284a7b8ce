"""The config entry that makes an MCP client start the gateway."""

import json
import sys
from dataclasses import dataclass
from pathlib import Path

import tomli_w

from meshtui.errors import UsageError
from meshtui.text import did_you_mean


@dataclass(frozen=True)
class Client:
    file: str
    """Where the entry goes, in words."""
    section: str = "mcpServers"
    names_type: bool = False
    is_toml: bool = False

    def entry(self, root: Path) -> str:
        """Paths are absolute, because clients start servers from another folder and with another PATH."""
        program = Path(sys.executable).with_name("meshtui.exe" if sys.platform == "win32" else "meshtui")
        # -P keeps a `meshtui` folder in the client's working directory from being run instead.
        command, *arguments = [str(program)] if program.is_file() else [sys.executable, "-P", "-m", "meshtui"]
        server = {"command": command, "args": [*arguments, "-C", str(root), "serve"]}
        document = {self.section: {"meshtui": ({"type": "stdio"} if self.names_type else {}) | server}}
        return tomli_w.dumps(document).strip() if self.is_toml else json.dumps(document, indent=2)


CLIENTS = {
    "claude-code": Client(".mcp.json in the project", names_type=True),
    "claude-desktop": Client("claude_desktop_config.json (Settings > Developer > Edit Config)"),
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
