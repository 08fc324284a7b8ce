"""A form is one way to fit a schema: one type, and all that references and unions demand of it."""

import math
from fractions import Fraction
from functools import cached_property

from msgspec import Struct

from meshtui.catalog.compatibility.keywords import BOUNDS, ENTANGLED, EXCLUSIVE, OPAQUE
from meshtui.catalog.compatibility.verdicts import canonical
from meshtui.catalog.schema import JSON_TYPES
from meshtui.values import Json, JsonObject

_EVERY_VALUE: dict[str, list[Json]] = {"null": [None], "boolean": [True, False]}


def type_of(value: Json) -> str:
    return "integer" if isinstance(value, float) and value.is_integer() else JSON_TYPES.get(type(value), "null")


def is_within(inner: str, outer: str) -> bool:
    return inner == outer or (inner, outer) == ("integer", "number")


class Part(Struct, frozen=True, eq=False):
    """One schema object, without what it refers to."""

    node: JsonObject
    rules: JsonObject
    """Its well-formed keywords that decide what fits."""
    remarks: JsonObject
    """Its wording and its default, and every keyword that is unknown or malformed."""
    is_ambiguous: bool = False
    """Validators disagree on what it means."""


class Bound(Struct, frozen=True):
    keyword: str
    """Such as `minimum` or `maxLength`."""
    value: float
    is_exclusive: bool = False

    def tightness(self, *, whole: bool) -> tuple[float, bool]:
        """More is tighter. Among `whole` numbers, "above 0" is as tight as "at least 1"."""
        value = self.value if self.keyword.startswith("min") else -self.value
        if whole:
            return math.floor(value) + 1 if self.is_exclusive else math.ceil(value), False
        return value, self.is_exclusive

    def admits(self, size: float) -> bool:
        return Bound(self.keyword, size).tightness(whole=False) >= self.tightness(whole=False)

    def __str__(self) -> str:
        return f"{self.value}{' (exclusive)' * self.is_exclusive}"


class Form(Struct, frozen=True, eq=False, dict=True):
    type: str
    parts: tuple[Part, ...]
    """A value must fit them all."""

    def all(self, keyword: str) -> list[Json]:
        return [part.rules[keyword] for part in self.parts if keyword in part.rules]

    @cached_property
    def identity(self) -> tuple[str, frozenset[Part]]:
        """The same wherever one definition is reached, whichever references led there."""
        return self.type, frozenset(part for part in self.parts if part.rules)

    @cached_property
    def choices(self) -> dict[str, Json] | None:
        """The only values that may fit, by their canonical text. None where they are not listed."""
        lists = [*self.all("enum"), *([value] for value in self.all("const"))]
        lists += [_EVERY_VALUE[self.type]] if self.type in _EVERY_VALUE else []
        if not lists:
            return None
        first, *others = ({canonical(value): value for value in values} for values in lists)
        return {
            text: value
            for text, value in first.items()
            if is_within(type_of(value), self.type) and all(text in other for other in others) and self._spans(value)
        }

    @cached_property
    def bounds(self) -> dict[str, Bound]:
        """The tightest of each kind."""
        found = []
        for keyword in BOUNDS.get(self.type, ()):
            for part in self.parts:
                exclusive = part.rules.get(EXCLUSIVE.get(keyword, ""), False)
                if keyword in part.rules:
                    found.append(Bound(keyword, part.rules[keyword], exclusive is True))
                if not isinstance(exclusive, bool):
                    found.append(Bound(keyword, exclusive, True))
        binding = [item for item in found if item.keyword in EXCLUSIVE or not item.admits(0) or "max" in item.keyword]
        return {item.keyword: item for item in sorted(binding, key=lambda item: item.tightness(whole=False))}

    @cached_property
    def steps(self) -> set[Fraction]:
        return {Fraction(str(step)) for step in self.all("multipleOf") if self.type in ("number", "integer")}

    def texts(self, keyword: str) -> set[str]:
        """Its patterns, or its formats."""
        types = ("string",) if keyword == "pattern" else ("string", "number", "integer")
        return set(map(canonical, self.all(keyword))) if self.type in types else set()

    @cached_property
    def opaque(self) -> list[JsonObject]:
        groups = [group for group, applies_to in OPAQUE.items() if applies_to in (None, self.type)]
        found = (
            {key: part.rules[key] for key in group if key in part.rules} for part in self.parts for group in groups
        )
        return list(filter(None, found))

    @cached_property
    def entangled(self) -> list[str]:
        """The names of what keeps its keywords from being compared one by one."""
        names = [keyword for keyword, applies_to in ENTANGLED.items() if applies_to == self.type and self.all(keyword)]
        return names + ["keywords that its dialect ignores"] * any(part.is_ambiguous for part in self.parts)

    @cached_property
    def remarks(self) -> dict[str, list[str]]:
        found: dict[str, set[str]] = {}
        for part in self.parts:
            for keyword, value in part.remarks.items():
                found.setdefault(keyword, set()).add(canonical(value))
        return {keyword: sorted(texts) for keyword, texts in found.items()}

    def admits(self, text: str, value: Json, source: "Form") -> bool | None:
        """Whether a value that fits `source` fits this form too. None where that takes a validator."""
        if self.choices is not None and text not in self.choices:
            return False
        if not is_within(type_of(value), self.type) or not self._spans(value):
            return False
        if self.type in ("array", "object"):
            return all(part.rules.keys() <= {"type", "enum", "const"} for part in self.parts) or None
        is_plain = not (self.opaque or self.entangled or source.entangled)
        return (is_plain and all(self.texts(key) <= source.texts(key) for key in ("pattern", "format"))) or None

    @cached_property
    def required(self) -> set[str]:
        return {key for keys in self.all("required") for key in keys}

    @cached_property
    def named_keys(self) -> set[str]:
        return self.required | {key for properties in self.all("properties") for key in properties}

    def declares(self, key: str) -> bool:
        is_forbidden = any(schema is False for schema in self.field(key))
        return key in self.required or (key in self.named_keys and not is_forbidden)

    def field(self, key: str) -> list[Json]:
        """The schemas that the value of this key must fit."""
        found = (
            part.rules.get("properties", {}).get(key, part.rules.get("additionalProperties")) for part in self.parts
        )
        return [schema for schema in found if schema is not None]

    @property
    def is_closed(self) -> bool:
        return False in self.all("additionalProperties")

    @property
    def tuple_length(self) -> int:
        return max((len(_positions(part)[0]) for part in self.parts), default=0)

    def item(self, index: int) -> list[Json]:
        """The schemas that the item at this position must fit."""
        found = (first[index] if index < len(first) else rest for first, rest in map(_positions, self.parts))
        return [schema for schema in found if schema is not True]

    def _spans(self, value: Json) -> bool:
        size = len(value) if isinstance(value, str | list | dict) else value
        is_countable = not isinstance(value, float) or math.isfinite(value)
        return all(bound.admits(size) for bound in self.bounds.values()) and all(
            is_countable and Fraction(str(value)) % step == 0 for step in self.steps
        )


def _positions(part: Part) -> tuple[list[Json], Json]:
    """The schemas of an array's first items, and that of the rest, in either dialect's spelling."""
    items = part.rules.get("items", True)
    if isinstance(items, list):
        return items, part.rules.get("additionalItems", True)
    return part.rules.get("prefixItems", []), items
