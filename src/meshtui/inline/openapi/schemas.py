"""From a spec's schemas to JSON Schemas that stand alone, as a tool's must."""

import re
from collections import deque

from meshtui.inline.openapi.spec import Spec, SpecError
from meshtui.values import Json, JsonObject, as_list, as_object, compact

MAX_INPUT_CHARACTERS = 100_000
MAX_OUTPUT_CHARACTERS = 20_000
"""In large APIs most types lead to most others. The nearest are kept, and the rest accept anything."""

_NAMED = ("properties", "patternProperties")
_NESTED = ("items", "additionalProperties", "not", "allOf", "anyOf", "oneOf", "prefixItems")
_PLAIN = (
    *("type", "enum", "const", "format", "default", "required", "pattern", "deprecated", "minimum", "maximum"),
    *("exclusiveMinimum", "exclusiveMaximum", "minLength", "maxLength", "minItems", "maxItems"),
)


class Schemas:
    """Converts for one direction: requests, or responses."""

    def __init__(self, spec: Spec, *, for_requests: bool) -> None:
        self._spec = spec
        self._for_requests = for_requests
        self._limit = MAX_INPUT_CHARACTERS if for_requests else MAX_OUTPUT_CHARACTERS
        self._names: dict[str, str] = {}
        self._definitions: dict[str, tuple[Json, int, list[str]]] = {}

    def standalone(self, schema: JsonObject) -> JsonObject:
        """`schema`, with what it refers to under `$defs`."""
        references: list[str] = []
        root = self._convert(schema, references)
        waiting, left = deque(references), self._limit
        definitions: JsonObject = {}
        while waiting:
            reference = waiting.popleft()
            if self._names[reference] not in definitions:
                converted, size, further = self._definition(reference)
                definitions[self._names[reference]] = converted if left > 0 else {}
                waiting += further if left > 0 else []
                left -= size
        return {**root, "$defs": definitions} if definitions else dict(root)

    def _definition(self, reference: str) -> tuple[Json, int, list[str]]:
        if reference not in self._definitions:
            further: list[str] = []
            converted = self._convert(self._spec.target(reference), further)
            self._definitions[reference] = converted, len(compact(converted)), further
        return self._definitions[reference]

    def _name(self, reference: str) -> str:
        if reference not in self._names:
            name = re.sub(r"[^\w.-]", "_", reference.rpartition("/")[2], flags=re.ASCII)
            while name in self._names.values():
                name += "_"
            self._names[reference] = name
        return self._names[reference]

    def _convert(self, node: Json, references: list[str]) -> Json:
        if isinstance(node, list):
            return [self._convert(item, references) for item in node]
        if not isinstance(node, dict):
            return node if isinstance(node, bool) else {}
        schema = {key: node[key] for key in _PLAIN if key in node}
        if self._for_requests and isinstance(node.get("description"), str):
            schema["description"] = node["description"]
        if self._for_requests and is_file(node):
            return {
                "type": "string",
                "description": f"The path of a file to upload. {schema.get('description', '')}".strip(),
            }
        if isinstance(node.get("$ref"), str):
            schema["$ref"] = f"#/$defs/{self._name(node['$ref'])}"
            references.append(node["$ref"])
        for key in _NAMED:
            if isinstance(node.get(key), dict):
                schema[key] = {name: self._convert(item, references) for name, item in node[key].items()}
        schema |= {key: self._convert(node[key], references) for key in _NESTED if key in node}
        if "oneOf" in schema and "anyOf" not in schema:
            # Real specs list branches that overlap, and the API accepts a value that fits two.
            schema["anyOf"] = schema.pop("oneOf")
        if "required" in schema:
            required = as_list(schema.pop("required"))
            schema["required"] = [name for name in required if isinstance(name, str) and self._travels(node, name)]
        for flag, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
            if isinstance(schema.get(flag), bool) and schema.pop(flag) and bound in schema:
                schema[flag] = schema.pop(bound)
        if node.get("nullable") is True or node.get("x-nullable") is True:
            beside = {key: schema.pop(key) for key in ("description", "default") if key in schema}
            return {"anyOf": [schema, {"type": "null"}], **beside}
        return schema

    def _travels(self, node: JsonObject, name: str) -> bool:
        """A required `readOnly` property, such as an id, is required of responses alone."""
        try:
            declared = self._spec.follow(as_object(node.get("properties")).get(name))
        except SpecError:
            return True
        return declared.get("readOnly" if self._for_requests else "writeOnly") is not True


def is_file(schema: JsonObject) -> bool:
    raw = schema.get("contentMediaType") == "application/octet-stream" and "contentEncoding" not in schema
    return raw or schema.get("format") == "binary" or schema.get("type") == "file"


def file_fields(spec: Spec, schema: Json) -> frozenset[str]:
    """The properties of a form that hold files, or lists of them."""
    return frozenset(
        name
        for part in _parts(spec, schema, ("allOf", "anyOf", "oneOf"))
        for name, declared in as_object(part.get("properties")).items()
        if any(map(is_file, _parts(spec, declared, ("allOf", "anyOf", "oneOf", "items"))))
    )


def kinds_of(spec: Spec, schema: Json) -> frozenset[str]:
    """The JSON types that a schema names."""
    stated = [part.get("type") for part in _parts(spec, schema, ("allOf", "anyOf", "oneOf"))]
    return frozenset(kind for one in stated for kind in (as_list(one) or [one]) if isinstance(kind, str))


def _parts(spec: Spec, schema: Json, keywords: tuple[str, ...]) -> list[JsonObject]:
    found: dict[int, JsonObject] = {}
    waiting = [schema]
    while waiting:
        part = waiting.pop()
        if isinstance(part, dict) and id(part) not in found:
            found[id(part)] = part
            waiting.append(spec.target(part["$ref"]) if isinstance(part.get("$ref"), str) else None)
            for keyword in keywords:
                waiting += as_list(part.get(keyword)) or [part.get(keyword)]
    return list(found.values())
