"""Reading the JSON Schemas that servers really send: local references, `allOf`, and missing or odd keywords."""

from typing import Literal

from msgspec import Struct

from meshtui.servers.protocol.schemas import pointer_target
from meshtui.values import Json, JsonObject, as_list, as_object, as_text

MAX_DEPTH = 32
"""Deeper parts of a schema are treated as accepting anything."""
_MAX_STEPS = 2_000

NEVER: JsonObject = {"not": {}}
"""The schema `false`, which no value fits."""

JSON_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}


class Property(Struct, frozen=True):
    key: str
    schema: Json
    required: bool
    is_filled_in: bool = False
    """The server requires this argument and gives a default, which is sent if the caller leaves it out."""


class Schema:
    """One schema document. Its methods take any part of it."""

    def __init__(self, root: Json, describes: Literal["arguments", "result"] | None = None) -> None:
        self.root = root
        self.describes = describes
        self.dangling: set[str] = set()
        """References met so far that lead nowhere, or off the document. Those are never fetched."""

    def target(self, reference: str) -> Json:
        """What a reference points at, or the schema that accepts anything."""
        node = pointer_target(self.root, reference)
        if node is None:
            self.dangling.add(reference)
        return True if node is None else node

    def flatten(self, node: Json) -> JsonObject:
        """One level of `node` with `$ref` and `allOf` merged in. The outermost description wins."""
        merged: JsonObject = {}
        queue, seen = [node], set()
        for _ in range(_MAX_STEPS):
            if not queue:
                break
            part = queue.pop(0)
            if part is False:
                return NEVER
            if not isinstance(part, dict) or id(part) in seen:
                continue
            seen.add(id(part))
            if isinstance(part.get("$ref"), str):
                queue.append(self.target(part["$ref"]))
            queue += as_list(part.get("allOf"))
            _merge(merged, part)
        return merged

    def alternatives(self, node: Json) -> list[JsonObject]:
        """Flat schemas of at most one `type` each, of which a value must fit one."""
        found: list[JsonObject] = []
        stack, steps = [node], 0
        while stack and (steps := steps + 1) < _MAX_STEPS // 10:
            flat = self.flatten(stack.pop())
            if branches := split_union(flat):
                stack += reversed(branches)
            elif flat != NEVER:
                found.append(flat)
        return found

    def properties(self, node: Json) -> list[Property]:
        """An object's declared keys. Keys of only some of its `anyOf` branches are optional."""
        flat = self.flatten(node)
        declared = dict(as_object(flat.get("properties")))
        for branch in as_list(flat.get("anyOf") or flat.get("oneOf")):
            for key, schema in as_object(self.flatten(branch).get("properties")).items():
                if key not in as_object(flat.get("properties")):
                    declared[key] = {"anyOf": [declared[key], schema]} if key in declared else schema
        required = [key for key in as_list(flat.get("required")) if isinstance(key, str)]
        declared |= {key: True for key in required if key not in declared}
        filled = {key for key in required if self.describes == "arguments" and self._has_default(declared[key])}
        return [
            Property(key, schema, key in required and key not in filled, key in filled)
            for key, schema in declared.items()
            if schema is not False
        ]

    def takes_other_keys(self, node: Json) -> bool:
        """Whether undeclared keys are meant to be used, and not merely left unforbidden."""
        flat = self.flatten(node)
        extra = flat.get("additionalProperties")
        if flat.get("patternProperties"):
            return True
        return extra is not False if extra is not None else not self.properties(flat)

    def _has_default(self, node: Json) -> bool:
        """One of another type does not count, such as the null that generators write for a string with no default."""
        flat = self.flatten(node)
        if "default" not in flat:
            return False
        kind = JSON_TYPES.get(type(flat["default"]), "null")
        fitting = (None, kind, "number") if kind == "integer" else (None, kind)
        return any(kind_of(alternative) in fitting for alternative in self.alternatives(node))


def split_union(flat: JsonObject) -> list[Json]:
    """The branches of a union, each with the keywords that stand beside it. Empty if `flat` is no union."""
    if flat.get("nullable") is True:
        return [_without(flat, "nullable"), {"type": "null"}]
    for keyword in ("anyOf", "oneOf"):
        if (branches := as_list(flat.get(keyword))) and not flat.get("properties"):
            shared = {key: flat[key] for key in ("type", "items", "enum") if key in flat}
            return [{"allOf": [branch, shared]} if shared else branch for branch in branches]
    if isinstance(flat.get("type"), list) and not choices(flat):
        return [{**flat, "type": kind} for kind in flat["type"] if isinstance(kind, str)]
    return []


def kind_of(flat: JsonObject) -> str | None:
    """The one JSON type of a flat schema, stated or evident; None where any value may fit."""
    if kind := as_text(flat.get("type")):
        return kind
    kinds = {JSON_TYPES.get(type(value), "null") for value in choices(flat)}
    if len(kinds) == 1:
        return kinds.pop()
    if "properties" in flat or "additionalProperties" in flat:
        return "object"
    return "array" if "items" in flat or "prefixItems" in flat else None


def choices(flat: JsonObject) -> list[Json]:
    return [flat["const"]] if "const" in flat else as_list(flat.get("enum"))


def is_same(first: Json, second: Json) -> bool:
    """As JSON Schema compares values: the order of keys does not count, 1 is 1.0, and true is not 1."""
    if isinstance(first, dict) and isinstance(second, dict):
        return first.keys() == second.keys() and all(is_same(item, second[key]) for key, item in first.items())
    if isinstance(first, list) and isinstance(second, list):
        return len(first) == len(second) and all(map(is_same, first, second))
    return isinstance(first, bool) == isinstance(second, bool) and bool(first == second)


def _without(flat: JsonObject, keyword: str) -> JsonObject:
    return {key: value for key, value in flat.items() if key != keyword}


def _merge(merged: JsonObject, part: JsonObject) -> None:
    for key, value in part.items():
        if key == "properties" and key in merged:
            merged[key] = as_object(merged[key]) | {
                name: {"allOf": [merged[key][name], schema]} if name in as_object(merged[key]) else schema
                for name, schema in as_object(value).items()
            }
        elif key == "required":
            merged[key] = as_list(merged.get(key)) + as_list(value)
        elif key not in ("$ref", "allOf"):
            merged.setdefault(key, value)
