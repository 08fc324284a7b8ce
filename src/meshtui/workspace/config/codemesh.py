"""CodeMesh's `config.json`, read in place."""

import contextlib
from pathlib import Path

from meshtui.errors import ConfigError
from meshtui.values import Json, JsonObject
from meshtui.workspace.config.parsing import parse_json, validate_config
from meshtui.workspace.config.settings import Config

_SAME_KEYS = ("command", "args", "cwd", "env", "url", "headers")


def parse_codemesh(text: str, source: Path) -> Config:
    document = parse_json(text, source)
    entries = document.get("servers") if isinstance(document, dict) else None
    if not isinstance(entries, list):
        raise ConfigError(f'{source}: servers: should be a list, as in {{"servers": [{{"id": "files", ...}}]}}.')
    servers: JsonObject = {}
    for index, entry in enumerate(entries):
        if not isinstance(entry, dict) or not isinstance(entry.get("id"), str):
            raise ConfigError(f'{source}: servers[{index}]: needs an "id" in quotes.')
        if entry["id"] in servers:
            raise ConfigError(f"{source}: servers[{index}]: the id {entry['id']!r} appears twice. Rename one.")
        servers[entry["id"]] = translate_entry(entry)
    return validate_config({"servers": servers}, source)


def translate_entry(entry: JsonObject) -> JsonObject:
    """One of CodeMesh's servers as meshtui's settings."""
    settings = {key: entry[key] for key in _SAME_KEYS if entry.get(key) is not None}
    if "command" in settings and "url" in settings:
        del settings["url" if entry.get("type", "stdio") == "stdio" else "command"]
    if entry.get("type") not in (None, "stdio", "http"):
        settings["type"] = entry["type"]
    milliseconds: Json = entry.get("timeout")
    if isinstance(milliseconds, str):
        with contextlib.suppress(ValueError):
            milliseconds = float(milliseconds)
    if milliseconds:
        settings["timeout"] = milliseconds / 1000 if isinstance(milliseconds, int | float) else milliseconds
    return settings
