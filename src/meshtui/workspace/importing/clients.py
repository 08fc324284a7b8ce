"""How each client's dialect differs, and which client wrote a file."""

from pathlib import Path

from msgspec import Struct

from meshtui.values import JsonObject, as_object


class Client(Struct, frozen=True):
    name: str
    expands: bool = True
    """Whether references in braces are variables, and not text for the server."""
    bare_variables: tuple[str, ...] = ()
    """The settings in which `$NAME` is a variable too."""
    timeout_in_seconds: bool = False
    redirect_uri: str | None = None
    """The address that its users register for an OAuth client, without its port."""
    default_port: int | None = None


CLAUDE_CODE = Client("Claude Code", redirect_uri="http://localhost/callback")
UNKNOWN = Client("mcpServers JSON", redirect_uri=CLAUDE_CODE.redirect_uri)
CLAUDE_DESKTOP = Client("Claude Desktop", expands=False)
CODEMESH = Client("CodeMesh")
CODEX = Client("Codex", expands=False, timeout_in_seconds=True)
CURSOR = Client("Cursor")
GEMINI = Client(
    "Gemini CLI",
    bare_variables=("command", "cwd", "env", "url", "headers", "oauth"),
    redirect_uri="http://localhost/oauth/callback",
)
GODEX = Client("godex", expands=False, timeout_in_seconds=True)
GOOSE = Client("Goose", bare_variables=("headers",), timeout_in_seconds=True)
OPENCODE = Client("OpenCode", redirect_uri="http://127.0.0.1/mcp/oauth/callback", default_port=19876)
VS_CODE = Client("VS Code")
ZED = Client("Zed", expands=False, timeout_in_seconds=True)

_BY_FILE = {".mcp.json": CLAUDE_CODE, ".claude.json": CLAUDE_CODE, "claude_desktop_config.json": CLAUDE_DESKTOP}
_BY_FOLDER = {
    ".gemini": GEMINI,
    ".claude-plugin": CLAUDE_CODE,
    ".cursor": CURSOR,
    ".copilot": Client("Copilot"),
    ".codeium": Client("Windsurf"),
    "windsurf": Client("Windsurf"),
    ".devin": Client("Devin"),
    "devin": Client("Devin"),
}
_GEMINI_KEYS = {"httpUrl", "includeTools", "excludeTools", "trust", "authProviderType"}


def recognise(document: JsonObject, path: Path | None) -> tuple[Client, object] | None:
    """The client, and the document's servers as a map or a list. None if it has no place for servers."""
    if "mcpServers" in document or (path and path.name == ".claude.json"):
        return _among_mcp_servers(document, path), document.get("mcpServers")
    if "context_servers" in document:
        return ZED, document["context_servers"]
    if "mcp_servers" in document:
        return GODEX if isinstance(document["mcp_servers"], list) else CODEX, document["mcp_servers"]
    if isinstance(document.get("extensions"), dict):
        return GOOSE, document["extensions"]
    if "servers" in document:
        return CODEMESH if isinstance(document["servers"], list) else VS_CODE, document["servers"]
    section = as_object(document.get("mcp"))
    if not section or is_entry(section):
        return None
    if isinstance(nested := section.get("servers"), dict) and not is_entry(nested):
        kinds = [as_object(entry).get("type") for entry in nested.values()]
        is_opencode = "local" in kinds or "remote" in kinds or (path and path.name.startswith("opencode"))
        return OPENCODE if is_opencode else VS_CODE, nested
    return OPENCODE, {name: entry for name, entry in section.items() if isinstance(entry, dict)}


def is_entry(value: object) -> bool:
    """Whether this is one server's settings, and not a map of servers."""
    entry = as_object(value)
    starts = (entry.get(key) for key in ("command", "cmd", "url", "httpUrl", "serverUrl", "uri"))
    return any(isinstance(start, str | list) for start in starts) or "path" in as_object(entry.get("command"))


def _among_mcp_servers(document: JsonObject, path: Path | None) -> Client:
    if path and (client := _BY_FILE.get(path.name) or _BY_FOLDER.get(path.parent.name)):
        return client
    has_gemini_keys = any(_GEMINI_KEYS & set(as_object(entry)) for entry in as_object(document["mcpServers"]).values())
    has_gemini_keys |= "excludeTools" in document or "exclude" in as_object(document.get("tools"))
    if "permissions" in document and not has_gemini_keys:
        return CLAUDE_CODE
    if has_gemini_keys or "mcp" in document or (path and path.name in ("settings.json", "gemini-extension.json")):
        return GEMINI
    return CLAUDE_CODE if "projects" in document else UNKNOWN
