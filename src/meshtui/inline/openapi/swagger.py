"""Swagger 2.0's way of describing a request, in OpenAPI 3's terms."""

from meshtui.inline.openapi.spec import Spec
from meshtui.values import JsonObject, as_list, as_object, as_text

_STYLES = {"ssv": "spaceDelimited", "pipes": "pipeDelimited", "tsv": "tabDelimited"}


def upgrade(spec: Spec, operation: JsonObject, parameters: list[JsonObject]) -> tuple[JsonObject, list[JsonObject]]:
    """The operation and its parameters, with those of the body moved to `requestBody`."""
    consumes = as_list(operation.get("consumes") or spec.root.get("consumes"))
    produces = as_list(operation.get("produces") or spec.root.get("produces"))
    upgraded = dict(operation)
    others, fields = [], {}
    for parameter in parameters:
        schema = {key: value for key, value in parameter.items() if key != "required"}
        if parameter.get("in") == "body":
            kinds = [kind for kind in consumes if "*" not in as_text(kind)] or ["application/json"]
            upgraded["requestBody"] = {**parameter, "content": _content(kinds, parameter)}
        elif parameter.get("in") == "formData":
            fields[as_text(parameter.get("name"))] = (schema, parameter.get("required") is True)
        else:
            collection = as_text(parameter.get("collectionFormat"))
            style = {"style": _STYLES[collection]} if collection in _STYLES else {}
            others.append({**parameter, **style, "schema": schema, "explode": collection == "multi"})
    if fields:
        required = [name for name, (_, is_required) in fields.items() if is_required]
        form = {
            "type": "object",
            "properties": {name: field[0] for name, field in fields.items()},
            "required": required,
        }
        has_file = any(schema.get("type") == "file" for schema, _ in fields.values())
        multipart = has_file or consumes == ["multipart/form-data"]
        kind = "multipart/form-data" if multipart else "application/x-www-form-urlencoded"
        upgraded["requestBody"] = {"required": bool(required), "content": {kind: {"schema": form}}}
    responses = {status: spec.follow(item) for status, item in as_object(operation.get("responses")).items()}
    upgraded["responses"] = {
        status: {**response, "content": _content(produces or ["application/json"], response)}
        for status, response in responses.items()
    }
    return upgraded, others


def base_url(spec: Spec) -> str:
    """Relative to the spec's own address, where it names no host."""
    host, path = as_text(spec.root.get("host")), as_text(spec.root.get("basePath")) or "/"
    schemes = as_list(spec.root.get("schemes"))
    return f"{'http' if schemes == ['http'] else 'https'}://{host}{path}" if host else path


def _content(kinds: list[str], holder: JsonObject) -> JsonObject:
    return {as_text(kind): {"schema": holder["schema"]} for kind in kinds} if "schema" in holder else {}
