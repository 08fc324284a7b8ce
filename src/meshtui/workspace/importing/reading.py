"""From a client's file, or pasted text, to entries."""

import re
import shlex
from pathlib import Path
from urllib.parse import urlsplit

from msgspec.structs import replace

from meshtui.errors import ConfigError
from meshtui.text import one_line
from meshtui.values import Json, JsonObject, as_list, as_object, as_text
from meshtui.workspace.config.parsing import parse_json, parse_toml, parse_yaml, validate_config
from meshtui.workspace.files import MAX_FILE_BYTES, read_text
from meshtui.workspace.importing.clients import CLAUDE_CODE, UNKNOWN, is_entry, recognise
from meshtui.workspace.importing.credentials import doubts, find_secrets, with_replacements
from meshtui.workspace.importing.entries import Entry, Imported, Source
from meshtui.workspace.importing.locations import find_configs
from meshtui.workspace.importing.own_commands import OwnGatewayError
from meshtui.workspace.importing.permissions import read_permissions
from meshtui.workspace.importing.scopes import complete, local_servers
from meshtui.workspace.importing.translation import Translation
from meshtui.workspace.masking import MASK

PASTED = "pasted text"
MAX_SERVERS = 1000

_FENCED = re.compile(r"^ *```\w* *\n(.*?)^ *```", re.DOTALL | re.MULTILINE)
_TOML_TABLE = re.compile(r"^\s*\[mcp_servers\b", re.MULTILINE)
_YAML_KEY = re.compile(r"^(extensions|mcp_servers|mcpServers):\s*(#.*)?$", re.MULTILINE)


def read_file(path: Path, root: Path) -> Imported:
    """Raises ConfigError if the file cannot be read or parsed. One with no servers gives no entries."""
    path = path.absolute()
    return _read(_parse(read_text(path), str(path), path.suffix.lower()), path, root)


def read_found(root: Path) -> list[Imported]:
    """Every config that has something to say. One that is broken is reported as skipped, and hides no other."""
    sources = []
    for path in find_configs(root):
        try:
            sources.append(read_file(path, root))
        except ConfigError as error:
            sources.append(Imported(str(path), root, skipped=[str(error)]))
    return [source for source in sources if source.entries or source.skipped]


def read_pasted(text: str, root: Path) -> Imported:
    """A whole config, a map of servers, one entry, or a `"name": {...}` fragment.

    Raises:
        ConfigError: It holds no server that can be used.
    """
    if len(text) > MAX_FILE_BYTES:
        raise ConfigError(f"{PASTED}: larger than the limit of {MAX_FILE_BYTES // 2**20} MiB.")
    imported = _read(_parse(re.sub(r"\r\n?", "\n", text).lstrip("\ufeff"), PASTED, ""), None, root)
    if not imported.entries:
        raise ConfigError("\n".join(imported.skipped) or f'{PASTED}: holds no server. One has a "command" or a "url".')
    return imported


def _parse(text: str, source: str, suffix: str) -> Json:
    if fenced := _FENCED.search(text):
        text = fenced[1]
    if not text.strip():
        return {}
    if suffix == ".toml" or _TOML_TABLE.search(text):
        return parse_toml(text, source)
    if suffix in (".yaml", ".yml") or _YAML_KEY.search(text):
        return parse_yaml(text, source)
    is_fragment = re.match(r'(?:\s|//.*)*+"[^"\n]*"\s*:', text)
    return parse_json(f"{{{text}\n}}" if is_fragment else text.rstrip().removesuffix(","), source)


def _read(parsed: Json, path: Path | None, root: Path) -> Imported:
    source = str(path or PASTED)
    document = as_object(parsed)
    # A plugin's file may be a bare map of servers.
    bare_client = CLAUDE_CODE if path and path.name == ".mcp.json" else UNKNOWN
    client, listed = recognise(document, path) or (bare_client, _bare_servers(parsed))
    local = local_servers(document, root)
    servers = complete(_by_name(listed, source) | local, client, document, path, root)
    if len(servers) > MAX_SERVERS:
        raise ConfigError(f"{source}: has more servers than the limit of {MAX_SERVERS:,}.")
    declared = as_list(document.get("inputs") or as_object(document.get("mcp")).get("inputs"))
    inputs = {as_text(item.get("id")): item for item in map(as_object, declared)}
    shared = Source(client, path, root, inputs, read_permissions(client, document, path, root) if servers else ())
    entries, skipped, has_gateway = [], [], False
    for name, entry in servers.items():
        try:
            entries.append(replace(_entry(name, as_object(entry), shared), overrides=name in local))
        except ConfigError as error:
            skipped.append(f"{source}: {one_line(name, 60)}: {error}")
            has_gateway |= isinstance(error, OwnGatewayError)
    if has_gateway and path and not path.is_relative_to(root):
        entries = [each if each.settings.get("enabled", True) else _with_off_note(each) for each in entries]
    return Imported(source, root, entries, skipped, has_gateway)


def _with_off_note(entry: Entry) -> Entry:
    note = "It may have been switched off for another workspace's gateway. To use it here, set enabled = true."
    return replace(entry, dropped=[*entry.dropped, note])


def _entry(name: str, entry: JsonObject, source: Source) -> Entry:
    translation = Translation(name, entry, source)
    settings = translation.settings
    try:
        validate_config({"servers": {name: settings}}, "")
    except ConfigError as error:
        raise ConfigError(re.sub(rf"(?m)^: servers\.{re.escape(name)}(\.|: )", "", str(error))) from error
    secrets = find_secrets(name, settings)
    masked = with_replacements(settings, dict.fromkeys(secrets, MASK))
    words = [masked["url"]] if "url" in masked else masked["command"]
    summary = " ".join(shlex.quote(word) if " " in word else word for word in words)
    notes = list(dict.fromkeys([*translation.dropped, *doubts(settings)]))
    return Entry(name, settings, str(source.path or PASTED), source.client.name, summary, notes, secrets)


def _bare_servers(parsed: Json) -> Json:
    if is_entry(parsed):
        return [parsed]
    if isinstance(parsed, list):
        return [entry for entry in parsed if is_entry(entry)]
    return {name: entry for name, entry in as_object(parsed).items() if is_entry(entry)}


def _by_name(listed: Json, source: str) -> JsonObject:
    if listed is None or isinstance(listed, dict):
        return {str(name): entry for name, entry in as_object(listed).items()}
    if not isinstance(listed, list):
        raise ConfigError(f'{source}: its servers should be a map, as in {{"mcpServers": {{"files": {{...}}}}}}.')
    servers = {}
    for entry in map(as_object, listed):
        name = str(entry.get("id") or entry.get("name") or _likely_name(entry))
        if name in servers:
            raise ConfigError(f"{source}: the server {one_line(name, 60)} appears twice. Rename one.")
        servers[name] = entry
    return servers


def _likely_name(entry: JsonObject) -> str:
    """For an entry that was pasted with no name: its package, or its site."""
    if url := re.match(r"\w+://[^/\[\]]+", as_text(entry.get("url"))):
        labels = (urlsplit(url[0]).hostname or "").split(".")
        return labels[-2] if len(labels) > 1 and labels[-2].isalpha() else "server"
    words = " ".join(map(str, [*as_list(entry.get("command")), entry.get("command"), *as_list(entry.get("args"))]))
    package = re.search(r"(?:mcp-server-|server-|mcp-)([a-z][\w-]*)|([a-z][\w-]*?)[-/]mcp\b", words[:1000])
    return (package[1] or package[2]) if package else "server"
