"""Changing what a TOML text means, while its comments and layout stay."""

import contextlib
from collections.abc import Iterator, MutableMapping
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import InlineTable

from meshtui.values import Json, JsonObject, as_object
from meshtui.workspace.config.layout import with_headings_restored
from meshtui.workspace.connecting.list_edits import list_edits


def drafts(text: str, old: JsonObject, new: JsonObject) -> Iterator[str]:
    """Texts that may mean `new`, the tidiest first. `text` has plain newlines, and means `old`."""
    text += "\n" if text and not text.endswith("\n") else ""
    for section, tables in new.items():
        if added := {key: table for key, table in as_object(tables).items() if key not in as_object(old.get(section))}:
            document = tomlkit.document()
            document[section] = tomlkit.table(is_super_table=True)
            _update(document[section], {}, added, depth=1)
            yield text + ("\n" if text and not text.endswith("\n\n") else "") + tomlkit.dumps(document)
    with contextlib.suppress(TOMLKitError, ValueError):
        document = tomlkit.parse(text)
        _update(document, old, new, depth=0)
        yield with_headings_restored(text, tomlkit.dumps(document))
        yield tomlkit.dumps(document)


def _update(table: MutableMapping[str, Any], old: JsonObject, new: JsonObject, depth: int) -> None:
    for key in old.keys() - new.keys():
        del table[key]
    for key, value in new.items():
        before = old.get(key)
        if before == value:
            continue
        if isinstance(before, dict) and isinstance(value, dict):
            _update(table[key], before, value, depth + 1)
        elif isinstance(before, list) and isinstance(value, list):
            for action, index, item in list_edits(before, value):
                if action == "remove":
                    del table[key][index]
                elif action == "insert":
                    table[key].insert(index, item)
                else:
                    table[key][index] = item
        else:
            table[key] = _item(value, inline=depth > 1 or isinstance(table, InlineTable))


def _item(value: Json, *, inline: bool) -> Json:
    if not isinstance(value, dict):
        return value
    table = tomlkit.inline_table() if inline else tomlkit.table()
    table.update({key: _item(item, inline=True) for key, item in value.items()})
    return table
