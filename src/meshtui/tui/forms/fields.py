"""What a form holds: a tree of typed text, and the value that it stands for. It grows only where it is opened."""

from collections.abc import Container, Iterator
from contextlib import suppress
from typing import Literal, get_args

from meshtui.catalog.arguments import parse_json, parse_text
from meshtui.catalog.schema import Property, Schema, choices, kind_of
from meshtui.errors import ArgumentError
from meshtui.values import Json, JsonObject, as_list, as_object, as_text, compact

Mode = Literal["typed", "empty", "null", "json"]
Shape = Literal["text", "object", "list"]

UNSET = object()
MAX_ITEMS = 50
MAX_DEPTH = 12
"""A longer list, or a deeper value, is held as one field of JSON."""
_OPENED_DEPTH = 3
_EMPTY = {"string": '""', "array": "[]", "object": "{}"}


class FieldError(ArgumentError):
    def __init__(self, field: "Field", cause: ArgumentError) -> None:
        super().__init__(f"{field.path}: {cause}")
        self.field = field


class Field:
    """A field with no text and no filled children is unset, which differs from both `empty` and `null`."""

    def __init__(self, schema: Schema, item: Property, parent: "Field | None" = None) -> None:
        self.schema = schema
        self.item = item
        self.parent = parent
        self.depth: int = parent.depth + 1 if parent else 0
        self.alternatives = schema.alternatives(item.schema)
        self.kinds = list(dict.fromkeys(kind_of(flat) for flat in self.alternatives))
        self._solid = [flat for flat in self.alternatives if kind_of(flat) != "null"]
        self.shape = self._shape()
        self.mode: Mode = "typed"
        self.text = ""
        self.children: list[Field] = []
        self.is_open = False
        self.clear()

    @classmethod
    def root(cls, schema: Schema) -> "Field":
        return cls(schema, Property("", schema.root, required=True))

    @property
    def is_item(self) -> bool:
        return self.parent is not None and self.parent.shape == "list"

    @property
    def is_group(self) -> bool:
        return self.shape != "text" and self.mode != "json"

    @property
    def path(self) -> str:
        if self.parent is None:
            return ""
        if self.is_item:
            return f"{self.parent.path}[{self.parent.children.index(self)}]"
        return f"{self.parent.path}.{self.item.key}" if self.parent.parent else self.item.key

    @property
    def options(self) -> list[str]:
        """The texts that the schema lists."""
        values = [value for flat in self._solid for value in choices(flat) if value is not None]
        if not values and "boolean" in self.kinds:
            values = [True, False]
        return [_spell(value) for value in values]

    @property
    def empty_text(self) -> str:
        return next((_EMPTY[kind] for kind in self.kinds if kind in _EMPTY), '""')

    @property
    def modes(self) -> list[Mode]:
        """The ways of filling this field that make sense for its schema."""
        is_any = None in self.kinds
        allowed = {
            "typed": True,
            "empty": is_any or any(map(_may_be_empty, self._solid)),
            "null": is_any or "null" in self.kinds or any(None in choices(flat) for flat in self.alternatives),
            "json": is_any or ("string" in self.kinds and len(set(self.kinds) - {"null"}) > 1),
        }
        return [mode for mode in get_args(Mode) if allowed[mode] or mode == self.mode]

    def rows(self, only: Container[str] | None = None) -> Iterator["Field"]:
        """The fields to show beneath this one: all, or those under some of its keys."""
        for child in self.children if self.mode == "typed" and self.is_open else ():
            if only is None or child.item.key in only:
                yield child
                yield from child.rows()

    def open(self) -> None:
        if self.shape == "object" and not self.children:
            self.children = [Field(self.schema, item, self) for item in self._properties()]
        self.is_open = True

    def add_item(self) -> "Field":
        flat = self._solid[0]
        child = Field(self.schema, Property("", flat.get("items", True), required=False), self)
        child.open()
        self.children.append(child)
        self.mode, self.is_open = "typed", True
        return child

    def clear(self) -> None:
        self.mode, self.text, self.children, self.is_open = "typed", "", [], self.shape == "list"
        if self.item.required and self.depth <= _OPENED_DEPTH:
            self.open()

    def value(self, *, strict: bool = True) -> Json:
        """The value, or UNSET. Unless `strict`, text that does not fit stays text. Raises FieldError."""
        if self.mode in ("empty", "null"):
            return None if self.mode == "null" else parse_json(self.empty_text)
        if self.is_group:
            pairs = [(child.item.key, child.value(strict=strict)) for child in self.children]
            filled = [pair for pair in pairs if pair[1] is not UNSET]
            if not filled and self.parent:
                return UNSET
            return self._completed(dict(filled)) if self.shape == "object" else [value for _, value in filled]
        if not self.text:
            return UNSET
        try:
            return parse_json(self.text) if self.mode == "json" else self._parse(self.text)
        except ArgumentError as error:
            if strict:
                raise FieldError(self, error) from error
            return self.text

    def load(self, value: Json) -> None:
        """Hold exactly this value, whether or not it fits."""
        self.clear()
        if value is None:
            self.mode = "null"
        elif self.parent and value in ("", [], {}) and compact(value) == self.empty_text:
            self.mode = "empty"
        elif self.shape == "object" and isinstance(value, dict) and self.depth < MAX_DEPTH:
            self.open()
            for key, item in value.items():
                self.child(key).load(item)
        elif self.shape == "list" and 0 < len(as_list(value)) <= MAX_ITEMS and self.depth < MAX_DEPTH:
            for item in value:
                self.add_item().load(item)
        else:
            self.mode, self.text = "json", compact(value)
            with suppress(ArgumentError):
                if self.shape == "text" and _spell(value) and compact(self._parse(_spell(value))) == self.text:
                    self.mode, self.text = "typed", _spell(value)

    def dump(self) -> JsonObject:
        """Give what was typed, to be stored as a draft. The result is empty if nothing was typed."""
        children = [[child.item.key, state] for child in self.children if (state := child.dump())]
        state = {"mode": self.mode != "typed" and self.mode, "text": self.text, "children": children}
        return {key: part for key, part in state.items() if part}

    def restore(self, state: JsonObject) -> None:
        """Take a `dump`, which may be of an older schema."""
        self.clear()
        self.text = as_text(state.get("text"))
        self.mode = state["mode"] if state.get("mode") in get_args(Mode) else "typed"
        if self.text and self.shape != "text":
            self.mode = "json"
        for key, part in state.get("children", ()) if self.shape != "text" else ():
            self.open()
            (self.add_item() if self.shape == "list" else self.child(key)).restore(as_object(part))

    def _completed(self, filled: JsonObject) -> JsonObject:
        """A required object whose own keys are all optional is sent as an empty one."""
        due = (child for child in self.children if child.item.required and child.shape == "object")
        return filled | {child.item.key: {} for child in due if child.item.key not in filled}

    def child(self, key: str) -> "Field":
        """The field for a key, which is added if the schema does not declare it."""
        child = next((child for child in self.children if child.item.key == key), None)
        if child is None:
            self.children.append(child := Field(self.schema, Property(key, True, required=False), self))
        return child

    def _parse(self, text: str) -> Json:
        return parse_text(self.schema, self.item.schema, text)

    def _properties(self) -> list[Property]:
        node = self.item.schema if self.parent is None else self._solid[0]
        if self.parent and len(self._solid) > 1:
            node = {"anyOf": self._solid}
        return sorted(self.schema.properties(node), key=lambda item: not item.required)

    def _shape(self) -> Shape:
        kinds = set(self.kinds) - {"null"}
        if self.parent is None or (kinds == {"object"} and self._properties()):
            return "object"
        if kinds == {"array"} and len(self._solid) == 1:
            is_tuple = "prefixItems" in self._solid[0] or isinstance(self._solid[0].get("items"), list)
            return "text" if is_tuple else "list"
        return "text"


def _may_be_empty(flat: JsonObject) -> bool:
    return kind_of(flat) in _EMPTY and not any((choices(flat), flat.get("minLength"), flat.get("minItems")))


def _spell(value: Json) -> str:
    return value if isinstance(value, str) else compact(value)
