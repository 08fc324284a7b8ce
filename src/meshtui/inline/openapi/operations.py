"""A spec's operations, each with the tool that stands for it."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from typing import Literal

import httpx2
from msgspec import Struct, field

from meshtui.inline.openapi import swagger
from meshtui.inline.openapi.bases import Bases
from meshtui.inline.openapi.schemas import Schemas, is_file, kinds_of
from meshtui.inline.openapi.spec import PLACEHOLDER, Spec, SpecError
from meshtui.inline.openapi.uploads import UPLOAD, Holds, MultipartForm
from meshtui.inline.responses import is_json, is_text, media_type
from meshtui.values import Json, JsonObject, as_list, as_object, as_text, digest

METHODS = ("get", "head", "post", "put", "patch", "delete", "options", "trace")

Encoding = Literal["json", "form", "multipart", "text", "file"]

_PLACES = ("path", "query", "header", "cookie")
_OWN_HEADERS = ("accept", "content-type", "content-length", "authorization", "host")
_PREFERRED: tuple[Encoding, ...] = ("json", "multipart", "form", "text", "file")
_SAVED_FILE = {
    "type": "object",
    "properties": {"path": {"type": "string"}, "size": {"type": "integer"}, "media_type": {"type": "string"}},
    "required": ["path", "size", "media_type"],
}


class Parameter(Struct, frozen=True):
    name: str
    place: str
    style: str
    explode: bool
    as_json: bool = False
    kinds: frozenset[str] = frozenset()
    allow_reserved: bool = False


class Body(Struct, frozen=True):
    media_type: str
    encoding: Encoding
    files: Mapping[str, Holds]
    fields: JsonObject
    """The spec's `encoding` of each field of a form."""
    has_styled_parts: bool = False
    """From OpenAPI 3.1 on, `style` and `explode` also apply to a multipart form."""


class Operation(Struct, dict=True):
    name: str
    method: str
    path: str
    description: str = ""
    base: httpx2.URL | None = None
    """Set where the spec gives the operation, or its path, servers of its own."""
    parameters: dict[str, Parameter] = field(default_factory=dict)
    """By the tool's own name for each."""
    body: Body | None = None
    accept: str = "*/*"
    response_headers: frozenset[str] = frozenset()
    input_schema: JsonObject = field(default_factory=lambda: {"type": "object"})
    output_schema: JsonObject | None = None
    problem: str | None = None
    """Why it cannot be called. It is listed all the same, so that it does not go missing without a word."""

    @property
    def is_read(self) -> bool:
        return self.method in ("GET", "HEAD")

    @cached_property
    def route(self) -> re.Pattern[str]:
        literals = PLACEHOLDER.split(self.path.rstrip("/"))[::2]
        return re.compile("[^/]+".join(map(re.escape, literals)) + "/*", re.IGNORECASE)

    @cached_property
    def specificity(self) -> int:
        return len(PLACEHOLDER.sub("", self.path))


def read_operations(
    spec: Spec, configured_headers: Collection[str], bases: Bases | None = None
) -> dict[str, Operation]:
    """By tool name. A header that the config sets is no parameter, so that a caller cannot replace it."""
    reader = _Reader(spec, {*_OWN_HEADERS, *(name.lower() for name in configured_headers)})
    found = list(_declared(spec))
    claims = Counter(operation.name for operation, _, _ in found)
    for operation, node, path_item in found:
        if claims[operation.name] > 1:
            # Each gets a suffix, so that a rule's meaning does not depend on the order of the spec.
            operation.name += f"_{digest([operation.method, operation.path])[:6]}"
        try:
            reader.describe(operation, node, as_list(path_item.get("parameters")))
            if bases and (servers := as_list(node.get("servers")) or as_list(path_item.get("servers"))):
                operation.base = bases.choose(servers)
        except (SpecError, RecursionError) as error:
            operation.problem = f"This operation cannot be called: {error}"
            operation.description = f"{operation.problem}\n\n{operation.description}"
    return {operation.name: operation for operation, _, _ in found}


def _declared(spec: Spec) -> Iterator[tuple[Operation, JsonObject, JsonObject]]:
    for path, item in as_object(spec.root.get("paths")).items():
        item = spec.follow(item) if path.startswith("/") else {}
        for method in METHODS:
            if isinstance(node := item.get(method), dict):
                name = as_text(node.get("operationId")) or f"{method} {path}"
                name = re.sub(r"[^\w.-]+", "_", name).strip("_")[:120] or method
                route = f"{method.upper()} {path}{' (deprecated)' if node.get('deprecated') is True else ''}"
                texts = [as_text(node.get("summary")).strip(), as_text(node.get("description")).strip(), route]
                description = "\n\n".join(dict.fromkeys(filter(None, texts)))
                yield Operation(name, method.upper(), path, description), node, item


class _Reader:
    def __init__(self, spec: Spec, own_headers: set[str]) -> None:
        self._spec = spec
        self._own_headers = own_headers
        self._inputs = Schemas(spec, for_requests=True)
        self._outputs = Schemas(spec, for_requests=False)

    def describe(self, operation: Operation, node: JsonObject, shared: list[Json]) -> None:
        implied = [{"name": name, "in": "path", "schema": {}} for name in PLACEHOLDER.findall(operation.path)]
        listed = map(self._spec.follow, [*implied, *shared, *as_list(node.get("parameters"))])
        declared = list({(as_text(item.get("name")), as_text(item.get("in"))): item for item in listed}.values())
        if self._spec.is_swagger:
            node, declared = swagger.upgrade(self._spec, node, declared)
        properties: JsonObject = {}
        required = []
        request_body = self._spec.follow(node.get("requestBody"))
        has_body = bool(as_object(request_body.get("content")))
        for item in declared:
            key, place = as_text(item.get("name")), item.get("in")
            if not key or place not in _PLACES or (place == "header" and key.lower() in self._own_headers):
                continue
            while key in properties or (key == "body" and has_body):
                key += f"_{place}"
            operation.parameters[key], properties[key] = self._parameter(item)
            if place == "path" or item.get("required") is True:
                required.append(key)
        if has_body:
            operation.body, properties["body"] = self._body(request_body)
            required += ["body"] if request_body.get("required") is True else []
        operation.input_schema = self._inputs.standalone(
            {"type": "object", "properties": properties, "required": required, "additionalProperties": False}
        )
        self._describe_result(operation, as_object(node.get("responses")))

    def _parameter(self, item: JsonObject) -> tuple[Parameter, JsonObject]:
        media, content = next(iter(as_object(item.get("content")).items()), ("", item))
        schema = as_object(as_object(content).get("schema"))
        style = as_text(item.get("style")) or ("form" if item["in"] in ("query", "cookie") else "simple")
        explode = item.get("explode", style == "form") is True
        kinds = kinds_of(self._spec, schema)
        reserved = item["in"] == "query" and item.get("allowReserved") is True
        parameter = Parameter(item["name"], item["in"], style, explode, is_json(media), kinds, reserved)
        return parameter, _described(schema, item)

    def _body(self, request_body: JsonObject) -> tuple[Body, JsonObject]:
        choices = {kind: as_object(item) for kind, item in request_body["content"].items()}
        kind = min(choices, key=lambda kind: _PREFERRED.index(_encoding(kind, choices[kind])))
        encoding, schema = _encoding(kind, choices[kind]), as_object(choices[kind].get("schema"))
        files, fields = dict[str, Holds](), as_object(choices[kind].get("encoding"))
        if encoding == "multipart":
            form = MultipartForm(self._spec, schema, fields)
            schema, files, fields = form.input_schema(), form.files, form.encodings
        elif encoding in ("text", "file"):
            schema = {"type": "string"}
        schema = _described(schema, request_body)
        if encoding == "file":
            schema["description"] = f"{UPLOAD} {schema.get('description', '')}".strip()
        sent_as = "application/json" if encoding == "json" and "*" in kind else kind
        return Body(sent_as, encoding, files, fields, self._spec.has_raw_schemas), schema

    def _describe_result(self, operation: Operation, responses: JsonObject) -> None:
        successes = [item for status, item in responses.items() if status.startswith("2")]
        bodies: list[Json] = []
        for item in successes or [responses.get("default")]:
            try:
                response = self._spec.follow(item)
            except SpecError:
                response = {}
            operation.response_headers |= {name.lower() for name in as_object(response.get("headers"))}
            content = {media_type(kind): as_object(value) for kind, value in as_object(response.get("content")).items()}
            kind = next(filter(is_json, content), next(iter(content), None))
            if kind is None or operation.method == "HEAD":
                bodies.append({"type": "null"} if operation.method == "HEAD" or item is responses.get("204") else {})
            elif is_json(kind) or kind == "*/*":
                schema = as_object(content[kind].get("schema"))
                bodies.append({} if is_file(schema) else schema)
                operation.accept = f"{kind if is_json(kind) else 'application/json'}, */*;q=0.5"
            else:
                bodies.append({"type": "string"} if is_text(kind) else _SAVED_FILE)
        texts = {"type": "object", "additionalProperties": {"type": "string"}}
        body = {} if {} in bodies else bodies[0] if len(bodies) == 1 else {"anyOf": bodies}
        properties = {"status": {"type": "integer"}, "body": body, "headers": texts, "links": texts}
        operation.output_schema = self._outputs.standalone(
            {"type": "object", "properties": properties | {"next": {"type": "object"}}, "required": ["status", "body"]}
        )


def _described(schema: JsonObject, holder: JsonObject) -> JsonObject:
    return {**schema, "description": holder["description"]} if as_text(holder.get("description")) else schema


def _encoding(kind: str, content: JsonObject) -> Encoding:
    media, schema = media_type(kind), as_object(content.get("schema"))
    if media == "multipart/form-data":
        return "multipart"
    if media == "application/x-www-form-urlencoded":
        return "form"
    if is_file(schema) or (media == "*/*" and not is_text(as_text(schema.get("contentMediaType")) or "text/plain")):
        return "file"
    if is_json(media) or media == "*/*":
        return "json"
    return "text" if is_text(media) else "file"
