"""Which fields of a multipart form are files."""

from meshtui.inline.openapi.schemas import BRANCHES, flagged_names, is_file, kinds_of, parts_of
from meshtui.inline.openapi.spec import Spec
from meshtui.inline.responses import is_json, is_text, media_type
from meshtui.values import Json, JsonObject, as_list, as_object, as_text

UPLOAD = "The path of a file to upload."
OTHER_FIELDS = "*"
"""Among the names of a form's fields, it stands for those that the schema does not name."""

_PROSE = ("text/plain", "text/markdown", "text/html")
_SAYS_WHAT_IT_HOLDS = {"type", "$ref", "enum", "const", "format", "properties", "items", "contentEncoding", *BRANCHES}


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
        self.files = frozenset(filter(self._holds_files, self._declared))
        self.encodings = encodings | self.encodings

    def input_schema(self) -> JsonObject:
        """With paths in place of files. It is one flat object, since other bodies may share the spec's own parts."""
        if not self.files:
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

    def _holds_files(self, name: str) -> bool:
        stated = media_type(as_text(self.encodings[name].get("contentType")).partition(",")[0])
        return any(self._is_file(part, stated) for part in self._parts(name))

    def _is_file(self, part: JsonObject, stated: str) -> bool:
        if is_file(part):
            return True
        if "contentEncoding" in part or part.get("format") in ("byte", "base64"):
            return False
        is_untyped = not part.keys() & {*_SAYS_WHAT_IT_HOLDS, "additionalProperties"}
        if own := media_type(as_text(part.get("contentMediaType"))):
            return is_untyped or not (is_json(own) or own in _PROSE)
        if stated and not is_text(stated):
            return is_untyped or part.get("type") == "string"
        # Before 3.1, a schema with no type means any JSON value.
        return is_untyped and not is_json(stated) and self._spec.has_raw_schemas

    def _property(self, name: str) -> Json:
        declared = self._declared[name]
        schema = declared[0] if len(declared) == 1 else {"anyOf": declared}
        if name not in self.files:
            return schema
        kinds = kinds_of(self._spec, schema)
        described = next((text for part in self._parts(name) if (text := as_text(part.get("description")))), "")
        path = {"type": "string", "description": f"{UPLOAD} {described}".strip()}
        paths = {"type": "array", "items": path}
        chosen = path if "array" not in kinds else {"anyOf": [path, paths]} if "string" in kinds else paths
        is_nullable = "null" in kinds or any(part.get("nullable") is True for part in self._parts(name))
        return {**chosen, "nullable": is_nullable}
