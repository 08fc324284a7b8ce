"""Which fields of a multipart form are files."""

import re
from enum import IntEnum

from meshtui.inline.openapi.schemas import BRANCHES, flagged_names, is_file, kinds_of, parts_of
from meshtui.inline.openapi.spec import Spec
from meshtui.inline.responses import is_json, is_text, media_type
from meshtui.values import Json, JsonObject, as_list, as_object, as_text

UPLOAD = "The path of a file to upload."
OTHER_FIELDS = "*"
"""Among the names of a form's fields, it stands for those that the schema does not name."""

TEXT_KEY = "$text"
"""`{"$text": "..."}` sends text in a field that is only inferred to be a file."""

_PROSE = ("text/plain", "text/markdown", "text/html")
_SAYS_WHAT_IT_HOLDS = {
    *("type", "$ref", "enum", "const", "format", "properties", "additionalProperties", "required", "items"),
    *("contentEncoding", "pattern", "minLength", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
    *("multipleOf", "minItems", "maxItems", "prefixItems", "patternProperties", *BRANCHES),
}
_FILE_WORDS = re.compile(r"\b(file|upload|attachment|binary|blob|image|photo|picture|avatar|audio|video|pdf)s?\b")
_DATA_WORDS = re.compile(r"\b(text|string|json|number|integer|boolean|name|id|url)s?\b")
_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|[_\d]")
_WHOLE_LIST = {"type": "string", "description": "JSON text, for an API that takes the whole list in one part."}


class Holds(IntEnum):
    """What a field takes, in the order of how sure it is that this is a file."""

    DATA = 0
    FILE_OR_TEXT = 1
    """A string is a path if such a file may be read, and is otherwise text."""
    LIKELY_FILE = 2
    """A string is a path."""
    FILE = 3


_DESCRIPTIONS = {
    Holds.FILE_OR_TEXT: f"{UPLOAD} What names no file is sent as it is.",
    Holds.LIKELY_FILE: f'{UPLOAD} For text, give {{"{TEXT_KEY}": "..."}}.',
    Holds.FILE: UPLOAD,
}


class MultipartForm:
    def __init__(self, spec: Spec, schema: JsonObject, encodings: JsonObject) -> None:
        self._spec = spec
        self._schema = schema
        self._declared: dict[str, list[Json]] = {}
        for part in parts_of(spec, schema, BRANCHES):
            for name, declared in as_object(part.get("properties")).items():
                self._declared.setdefault(name, []).append(declared)
            if as_object(others := part.get("additionalProperties")):
                self._declared.setdefault(OTHER_FIELDS, []).append(others)
        self.encodings = {name: self._encoding(name, as_object(encodings.get(name))) for name in self._declared}
        """The spec's `encoding` of each field, with a `contentType` also where only its schema gives one."""
        self.files = {name: holds for name in self._declared if (holds := self._holds(name))}
        self.encodings = encodings | self.encodings

    def input_schema(self) -> JsonObject:
        """With paths in place of files. It is one flat object, since other bodies may share the spec's own parts."""
        if not (self.files or any(map(self._is_json_list, self._declared))):
            return self._schema
        whole = parts_of(self._spec, self._schema, ("allOf",))
        exempt = flagged_names(self._spec, self._schema, "readOnly")
        required = [name for part in whole for name in as_list(part.get("required")) if as_text(name) not in exempt]
        properties = {name: self._property(name) for name in self._declared}
        schema: JsonObject = {
            "type": "object",
            "properties": properties,
            "required": list(dict.fromkeys(map(str, required))),
        }
        if OTHER_FIELDS in properties:
            schema["additionalProperties"] = properties.pop(OTHER_FIELDS)
        elif any(part.get("additionalProperties") is False for part in whole):
            schema["additionalProperties"] = False
        return schema

    def _parts(self, name: str) -> list[JsonObject]:
        return parts_of(self._spec, {"anyOf": self._declared[name]}, (*BRANCHES, "items"))

    def _encoding(self, name: str, given: JsonObject) -> JsonObject:
        stated = (as_text(part.get("contentMediaType")) for part in self._parts(name) if "contentEncoding" not in part)
        # Frameworks say this of every upload, and the file's own name tells more.
        own = next((kind for kind in stated if kind and kind != "application/octet-stream"), None)
        return {"contentMediaType": own, "contentType": own} | given if own else given

    def _stated_type(self, name: str) -> str:
        return media_type(as_text(self.encodings[name].get("contentType")).partition(",")[0])

    def _is_json_list(self, name: str) -> bool:
        return is_json(self._stated_type(name)) and "array" in kinds_of(self._spec, {"anyOf": self._declared[name]})

    def _holds(self, name: str) -> Holds:
        return max(self._part_holds(name, part) for part in self._parts(name))

    def _part_holds(self, name: str, part: JsonObject) -> Holds:
        if is_file(part):
            return Holds.FILE
        if "contentEncoding" in part or part.get("format") in ("byte", "base64"):
            return Holds.DATA
        is_untyped, stated = _is_untyped(part), self._stated_type(name)
        if own := media_type(as_text(part.get("contentMediaType"))):
            if not is_text(own):
                return Holds.LIKELY_FILE
            return Holds.FILE_OR_TEXT if is_untyped or not (is_json(own) or own in _PROSE) else Holds.DATA
        if stated and not is_text(stated):
            return Holds.LIKELY_FILE if is_untyped or part.get("type") == "string" else Holds.DATA
        # Before 3.1, a schema with no type means any JSON value.
        if not is_untyped or is_json(stated) or not self._spec.has_raw_schemas:
            return Holds.DATA
        return Holds.FILE_OR_TEXT if stated else self._untyped_holds(name)

    def _untyped_holds(self, name: str) -> Holds:
        """By OpenAPI 3.1 it is a file, but frameworks write the same for a field that takes any value."""
        parts = self._parts(name)
        samples = [part[key] for part in parts for key in ("default", "example", "examples") if key in part]
        labels = [as_text(part.get(key)) for part in parts for key in ("title", "description")]
        words = _WORD_BREAK.sub(" ", " ".join([name, *labels])).lower()
        speaks_of_file = _FILE_WORDS.search(words) is not None
        is_described_as_data = any(labels) and _DATA_WORDS.search(words) is not None
        if is_described_as_data or any(sample not in (None, []) for sample in samples):
            return Holds.FILE_OR_TEXT if speaks_of_file else Holds.DATA
        is_bare = not any(labels) and not any(part.keys() - {"$ref", *BRANCHES} for part in parts)
        return Holds.LIKELY_FILE if is_bare or speaks_of_file else Holds.FILE_OR_TEXT

    def _property(self, name: str) -> Json:
        declared = self._declared[name]
        schema = declared[0] if len(declared) == 1 else {"anyOf": declared}
        if name not in self.files:
            return {"anyOf": [schema, _WHOLE_LIST]} if self._is_json_list(name) else schema
        kinds, holds = kinds_of(self._spec, schema), self.files[name]
        described = next((text for part in self._parts(name) if (text := as_text(part.get("description")))), "")
        path: JsonObject = {"description": f"{_DESCRIPTIONS[holds]} {described}".strip()}
        if holds is Holds.FILE:
            path["type"] = "string"
        elif not any(map(_is_untyped, self._parts(name))):
            path["anyOf"] = [{"type": "string"}, {"type": "object"}]
        paths = {"type": "array", "items": path}
        chosen = path if "array" not in kinds else {"anyOf": [path, paths]} if "string" in kinds else paths
        is_nullable = "null" in kinds or any(part.get("nullable") is True for part in self._parts(name))
        return {**chosen, "nullable": is_nullable}


def _is_untyped(schema: JsonObject) -> bool:
    return not schema.keys() & _SAYS_WHAT_IT_HOLDS
