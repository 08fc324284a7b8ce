"""Reading and editing a file that belongs to another client."""

import codecs
import contextlib
import copy
import json
import os
import re
import tempfile
import time
from collections.abc import Callable, Iterable
from difflib import SequenceMatcher
from pathlib import Path

from msgspec import Struct

from meshtui.errors import ConfigError
from meshtui.values import Json, JsonObject, as_list
from meshtui.workspace.config.parsing import parse_json, parse_toml
from meshtui.workspace.connecting import json_text
from meshtui.workspace.files import decode, read_bytes, write_text
from meshtui.workspace.paths import user_data_folder

MAX_DEPTH = 100


class Saved(Struct, frozen=True):
    path: Path
    is_changed: bool
    backup: Path | None = None

    def __str__(self) -> str:
        if not self.is_changed:
            return f"{self.path} is up to date."
        return f"Changed {self.path}. Its backup is {self.backup}." if self.backup else f"Created {self.path}."


def read_document(path: Path) -> JsonObject:
    """Empty for a file that does not exist. Raises ConfigError."""
    return _parse(decode(_bytes(path) or b"", path), path)


def table_at(document: JsonObject, keys: Iterable[str], path: Path) -> JsonObject:
    """The map that these keys lead to, which is made if it is missing. Raises ConfigError if it is something else."""
    for key in keys:
        if document.get(key) is None:
            document[key] = {}
        if not isinstance(document := document[key], dict):
            raise ConfigError(f"{path}: {key} should be a map of names to settings. Mend or remove it.")
    return document


def edit_document(path: Path, change: Callable[[JsonObject], object]) -> Saved:
    """Read the file, let `change` alter what it means, and save it after a backup. Raises ConfigError."""
    original = _bytes(path)
    text = decode(original or b"", path)
    old = _parse(text, path)
    change(new := copy.deepcopy(old))
    if new == old:
        return Saved(path, is_changed=False)
    edited = next((draft for draft in _drafts(text, old, new, path) if _means(draft, new, path)), None)
    if edited is None:
        raise ConfigError(f"{path}: its layout cannot take this edit safely. Make the change by hand.")
    if original is None:
        write_text(path, edited)
        return Saved(path, is_changed=True)
    if not os.access(path, os.W_OK):
        raise ConfigError(f"{path}: is read-only. Make it writable, or make the change by hand.")
    backup = _back_up(path, original)
    # The client itself may have saved its file meanwhile, as Claude Code often does.
    if _bytes(path) != original:
        raise ConfigError(f"{path}: another program has just changed it. Try again.")
    write_text(path, _as_saved(edited, original), private=True)
    return Saved(path, is_changed=True, backup=backup)


def _bytes(path: Path) -> bytes | None:
    return read_bytes(path) if os.path.exists(path) else None


def _parse(text: str, path: Path) -> JsonObject:
    if path.suffix == ".toml":
        document = parse_toml(text, path)
    elif not isinstance(document := {} if json_text.is_blank(text) else parse_json(text, path), dict):
        raise ConfigError(f"{path}: should hold one JSON object, in braces.")
    level: list[Json] = [document]
    for _ in range(MAX_DEPTH):
        level = [item for each in level for item in (each.values() if isinstance(each, dict) else as_list(each))]
    if level:
        raise ConfigError(f"{path}: nested too deeply to edit. The limit is {MAX_DEPTH} levels.")
    return document


def _drafts(text: str, old: JsonObject, new: JsonObject, path: Path) -> Iterable[str]:
    if path.suffix != ".toml":
        return [json_text.updated(text, old, new)]
    from meshtui.workspace.connecting import toml_text

    return toml_text.drafts(text, old, new)


def _means(text: str, document: JsonObject, path: Path) -> bool:
    with contextlib.suppress(ConfigError):
        return _parse(text, path) == document
    return False


def _as_saved(edited: str, original: bytes) -> str:
    """With the file's BOM, and each line's own ending. UTF-16, which the clients cannot read, becomes UTF-8."""
    parts = re.split(r"(\r\n|\r|\n)", original.decode(json.detect_encoding(original)))
    old_lines, old_endings, lines = parts[:-1:2], parts[1::2], edited.split("\n")
    endings = [max(("\n", "\r\n", "\r"), key=old_endings.count)] * (len(lines) - 1)
    if len(set(old_endings)) > 1:
        for old, new, size in SequenceMatcher(None, old_lines, lines[:-1]).get_matching_blocks():
            endings[new : new + size] = old_endings[old : old + size]
    mark = "\ufeff" if original.startswith(codecs.BOM_UTF8) else ""
    return mark + "".join(line + ending for line, ending in zip(lines, [*endings, ""], strict=True))


def _back_up(path: Path, content: bytes) -> Path:
    """The file may hold secrets, so its copy is private, and is kept away from the project and from git."""
    try:
        folder = user_data_folder() / "backups"
        folder.mkdir(mode=0o700, exist_ok=True)
        # A home folder may be a repository too.
        (folder / ".gitignore").write_text("*\n", encoding="utf-8")
        descriptor, name = tempfile.mkstemp(f"-{path.name.lstrip('.')}", time.strftime("%Y%m%d-%H%M%S-"), folder)
        with open(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(descriptor)
    except OSError as error:
        raise ConfigError(f"{path}: was not changed, as its backup could not be made: {error}.") from error
    return Path(name)
