"""From a spec's schemas to JSON Schemas that stand alone, as a tool's must."""

import re
from collections import deque
from typing import NamedTuple

from meshtui.inline.openapi.spec import Spec
from meshtui.values import Json, JsonObject, as_list, as_object, as_text, compact

MAX_INPUT_CHARACTERS = 100_000
MAX_OUTPUT_CHARACTERS = 20_000
"""In large APIs most types lead to most others. The nearest are kept, and the rest accept anything."""

_NAMED = ("properties", "patternProperties")
_NESTED = ("items", "additionalProperties", "not", "allOf", "anyOf", "oneOf", "prefixItems")
_PLAIN = (
    *("type", "enum", "const", "format", "default", "required", "pattern", "deprecated", "minimum", "maximum"),
    *("exclusiveMinimum", "exclusiveMaximum", "minLength", "maxLength", "minItems", "maxItems"),
)
BRANCHES = ("allOf", "anyOf", "oneOf")


class _Use(NamedTuple):
    """A reference, and the properties that it requires though the schema around it marks them as not sent."""

    reference: str
    exempt: frozenset[str]


class Schemas:
    """Converts for one direction: requests, or responses."""

    def __init__(self, spec: Spec, *, for_requests: bool) -> None:
        self._spec = spec
        self._for_requests = for_requests
        self._limit = MAX_INPUT_CHARACTERS if for_requests else MAX_OUTPUT_CHARACTERS
        self._names: dict[_Use, str] = {}
        self._definitions: dict[_Use, tuple[Json, int, list[_Use]]] = {}

    def standalone(self, schema: JsonObject) -> JsonObject:
        """`schema`, with what it refers to under `$defs`."""
        references: list[_Use] = []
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

    def _definition(self, use: _Use) -> tuple[Json, int, list[_Use]]:
        if use not in self._definitions:
            further: list[_Use] = []
            converted = self._convert(self._spec.target(use.reference), further, use.exempt)
            self._definitions[use] = converted, len(compact(converted)), further
        return self._definitions[use]

    def _name(self, use: _Use) -> str:
        if use not in self._names:
            name = re.sub(r"[^\w.-]", "_", use.reference.rpartition("/")[2], flags=re.ASCII)
            name += "Partial" * bool(use.exempt)
            while name in self._names.values():
                name += "_"
            self._names[use] = name
        return self._names[use]

    def _convert(self, node: Json, references: list[_Use], exempt: frozenset[str] = frozenset()) -> Json:
        if isinstance(node, list):
            return [self._convert(item, references, exempt) for item in node]
        if not isinstance(node, dict):
            return node if isinstance(node, bool) else {}
        schema = {key: node[key] for key in _PLAIN if key in node}
        if self._for_requests and isinstance(node.get("description"), str):
            schema["description"] = node["description"]
        if self._for_requests and node.get("type") == "file":
            schema["type"] = "string"
        if node.keys() & {"required", *BRANCHES} or ("$ref" in node and "properties" in node):
            exempt |= self._not_sent(node)
        if isinstance(node.get("$ref"), str):
            references.append(self._use(node["$ref"], exempt))
            schema["$ref"] = f"#/$defs/{self._name(references[-1])}"
        for key in _NAMED:
            if isinstance(node.get(key), dict):
                schema[key] = {name: self._convert(item, references) for name, item in node[key].items()}
        for key in _NESTED:
            if key in node:
                schema[key] = self._convert(node[key], references, exempt if key in BRANCHES else frozenset())
        if "oneOf" in schema and "anyOf" not in schema:
            # Real specs list branches that overlap, and the API accepts a value that fits two.
            schema["anyOf"] = schema.pop("oneOf")
        if "required" in schema:
            required = as_list(schema.pop("required"))
            schema["required"] = [name for name in required if isinstance(name, str) and name not in exempt]
        for flag, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
            if isinstance(schema.get(flag), bool) and schema.pop(flag) and bound in schema:
                schema[flag] = schema.pop(bound)
        if node.get("nullable") is True or node.get("x-nullable") is True:
            beside = {key: schema.pop(key) for key in ("description", "default") if key in schema}
            return {"anyOf": [schema, {"type": "null"}], **beside}
        return schema

    def _not_sent(self, node: Json) -> frozenset[str]:
        """A required `readOnly` property is required of responses alone, and a `writeOnly` one of requests."""
        return flagged_names(self._spec, node, "readOnly" if self._for_requests else "writeOnly")

    def _use(self, reference: str, exempt: frozenset[str]) -> _Use:
        if exempt:
            target = self._spec.target(reference)
            parts = parts_of(self._spec, target, BRANCHES)
            required = {as_text(name) for part in parts for name in as_list(part.get("required"))}
            exempt = (exempt & required) - self._not_sent(target)
        return _Use(reference, exempt)


def is_file(schema: JsonObject) -> bool:
    raw = schema.get("contentMediaType") == "application/octet-stream" and "contentEncoding" not in schema
    return raw or schema.get("format") == "binary" or schema.get("type") == "file"


def flagged_names(spec: Spec, schema: Json, flag: str) -> frozenset[str]:
    """The properties that have this flag, in any part that the schema is made of."""
    return frozenset(
        name
        for part in parts_of(spec, schema, ("allOf",))
        for name, declared in as_object(part.get("properties")).items()
        if any(inner.get(flag) is True for inner in parts_of(spec, declared, ("allOf",)))
    )


def kinds_of(spec: Spec, schema: Json) -> frozenset[str]:
    """The JSON types that a schema names."""
    stated = [part.get("type") for part in parts_of(spec, schema, BRANCHES)]
    return frozenset(kind for one in stated for kind in (as_list(one) or [one]) if isinstance(kind, str))


def parts_of(spec: Spec, schema: Json, keywords: tuple[str, ...]) -> list[JsonObject]:
    """The schema and all that it leads to through references and these keywords."""
    found: dict[int, JsonObject] = {}
    waiting = deque([schema])
    while waiting:
        part = waiting.popleft()
        if isinstance(part, dict) and id(part) not in found:
            found[id(part)] = part
            waiting.append(spec.target(part["$ref"]) if isinstance(part.get("$ref"), str) else None)
            for keyword in keywords:
                waiting += as_list(part.get(keyword)) or [part.get(keyword)]
    return list(found.values())
