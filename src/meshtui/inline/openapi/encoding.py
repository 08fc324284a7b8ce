"""From a tool's arguments to an HTTP request."""

import hashlib
import mimetypes
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, unquote

import uritemplate

from meshtui.errors import ToolError
from meshtui.inline.folders import Folders
from meshtui.inline.openapi.operations import PLACEHOLDER, Body, Operation, Parameter
from meshtui.values import Json, JsonObject, as_object, as_text, compact

MAX_UPLOAD_BYTES = 256 * 1024 * 1024

_OPERATORS = {"form": "?", "label": ".", "matrix": ";"}
_DELIMITERS = {"spaceDelimited": "%20", "pipeDelimited": "%7C", "tabDelimited": "%09"}


@dataclass
class Encoded:
    path: str
    query: str
    headers: dict[str, str]
    payload: dict[str, Any] = field(default_factory=dict)
    """The HTTP client's keywords for the body."""
    uploads: dict[str, str] = field(default_factory=dict)
    """The SHA-256 of each file in the body, by the path that named it."""


def encode(operation: Operation, arguments: JsonObject, folders: Folders) -> Encoded:
    """Reads any files to upload. Raises ToolError for a value that cannot be sent as the spec asks."""
    places: dict[str, dict[str, str]] = {"path": {}, "query": {}, "header": {}, "cookie": {}}
    for key, parameter in operation.parameters.items():
        if arguments.get(key) is not None:
            places[parameter.place][parameter.name] = _styled(parameter, arguments[key])
    headers = {name: _header(name, unquote(text)) for name, text in places["header"].items()}
    if places["cookie"]:
        headers["Cookie"] = "; ".join(places["cookie"].values()).replace("&", "; ")
    # Some specs tell two operations on one path apart by a fragment.
    template, _, fixed_query = operation.path.partition("#")[0].partition("?")
    path = PLACEHOLDER.sub(lambda match: _segment(match[1], places["path"].get(match[1], "")), template)
    query = "&".join(filter(None, [fixed_query, *places["query"].values()]))
    encoded = Encoded(path, query, {"Accept": operation.accept, **headers})
    if operation.body and "body" in arguments:
        _add_body(encoded, operation.body, arguments["body"], folders)
    return encoded


def _styled(parameter: Parameter, value: Json) -> str:
    """OpenAPI's styles are those of RFC 6570, and three more."""
    name, style = quote(parameter.name, safe=""), parameter.style
    if parameter.as_json:
        value = compact(value)
    if style == "deepObject" and isinstance(value, dict | list):
        return "&".join(_bracketed(name, value))
    if style in _DELIMITERS and not parameter.explode:
        return f"{name}={_expand('{v}', value).replace(',', _DELIMITERS[style])}"
    operator = "?" if parameter.place in ("query", "cookie") else _OPERATORS.get(style, "")
    if isinstance(value, dict) and parameter.explode:
        return _expand(f"{{{operator}v*}}", value).removeprefix("?")
    # A parameter's name may hold characters that a template's may not, so it is put in afterwards.
    text = _expand(f"{{{operator}v{'*' if parameter.explode else ''}}}", value)
    if operator in ("?", ";"):
        text = re.sub(r"(?<=[?&;])v", lambda match: name, text)
    return text.removeprefix("?")


def _expand(template: str, value: Json) -> str:
    if isinstance(value, dict):
        return uritemplate.expand(template, v={key: _text(item) for key, item in value.items() if item is not None})
    return uritemplate.expand(template, v=list(map(_text, value)) if isinstance(value, list) else _text(value))


def _bracketed(name: str, value: Json) -> Iterator[str]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _bracketed(f"{name}%5B{quote(str(key), safe='')}%5D", item)
    elif value is not None:
        yield f"{name}={quote(_text(value), safe='')}"


def _text(value: Json) -> str:
    return value if isinstance(value, str) else compact(value)


def _segment(name: str, text: str) -> str:
    # Many servers decode a path before they tidy it, so an escaped "/../" would still lead to another route.
    if not text or any(part in (".", "..") for part in re.split(r"[/\\]", unquote(text))):
        raise ToolError(f"{name} is part of the URL's path, so it cannot be empty, or hold . or .. as a step.")
    return text


def _header(name: str, text: str) -> str:
    if not (text.isascii() and text.isprintable()):
        raise ToolError(f"{name} is sent as a header, so it can hold only printable ASCII.")
    return text.strip()


def _add_body(encoded: Encoded, body: Body, value: Json, folders: Folders) -> None:
    content_type = body.media_type
    match body.encoding:
        case "json":
            content = compact(value).encode()
        case "text":
            content = _text(value).encode()
        case "file":
            _, content, guessed = _upload(encoded, value, folders)
            content_type = guessed if "*" in content_type else content_type
        case "form":
            pairs = (_styled(_field(body, name, item), item) for name, item in _fields(value))
            content = "&".join(filter(None, pairs)).encode()
        case "multipart":
            encoded.payload = {"files": list(_parts(encoded, body, value, folders))}
            return
    encoded.headers["Content-Type"] = content_type
    encoded.payload = {"content": content}


def _fields(value: Json) -> list[tuple[str, Json]]:
    if not isinstance(value, dict | None):
        raise ToolError("body is sent as a form, so it must be an object.")
    return [(name, item) for name, item in as_object(value).items() if item is not None]


def _field(body: Body, name: str, value: Json) -> Parameter:
    declared = as_object(body.fields.get(name))
    style = as_text(declared.get("style")) or "form"
    as_json = isinstance(value, dict) and not declared.keys() & {"style", "explode"}
    return Parameter(name, "query", style, declared.get("explode", style == "form") is True, as_json)


def _parts(
    encoded: Encoded, body: Body, value: Json, folders: Folders
) -> Iterator[tuple[str, tuple[str | None, bytes, str | None]]]:
    for name, given in _fields(value):
        for item in given if isinstance(given, list) else [given]:
            if name in body.files:
                yield name, _upload(encoded, item, folders)
            else:
                yield name, (None, _text(item).encode(), "application/json" if isinstance(item, dict) else None)


def _upload(encoded: Encoded, text: Json, folders: Folders) -> tuple[str, bytes, str]:
    path = folders.readable(_text(text))
    if not path.is_file():
        raise ToolError(f"{text} is not a file, so it cannot be uploaded.")
    if path.stat().st_size > MAX_UPLOAD_BYTES:
        raise ToolError(f"{text} is larger than the limit of {MAX_UPLOAD_BYTES // 2**20} MiB.")
    data = path.read_bytes()
    encoded.uploads[_text(text)] = hashlib.sha256(data).hexdigest()
    return path.name, data, mimetypes.guess_type(path.name)[0] or "application/octet-stream"
