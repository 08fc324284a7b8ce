"""Contracts on disk: `.meshtui/contracts/SERVER.json`, and the other files that one may be compared with."""

import json
import re
from pathlib import Path
from urllib.parse import quote, unquote

from msgspec import Struct

from meshtui.contracts.contract import SECTIONS, Contract, Section
from meshtui.errors import ConfigError
from meshtui.servers.limits import MAX_DEFINITION_DEPTH, is_too_deep
from meshtui.text import one_line
from meshtui.values import Json, JsonObject, as_object, as_text
from meshtui.workspace.config.parsing import parse_json
from meshtui.workspace.files import MAX_FILE_BYTES, read_text, write_text
from meshtui.workspace.masking import Masker

FORMAT = 1

_NOT_IN_FILE_NAMES = re.compile(r'[%<>:"/\\|?*]')
_CONFLICT = re.compile(r"^<{7} ", re.MULTILINE)


class NewerFormatError(ConfigError):
    """A later release wrote the file, so this one neither reads nor replaces it."""


class ContractFolder(Struct, frozen=True):
    folder: Path

    def servers(self) -> list[str]:
        return sorted(unquote(path.stem) for path in self.folder.glob("[!.]*.json"))

    def path(self, server: str) -> Path:
        name = _NOT_IN_FILE_NAMES.sub(lambda match: quote(match[0], safe=""), server)
        return self.folder / f"{re.sub(r'^[.]', '%2E', name)}.json"


def read_contract(path: Path, mask: Masker, *, or_tool_list: bool = False) -> Contract:
    """With `or_tool_list`, the file may also be a `tools/list` result, its whole frame, or only its list.

    Raises:
        ConfigError: It is unreadable, damaged, or of a newer format.
    """
    text = read_text(path)
    if _CONFLICT.search(text):
        raise ConfigError(f"{path}: holds the markers of an unfinished merge.")
    document = parse_json(text, path)
    if is_too_deep(document, MAX_DEFINITION_DEPTH + 3):
        raise ConfigError(f"{path}: nested deeper than the limit of {MAX_DEFINITION_DEPTH} levels in one definition.")
    if or_tool_list and "format" not in as_object(document):
        document = _tool_list(document, path)
        sections = [section for section in SECTIONS if section.field in document]
    else:
        _check_format(as_object(document).get("format"), path)
        sections = list(SECTIONS)
    return Contract.of({item.field: mask.value(_definitions(document, item, path)) for item in sections})


def write_contract(path: Path, contract: Contract) -> None:
    """Raises ConfigError, also for a contract that could not be read again."""
    lists = {section.field: list(definitions.values()) for section, definitions in contract.sections.items()}
    text = json.dumps({"format": FORMAT, **lists}, indent=2, sort_keys=True, ensure_ascii=False) + "\n"
    if len(text.encode(errors="replace")) > MAX_FILE_BYTES:
        raise ConfigError(f"{path}: not written, as it would pass the limit of {MAX_FILE_BYTES // 2**20} MiB.")
    write_text(path, text)


def _check_format(stated: Json, path: Path) -> None:
    if type(stated) is int and stated > FORMAT:
        raise NewerFormatError(
            f"{path}: is of format {stated}, and this meshtui reads format {FORMAT}. Upgrade meshtui."
        )
    if type(stated) is not int or stated != FORMAT:
        raise ConfigError(f'{path}: is not a contract, as it lacks "format": {FORMAT}.')


def _tool_list(document: Json, path: Path) -> JsonObject:
    listing = {"tools": document} if isinstance(document, list) else as_object(document)
    listing = listing if "tools" in listing else as_object(listing.get("result"))
    if "tools" not in listing:
        raise ConfigError(f'{path}: is neither a contract nor a tools/list result, as it has no "tools".')
    if listing.get("nextCursor"):
        raise ConfigError(f"{path}: is only one page of a list, as it has a nextCursor. Join the pages.")
    return listing


def _definitions(document: JsonObject, section: Section, path: Path) -> list[JsonObject]:
    definitions, names = document.get(section.field), set()
    if not isinstance(definitions, list):
        raise ConfigError(f'{path}: "{section.field}" should be a list.')
    for number, item in enumerate(definitions, 1):
        if not (name := as_text(as_object(item).get(section.key))):
            raise ConfigError(f'{path}: {section.noun} {number} has no "{section.key}".')
        if name in names:
            raise ConfigError(f"{path}: lists the {section.noun} {one_line(name)} twice.")
        names.add(name)
    return definitions
