"""The arguments of the five tools, as models and clients really send them."""

import json
from typing import NoReturn

from meshtui.values import Json, JsonObject, as_object, without_surrogates

_TYPES: dict[str, tuple[type, ...]] = {
    "integer": (int, float),
    "number": (int, float),
    "boolean": (bool,),
    "array": (list,),
    "object": (dict,),
}


def as_meant(arguments: JsonObject, schema: JsonObject) -> JsonObject:
    """Null means left out, and what is not text by its schema may come as JSON text. Text is never read as JSON."""
    meant = {}
    for key, value in arguments.items():
        kind = as_object(schema["properties"].get(key)).get("type")
        if isinstance(value, str) and kind in _TYPES:
            is_blank = value.strip() in ("", "null") and key not in schema.get("required", ())
            value = None if is_blank else _read(value, kind)
        if value is not None:
            meant[key] = value
    return meant


def _read(text: str, kind: str) -> Json:
    """What cannot be read stays as it is, for the argument check to refuse. One name stands for a list of it."""
    try:
        value = without_surrogates(json.loads(text, parse_constant=_refuse), text)
    except (ValueError, RecursionError):
        value = None
    if type(value) in _TYPES[kind]:
        return value
    return [value if isinstance(value, str) else text] if kind == "array" else text


def _refuse(word: str) -> NoReturn:
    raise ValueError(word)
