"""From a tool's arguments to an HTTP request."""

import hashlib
import json
import mimetypes
import re
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import parse_qsl, quote, unquote

import uritemplate
from msgspec import Struct, field

from meshtui.errors import ToolError
from meshtui.inline.folders import Folders
from meshtui.inline.openapi.operations import Body, Operation, Parameter
from meshtui.inline.openapi.spec import PLACEHOLDER
from meshtui.inline.openapi.uploads import OTHER_FIELDS, TEXT_KEY, Holds
from meshtui.inline.responses import is_json, media_type
from meshtui.values import Json, JsonObject, as_object, as_text, compact

MAX_UPLOAD_BYTES = 256 * 1024 * 1024

_OPERATORS = {"form": "?", "label": ".", "matrix": ";"}
_DELIMITERS = {"spaceDelimited": "%20", "pipeDelimited": "%7C", "tabDelimited": "%09"}
_STYLE_KEYS = {"style", "explode", "allowReserved"}
_MAY_HOLD_JSON = ("text/plain", "application/octet-stream", "text/*", "application/*", "*/*")
_RESERVED = re.compile("|".join(["%25(?=[0-9A-Fa-f]{2})", *(quote(sign, safe="") for sign in ":/?@!$'()*,;")]))
"""What `allowReserved` leaves as it is. `&`, `=`, `+`, `#` and brackets stay escaped, as a query needs."""

_Part = tuple[str | None, bytes, str | None]
"""A file name, the content and its type."""


class Encoded(Struct):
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
    text = _escaped(parameter, value)
    return _RESERVED.sub(lambda match: unquote(match[0]), text) if parameter.allow_reserved else text


def _escaped(parameter: Parameter, value: Json) -> str:
    """OpenAPI's styles are those of RFC 6570, and three more."""
    name, style = quote(parameter.name, safe=""), parameter.style
    if parameter.as_json:
        value = compact(value)
    if style == "deepObject" and isinstance(value, dict | list):
        return "&".join(_bracketed(name, value))
    if isinstance(value, dict) and parameter.explode and parameter.place in ("query", "cookie"):
        pairs = [
            (key, item) for key, given in value.items() for item in (given if isinstance(given, list) else [given])
        ]
        _check_flat(parameter, (item for _, item in pairs))
        return "&".join(
            f"{quote(key, safe='')}={quote(_text(item), safe='')}" for key, item in pairs if item is not None
        )
    if isinstance(value, dict):
        _check_flat(parameter, value.values())
    if style in _DELIMITERS and not parameter.explode:
        return f"{name}={_expand('{v}', value).replace(',', _DELIMITERS[style])}"
    operator = "?" if parameter.place in ("query", "cookie") else _OPERATORS.get(style, "")
    if isinstance(value, dict) and parameter.explode:
        return _expand(f"{{{operator}v*}}", value)
    # A parameter's name may hold characters that a template's may not, so it is put in afterwards.
    text = _expand(f"{{{operator}v{'*' if parameter.explode else ''}}}", value)
    if operator in ("?", ";"):
        text = re.sub(r"(?<=[?&;])v", lambda match: name, text)
    return text.removeprefix("?")


def _check_flat(parameter: Parameter, values: Iterable[Json]) -> None:
    if any(isinstance(value, dict | list) for value in values):
        raise ToolError(
            f"{parameter.name} holds a nested value, for which OpenAPI's style {parameter.style} has no form. "
            "If the API takes JSON there, give that value as a string."
        )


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
    is_styled = declared.keys() & {"style", "explode"}
    as_json = not is_styled and _goes_as_json(name, value, _content_types(declared)) and not _is_json_text(value)
    explode = declared.get("explode", style == "form") is True
    return Parameter(name, "query", style, explode, as_json, allow_reserved=declared.get("allowReserved") is True)


def _content_types(declared: JsonObject) -> list[str]:
    return [kind.strip() for kind in as_text(declared.get("contentType")).split(",") if kind.strip()]


def _goes_as_json(name: str, value: Json, stated: list[str]) -> bool:
    if any(is_json(media_type(kind)) for kind in stated):
        return True
    if stated and isinstance(value, dict) and not any(media_type(kind) in _MAY_HOLD_JSON for kind in stated):
        raise ToolError(f"{name} is sent as {stated[0]}, and meshtui can write an object only as JSON.")
    return isinstance(value, dict)


def _is_json_text(value: Json) -> bool:
    """Such a string is the field's JSON, written out by the caller, and is not quoted again."""
    if not isinstance(value, str):
        return False
    try:
        json.dumps(json.loads(value), allow_nan=False)
    except (ValueError, RecursionError):
        return False
    return True


def _parts(encoded: Encoded, body: Body, value: Json, folders: Folders) -> Iterator[tuple[str, _Part]]:
    for name, given in _fields(value):
        key = name if name in body.fields else OTHER_FIELDS
        declared, items = as_object(body.fields.get(key)), given if isinstance(given, list) else [given]
        if key in body.files:
            yield from ((name, _file_part(encoded, name, item, body.files[key], declared, folders)) for item in items)
        elif body.has_styled_parts and declared.keys() & _STYLE_KEYS:
            pairs = parse_qsl(_escaped(_field(body, name, given), given), keep_blank_values=True)
            yield from ((field_name, (None, text.encode(), None)) for field_name, text in pairs)
        else:
            yield from ((name, _value_part(name, item, declared)) for item in items)


def _file_part(encoded: Encoded, name: str, value: Json, holds: Holds, declared: JsonObject, folders: Folders) -> _Part:
    if isinstance(value, dict) and value.keys() == {TEXT_KEY}:
        return _value_part(name, value[TEXT_KEY], declared)
    if not isinstance(value, str) or (holds is Holds.FILE_OR_TEXT and not _names_file(value, folders)):
        return _value_part(name, value, declared)
    try:
        file_name, data, guessed = _upload(encoded, value, folders)
    except (ToolError, OSError) as error:
        if holds is Holds.FILE:
            raise
        raise ToolError(
            f"By the spec, {name} was taken for a file, and its value for a path: {str(error).removesuffix('.')}.\n"
            f'  To send text in it, give {{"{TEXT_KEY}": "..."}} in place of the string.'
        ) from error
    return file_name, data, _file_type(guessed, _content_types(declared))


def _names_file(text: str, folders: Folders) -> bool:
    try:
        return folders.readable(text).is_file()
    except (ToolError, OSError):
        return False


def _value_part(name: str, value: Json, declared: JsonObject) -> _Part:
    stated = _content_types(declared)
    if not _goes_as_json(name, value, stated):
        return None, _text(value).encode(), next((kind for kind in stated if "*" not in kind), None)
    # A string whose schema gives its media type holds that JSON already.
    text = _text(value) if "contentMediaType" in declared or _is_json_text(value) else compact(value)
    return None, text.encode(), next((kind for kind in stated if is_json(media_type(kind))), "application/json")


def _file_type(guessed: str, stated: list[str]) -> str:
    """Where the spec allows several types, the file's name chooses, and the API judges one that fits none."""
    is_fixed = len(stated) == 1 and "*" not in stated[0]
    return stated[0] if is_fixed else guessed


def _upload(encoded: Encoded, text: Json, folders: Folders) -> tuple[str, bytes, str]:
    path = folders.readable(_text(text))
    if not path.is_file():
        raise ToolError(f"{text} is not a file, so it cannot be uploaded.")
    if path.stat().st_size > MAX_UPLOAD_BYTES:
        raise ToolError(f"{text} is larger than the limit of {MAX_UPLOAD_BYTES // 2**20} MiB.")
    data = path.read_bytes()
    encoded.uploads[_text(text)] = hashlib.sha256(data).hexdigest()
    return path.name, data, mimetypes.guess_type(path.name)[0] or "application/octet-stream"
