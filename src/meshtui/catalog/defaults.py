"""Filling in the arguments that a server requires although it gives a default for them."""

import copy

from meshtui.catalog.schema import MAX_DEPTH, Property, Schema, choices, kind_of
from meshtui.servers.protocol.schemas import subschemas
from meshtui.values import Json, JsonObject, as_list, as_object


class Defaults:
    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        parts = [part for _, part in subschemas(schema.root)]
        required = {key for part in parts for key in as_list(part.get("required")) if isinstance(key, str)}
        declared = (pair for part in parts for pair in as_object(part.get("properties")).items())
        # Nearly every schema has none, and its arguments are then not walked at all.
        self._has_any = any(key in required and "default" in schema.flatten(node) for key, node in declared)

    def fill(self, arguments: JsonObject) -> JsonObject:
        """Also in nested objects that were given. Of a union, only a branch that is the one to fit is used."""
        return _Filling(self._schema).fill(self._schema.root, arguments, 0) if self._has_any else arguments


class _Filling:
    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._read: dict[int, tuple[Json, list[list[Property]], list[Json]]] = {}
        """For each part met so far: the part, which keeps its id in use, and its kinds of object and of item."""

    def fill(self, node: Json, value: Json, depth: int) -> Json:
        if not isinstance(value, dict | list) or not isinstance(node, dict) or depth > MAX_DEPTH:
            return value
        if id(node) not in self._read:
            flats = self._schema.alternatives(node)
            objects = [self._schema.properties(flat) for flat in flats if kind_of(flat) == "object"]
            self._read[id(node)] = node, objects, [flat.get("items") for flat in flats if kind_of(flat) == "array"]
        _, objects, items = self._read[id(node)]
        if isinstance(value, list):
            return [self.fill(items[0], item, depth + 1) for item in value] if len(items) == 1 else value
        if len(objects) > 1:
            objects = [properties for properties in objects if all(self._fits(item, value) for item in properties)]
        if len(objects) != 1:
            return value
        filled = dict(value)
        for item in objects[0]:
            if item.is_filled_in and item.key not in filled:
                filled[item.key] = copy.deepcopy(self._schema.flatten(item.schema)["default"])
            if item.key in filled:
                filled[item.key] = self.fill(item.schema, filled[item.key], depth + 1)
        return filled

    def _fits(self, item: Property, value: JsonObject) -> bool:
        if item.key not in value:
            return not item.required
        allowed = choices(self._schema.flatten(item.schema))
        return not allowed or value[item.key] in allowed
