"""Python type expressions, and the TypedDicts that they need, from JSON Schema."""

import builtins
import json
from collections.abc import Collection

from msgspec import Struct, field

from meshtui.catalog.names import is_plain_identifier, pascal_case
from meshtui.catalog.schema import MAX_DEPTH, NEVER, Property, Schema, choices, kind_of, split_union
from meshtui.text import one_line
from meshtui.values import Json, JsonObject, as_list, as_object, as_text

TYPING_NAMES = ("Any", "Literal", "NotRequired", "TypeAlias", "TypedDict")
MAX_NODES = 20_000
"""For one schema. Past it, the rest becomes `Any`."""

_SCALARS = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None"}
_BUILTIN_TYPES = frozenset(("str", "int", "float", "bool", "list", "dict"))
_UNAVAILABLE = frozenset((*TYPING_NAMES, *dir(builtins)))


class _Reading(Struct):
    """The state of reading one schema document."""

    schema: Schema
    named: dict[int, str] = field(default_factory=dict)
    """The expression for each referenced part, by its identity."""
    unfinished: dict[int, bool] = field(default_factory=dict)
    """Referenced parts that are being read, and whether they have turned out to refer to themselves."""
    nodes: int = 0


class TypeHints:
    """Collects the definitions for one stub file. Types of the same name and shape are written once."""

    def __init__(self, shadowed: Collection[str] = ()) -> None:
        """`shadowed` are the names of the file's functions, which may hide builtins such as `list`."""
        self.definitions: dict[str, str] = {}
        self._shadowed = shadowed
        self._bodies: dict[tuple[str, str], str] = {}
        self._reading = _Reading(Schema({}))

    def annotate(self, schema: Schema, node: Json, name: str) -> str:
        """The annotation for `node`. `name` is the name that its TypedDict gets, if it needs one."""
        if self._reading.schema is not schema:
            self._reading = _Reading(schema)
        return " | ".join(self._members(node, name, 0))

    def builtin(self, name: str) -> str:
        return f"_builtins.{name}" if name in self._shadowed else name

    def _members(self, node: Json, name: str, depth: int) -> list[str]:
        reading = self._reading
        reading.nodes += 1
        if depth > MAX_DEPTH or reading.nodes > MAX_NODES:
            return ["Any"]
        reference = _bare_reference(node)
        if reference is not None:
            return self._referenced(reference, name, depth)
        flat = reading.schema.flatten(node)
        if branches := split_union(flat):
            members = [
                item for branch in branches if branch is not False for item in self._members(branch, name, depth + 1)
            ]
            return _join_literals(members)
        return self._single(flat, name, depth)

    def _referenced(self, reference: str, name: str, depth: int) -> list[str]:
        reading = self._reading
        target = reading.schema.target(reference)
        if not isinstance(target, dict):
            return ["Any"]
        key = id(target)
        if key in reading.unfinished:
            reading.unfinished[key] = True
        elif key not in reading.named:
            wanted = pascal_case(reference.rpartition("/")[2]) or name
            own = reading.named[key] = self._reserve(wanted)
            reading.unfinished[key] = False
            flat = reading.schema.flatten(target)
            is_record = not split_union(flat) and kind_of(flat) == "object" and reading.schema.properties(flat)
            members = [] if is_record else self._members(target, own, depth + 1)
            # A union that names itself directly adds nothing to it, and no checker accepts one.
            others = " | ".join(member for member in members if member != own) or "Any"
            body = self._record(flat, own, depth) if is_record else others
            recursive = reading.unfinished.pop(key)
            del self.definitions[own]
            if is_record:
                reading.named[key] = self._define(wanted, body, own if recursive else None)
            elif recursive or len(body) > 200:
                self.definitions[own] = f"{own}: TypeAlias = {quote(body)}"
            else:
                reading.named[key] = body
        return [reading.named[key]]

    def _single(self, flat: JsonObject, name: str, depth: int) -> list[str]:
        values = choices(flat)
        if values and all(isinstance(value, str | int | None) for value in values):
            literals = ", ".join(dict.fromkeys(quote(value) for value in values if value is not None))
            return [f"Literal[{literals}]"] * bool(literals) + ["None"] * (None in values)
        kind = kind_of(flat)
        if kind in _SCALARS:
            return [self.builtin(_SCALARS[kind])]
        if kind == "array":
            return [f"{self.builtin('list')}[{self._items(flat, name, depth)}]"]
        if kind != "object" or flat == NEVER:
            return ["Any"]
        if self._reading.schema.properties(flat):
            name = (
                pascal_case(as_text(flat.get("title"))[:60])
                if depth == 0 and name.endswith("Result") and flat.get("title")
                else name
            )
            return [self._define(name, self._record(flat, name, depth), None)]
        patterns = list(as_object(flat.get("patternProperties")).values())
        value = {"anyOf": patterns} if patterns else flat.get("additionalProperties", True)
        members = self._members(value, f"{name}Value", depth + 1)
        return [f"{self.builtin('dict')}[{self.builtin('str')}, {' | '.join(members)}]"]

    def _items(self, flat: JsonObject, name: str, depth: int) -> str:
        items = flat.get("items", True)
        positions = as_list(flat.get("prefixItems")) or as_list(items)
        if positions:
            items = {"anyOf": positions + ([items] if isinstance(items, dict) else [])}
        return " | ".join(self._members(items, f"{name}Item", depth + 1))

    def _record(self, flat: JsonObject, name: str, depth: int) -> str:
        """A TypedDict, with NUL in place of its name."""
        schema = self._reading.schema
        fields: list[tuple[str, str, str]] = []
        for item in schema.properties(flat):
            annotation = " | ".join(self._members(item.schema, name + pascal_case(item.key)[:30], depth + 1))
            remark = one_line(describe(schema, item), 400)
            fields.append(
                (item.key, annotation if item.required else f"NotRequired[{annotation}]", remark and f"  # {remark}")
            )
        # In a class body, a field named like a type would hide that type from the fields beside it.
        if all(is_plain_identifier(key) and key[0].islower() and key not in _BUILTIN_TYPES for key, _, _ in fields):
            return "class \0(TypedDict):\n" + "\n".join(f"    {key}: {type_}{remark}" for key, type_, remark in fields)
        lines = "".join(f"    {quote(key)}: {type_},{remark}\n" for key, type_, remark in fields)
        return f'\0 = TypedDict("\0", {{\n{lines}}})'

    def _reserve(self, wanted: str) -> str:
        stem = wanted[:80] if wanted[:1].isupper() and is_plain_identifier(wanted[:80]) else f"Type{wanted[:80]}"
        name, number = stem, 1
        while name in self.definitions or name in _UNAVAILABLE or name in self._shadowed:
            number += 1
            name = f"{stem}{number}"
        self.definitions[name] = ""
        return name

    def _define(self, wanted: str, body: str, name: str | None) -> str:
        """Write a TypedDict. `name` is given where other types already refer to it."""
        if name is None and (wanted, body) in self._bodies:
            return self._bodies[wanted, body]
        name = self._bodies[wanted, body] = name or self._reserve(wanted)
        self.definitions[name] = body.replace("\0", name)
        return name


def describe(schema: Schema, item: Property) -> str:
    """A property's description, with the constraints that its type does not show."""
    flat = schema.flatten(item.schema)
    hints = [
        f"{keyword} {one_line(quote(flat[keyword]), 80)}"
        for keyword in ("default", "minimum", "maximum", "format", "pattern")
        if flat.get(keyword) is not None and flat[keyword] not in (2**53 - 1, 1 - 2**53)
    ]
    text = as_text(flat.get("description")).strip()
    return f"{text} ({', '.join(hints)})".strip() if hints else text


def quote(value: Json) -> str:
    """A JSON value as a Python literal, in double quotes where it is plain text."""
    if isinstance(value, str) and value.isprintable():
        return json.dumps(value, ensure_ascii=False)
    return repr(value)


def _bare_reference(node: Json) -> str | None:
    """The reference that `node` stands for, if nothing beside it changes the type."""
    fields = as_object(node)
    if len(parts := as_list(fields.get("allOf"))) == 1 and "$ref" not in fields:
        fields = as_object(parts[0]) | {key: value for key, value in fields.items() if key != "allOf"}
    if isinstance(fields.get("$ref"), str) and not fields.keys() & {"properties", "allOf", "enum", "const", "nullable"}:
        return str(fields["$ref"])
    return None


def _join_literals(members: list[str]) -> list[str]:
    members = list(dict.fromkeys(members))
    if "Any" in members or not members:
        return ["Any"]
    literals = [member for member in members if member.startswith("Literal[") and "] | " not in member]
    joined = [f"Literal[{', '.join(member[8:-1] for member in literals)}]"] if literals else []
    return sorted(
        joined + [member for member in members if member not in literals], key=lambda member: member == "None"
    )
