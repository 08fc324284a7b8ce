"""The keywords of JSON Schema, sorted by how much a comparison can make of them."""

import math
from collections.abc import Callable

from meshtui.values import Json

TYPES = ("string", "number", "integer", "boolean", "array", "object", "null")

WORDING = frozenset(("description", "title", "examples", "example", "deprecated", "$comment"))
BOOKKEEPING = frozenset(("$schema", "$id", "$defs", "definitions", "$anchor", "$dynamicAnchor", "$recursiveAnchor"))
COMBINING = frozenset(("$ref", "allOf", "anyOf", "oneOf", "nullable"))

OPAQUE: dict[tuple[str, ...], str | None] = {
    ("not",): None,
    ("if", "then", "else"): None,
    ("contains", "minContains", "maxContains"): "array",
    ("dependencies",): "object",
    ("dependentRequired",): "object",
    ("dependentSchemas",): "object",
}
"""Groups of keywords that only ever refuse values, and the type that each applies to. They are compared as wholes."""
ENTANGLED = {"patternProperties": "object", "unevaluatedProperties": "object", "unevaluatedItems": "array"}
"""What these accept depends on the keywords around them."""
DIALECT_BOUND = frozenset(
    (
        *("prefixItems", "additionalItems", "minContains", "maxContains", "unevaluatedItems"),
        *("dependencies", "dependentRequired", "dependentSchemas", "unevaluatedProperties"),
    )
)
"""Either draft 7 or 2020-12 ignores each of these."""

BOUNDS = {
    "string": ("minLength", "maxLength"),
    "number": ("minimum", "maximum"),
    "integer": ("minimum", "maximum"),
    "array": ("minItems", "maxItems"),
    "object": ("minProperties", "maxProperties"),
}
EXCLUSIVE = {"minimum": "exclusiveMinimum", "maximum": "exclusiveMaximum"}


def _is_number(value: Json) -> bool:
    return type(value) is int or (type(value) is float and math.isfinite(value))


def _is_schema(value: Json) -> bool:
    return isinstance(value, dict | bool)


def _is(kind: type) -> Callable[[Json], bool]:
    return lambda value: isinstance(value, kind)


def _list_of(fits: Callable[[Json], bool]) -> Callable[[Json], bool]:
    return lambda value: isinstance(value, list) and all(map(fits, value))


_WELL_FORMED: dict[str, Callable[[Json], bool]] = {
    **{keyword: lambda value: True for group in (*OPAQUE, ENTANGLED, ["const"]) for keyword in group},
    **{keyword: _is_number for pair in BOUNDS.values() for keyword in pair},
    **dict.fromkeys(EXCLUSIVE.values(), lambda value: _is_number(value) or isinstance(value, bool)),
    **dict.fromkeys(("allOf", "anyOf", "oneOf", "prefixItems"), _list_of(_is_schema)),
    **dict.fromkeys(("additionalProperties", "additionalItems", "propertyNames"), _is_schema),
    **dict.fromkeys(("$ref", "pattern", "format"), _is(str)),
    **dict.fromkeys(("nullable", "uniqueItems"), _is(bool)),
    "type": lambda value: value in TYPES or _list_of(TYPES.__contains__)(value),
    "enum": _is(list),
    "multipleOf": lambda value: _is_number(value) and value > 0,
    "items": lambda value: _is_schema(value) or _list_of(_is_schema)(value),
    "properties": _is(dict),
    "required": _list_of(_is(str)),
}


def is_rule(keyword: str, value: Json) -> bool:
    """Whether this is a keyword that decides what fits, with a value of the kind that it takes."""
    return keyword in _WELL_FORMED and _WELL_FORMED[keyword](value)
