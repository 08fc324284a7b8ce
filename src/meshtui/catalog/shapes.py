"""The shape of results as a JSON Schema: types and field names, and never a value."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice

from meshtui.values import Json, JsonObject, as_list, as_object, compact

MAX_DEPTH = 8
MAX_FIELDS = 100
MAX_SHAPE_CHARACTERS = 16_000
_MAX_ITEMS = 50
_MAX_NODES = 5_000
"""Read from one result."""

Path = tuple[str, ...]
"""The field names that lead to a part of a result, with `_ITEM` for a step into a list."""
_ITEM = "[]"

_ANY_KEY = ""
"""The pattern under `patternProperties` that makes an object a mapping."""
_NO_KEY = "(?!)"
"""Holds the types of a record's nameless fields, for when it turns out to be a mapping."""
_FIELD = re.compile(r"[_$@]{0,2}[^\W\d_]+\d{0,3}(?:[_-]?[^\W\d_]+\d{0,3})?(?:[_-][^\W_]{1,15}){0,6}")
_IDENTIFIER = re.compile(r"\d{4}|[_-]\d+$|[A-Z]\d+[A-Z]|[_-](?=[^_-]*\d[^\W\d_])|^[a-f\d]{8,}$")
_COMPOUND = re.compile(r"_|[a-z][A-Z]")
_GROUPING = re.compile(r"(?:^|_)(?:by|per)_|(?:^by|^per|By|Per)[A-Z]|(?i:counts|map)$")
_MEASURES = frozenset(
    """added average closed count deleted errors failed height id items lat latitude length limit max mean min offset ok
    open page passed results rows size success sum total updated value width x y year""".split()  # noqa: SIM905
)


def merge_shape(known: JsonObject | None, values: Iterable[Json]) -> JsonObject:
    """The narrowest shape that has `known` and these values in it, as far as the limits let them be read."""
    from genson import SchemaBuilder

    builder = SchemaBuilder(schema_uri=None)
    if known:
        builder.add_schema(known)
    for value in values:
        builder.add_object(_Sampler().sample(value, 0))
    merged = builder.to_schema()
    shapes = (_generalise(merged, "", depth) for depth in range(MAX_DEPTH, -1, -1))
    return next(shape for shape in shapes if len(compact(shape)) <= MAX_SHAPE_CHARACTERS)


def widen(shape: Json) -> Json:
    """For a stub: what has only ever been null may be anything."""
    if isinstance(shape, list):
        return [widen(branch) or branch for branch in shape]
    if not isinstance(shape, dict):
        return shape
    return {} if shape == {"type": "null"} else {key: widen(value) for key, value in shape.items()}


def loosen(shape: JsonObject, paths: Collection[Path], path: Path = ()) -> JsonObject:
    """`shape` with an object of unknown keys in place of the record at each of these paths."""
    if "anyOf" in shape:
        return {"anyOf": [loosen(branch, paths, path) for branch in shape["anyOf"]]}
    if "items" in shape:
        return shape | {"items": loosen(shape["items"], paths, (*path, _ITEM))}
    if path in paths and ("properties" in shape or "patternProperties" in shape):
        return {"type": shape["type"], "required": []}
    if "properties" not in shape:
        return shape
    return shape | {"properties": {key: loosen(item, paths, (*path, key)) for key, item in shape["properties"].items()}}


def row_paths(shape: JsonObject) -> set[Path]:
    """Where it has a list of objects, as a query gives."""
    return {path for path, _ in _objects(shape) if path[-1:] == (_ITEM,)}


def clashing_paths(known: JsonObject, new: JsonObject) -> set[Path]:
    """Where two shapes have records of different kinds: each always has fields that the other never has."""
    before, clashes = dict(_objects(known)), set()
    for path, record in _objects(new):
        pair = (before.get(path, {}), record)
        ours, theirs = (as_object(item.get("properties")).keys() for item in pair)
        always = [set(as_list(item.get("required"))) for item in pair]
        is_apart = always[0] - theirs and always[1] - ours and len(ours & theirs) * 3 <= len(ours | theirs) * 2
        if is_apart and (ours ^ theirs).isdisjoint(("error", "errors")):
            clashes.add(path)
    return clashes


def _objects(shape: JsonObject, path: Path = ()) -> Iterator[tuple[Path, JsonObject]]:
    for branch in shape.get("anyOf", ()):
        yield from _objects(branch, path)
    if "items" in shape:
        yield from _objects(shape["items"], (*path, _ITEM))
    if "object" in shape.get("type", ()):
        yield path, shape
    for key, item in shape.get("properties", {}).items():
        yield from _objects(item, (*path, key))


def is_larger_than(value: Json, limit: int) -> bool:
    """Whether it has more than `limit` parts, found without reading more than that."""
    parts = [value]
    for part in parts:
        if isinstance(part, dict | list):
            if len(parts) + len(part) > limit:
                return True
            parts += part.values() if isinstance(part, dict) else part
    return False


class _Sampler:
    def __init__(self) -> None:
        self._nodes = 0

    def sample(self, value: Json, depth: int) -> Json:
        self._nodes += 1
        is_cut = depth >= MAX_DEPTH or self._nodes > _MAX_NODES
        if isinstance(value, dict):
            pairs = () if is_cut else islice(value.items(), MAX_FIELDS + 1)
            return {key: self.sample(item, depth + 1) for key, item in pairs}
        if isinstance(value, list):
            spread = [] if is_cut else value[:: len(value) // _MAX_ITEMS + 1]
            return [self.sample(item, depth + 1) for item in spread if self._nodes < _MAX_NODES // 2]
        return value


def _generalise(shape: JsonObject, name: str, depth: int) -> JsonObject:
    """`shape`, cut off at `depth`, with mappings in place of objects whose keys are data."""
    if "anyOf" in shape:
        return {"anyOf": [_generalise(branch, name, depth) for branch in shape["anyOf"]]}
    kind = {key: shape[key] for key in ("type",) if key in shape}
    if depth and "items" in shape:
        return kind | {"items": _generalise(shape["items"], name, depth - 1)}
    fields, patterns = as_object(shape.get("properties")), as_object(shape.get("patternProperties"))
    if not depth or not (fields or patterns):
        return kind | ({"required": []} if "object" in kind.get("type", ()) else {})
    required = as_list(shape.get("required"))
    is_mapping = _ANY_KEY in patterns or _is_mapping(fields, required, name)
    kept = {} if is_mapping else {key: field for key, field in fields.items() if _is_field_name(key)}
    if unnamed := [*(field for key, field in fields.items() if key not in kept), *patterns.values()]:
        values = _generalise(_union(_generalise(field, "", depth - 1) for field in unnamed), "", depth - 1)
        kind["patternProperties"] = {_ANY_KEY if is_mapping else _NO_KEY: values}
    if is_mapping:
        return kind
    properties = {key: _generalise(field, key, depth - 1) for key, field in kept.items()}
    # `required` even when empty, or the next merge would take its own keys as always there.
    return kind | {"properties": properties, "required": [key for key in required if key in kept]}


def _union(shapes: Iterable[JsonObject]) -> JsonObject:
    from genson import SchemaBuilder

    builder = SchemaBuilder(schema_uri=None)
    for shape in shapes:
        builder.add_schema(shape)
    union: JsonObject = builder.to_schema()
    return union


def _is_field_name(key: str) -> bool:
    return len(key) <= 40 and bool(_FIELD.fullmatch(key)) and not _IDENTIFIER.search(key)


def _is_mapping(fields: JsonObject, required: Sequence[str], name: str) -> bool:
    """A mapping's type is true of a record too, while a record's would keep the data. So doubt favours a mapping."""
    if len(fields) > MAX_FIELDS or sum(map(_is_field_name, fields)) * 2 <= len(fields):
        return True
    outlines = {_outline(field) for field in fields.values()} - {"null", "array"} or {"array"}
    if len(outlines) > 1:
        return False
    if _GROUPING.search(name):
        return True
    if len(fields) < 2 or not _MEASURES.isdisjoint(fields):
        return False
    if not required or "{" in min(outlines) or all(key.isupper() or key.istitle() for key in fields):
        return not (required and outlines == {"string"} and {"Name", "Key", "Id", "ID"} & fields.keys())
    return outlines != {"string"} and not any(map(_COMPOUND.search, fields))


def _outline(shape: JsonObject) -> str:
    """Equal for values that could be those of one mapping."""
    if "items" in shape:
        return f"[{_outline(shape['items'])}]"
    if "properties" in shape:
        return "{" + min(shape.get("required") or shape["properties"], default="") + "}"
    return str(shape.get("type")).replace("integer", "number")
