"""A `jsonschema` validator that keeps to a budget, and leaves to the server each keyword that it cannot judge."""

import math
import re
from collections.abc import Callable, Hashable, Iterator
from functools import cache
from typing import Any

from jsonschema import Draft7Validator, Draft202012Validator, ValidationError, validators
from jsonschema.exceptions import UnknownType
from referencing import Registry
from referencing.exceptions import Unresolvable

from meshtui.catalog.budget import UndecidedError, current
from meshtui.catalog.formats import fits_format
from meshtui.catalog.schema import Schema
from meshtui.text import one_line
from meshtui.values import Json, JsonObject, as_list, as_object, as_text

Keyword = Callable[[Any, Json, Json, JsonObject], Iterator[Any]]

_CONTAINERS = (list, dict)
_TYPE_NAMES = {str: "string", int: "integer", float: "number", bool: "boolean", list: "array", dict: "object"}
_QUOTED_CHARACTERS = 80
_UNICODE_SENSITIVE = re.compile(r"\\[WDBb]|\[\^[^\]]*\\[wd]")
_ITEM_SECONDS = 5e-7
"""About how long `jsonschema` takes for one item of a loop that never comes back to the budget."""
_FLAWS = (
    *(UndecidedError, Unresolvable, UnknownType, re.error),
    *(TypeError, AttributeError, ValueError, ArithmeticError, RecursionError),
)
_NEED_CERTAINTY = frozenset(("not", "oneOf", "if", "contains", "unevaluatedItems", "unevaluatedProperties"))
"""These can fail because a part of them passed, so they give no verdict if a part passed only for being undecided."""
_QUOTE_THE_VALUE = frozenset(
    (
        *("type", "enum", "anyOf", "oneOf", "not", "contains", "pattern", "uniqueItems"),
        *("minItems", "maxItems", "minLength", "maxLength", "minProperties", "maxProperties"),
    )
)


def validator_for(schema: Schema) -> Any:
    root = as_object(schema.root)
    # Without `$id`, a `$ref` is looked up in this document. The empty registry keeps a remote one from being fetched.
    body = {key: value for key, value in root.items() if key not in ("$schema", "$id")}
    is_old, for_results = "draft-0" in as_text(root.get("$schema")), schema.describes == "result"
    return _validator_class(old=is_old, for_results=for_results)(body, registry=Registry())


def quote(value: Json) -> str:
    """The start of the value's `repr`, without reading the rest of the value."""
    text = ""
    for piece in _pieces(value):
        text += piece
        if len(text) > 4 * _QUOTED_CHARACTERS:
            break
    return one_line(text, _QUOTED_CHARACTERS)


def _pieces(value: Json) -> Iterator[str]:
    if isinstance(value, dict):
        yield "{"
        for index, (key, item) in enumerate(value.items()):
            yield f"{', ' if index else ''}{next(_pieces(key))}: "
            yield from _pieces(item)
        yield "}"
    elif isinstance(value, list):
        yield "["
        for index, item in enumerate(value):
            yield ", " if index else ""
            yield from _pieces(item)
        yield "]"
    else:
        yield repr(value[: 4 * _QUOTED_CHARACTERS] if isinstance(value, str) else value)


_BRIEF: dict[type, Any] = {kind: type(kind.__name__, (kind,), {"__repr__": quote}) for kind in (str, list, dict)}
"""Subclasses with a short `repr`. `jsonschema` writes out the whole value for each branch of a union that fails."""


@cache
def _validator_class(*, old: bool, for_results: bool) -> Any:
    base: Any = Draft7Validator if old else Draft202012Validator
    extend: Callable[..., Any] = validators.extend
    own = _OWN | (_FOR_RESULTS if for_results else _FOR_ARGUMENTS)
    bounded = extend(base, {name: _guarded(name, own.get(name, check)) for name, check in base.VALIDATORS.items()})
    plain_evolve = bounded.evolve

    def evolve(validator: Any, **changes: Any) -> Any:
        current.get().step()
        part = changes.get("schema")
        if isinstance(part, dict) and "$schema" in part:
            # For a part that names a dialect, `jsonschema` would switch to its own class, which has no budget.
            changes["schema"] = {key: value for key, value in part.items() if key != "$schema"}
        return plain_evolve(validator, **changes)

    bounded.evolve = evolve
    return bounded


def _guarded(keyword: str, check: Keyword) -> Keyword:
    quotes, needs_certainty = keyword in _QUOTE_THE_VALUE, keyword in _NEED_CERTAINTY
    is_exclusive = keyword.startswith("exclusive")

    def run(validator: Any, rule: Json, instance: Json, schema: JsonObject) -> Iterator[Any]:
        # OpenAPI's `nullable`, and draft 4's `exclusiveMinimum: true`, which would be compared as the number 1.
        if (instance is None and schema.get("nullable") is True) or (is_exclusive and isinstance(rule, bool)):
            return
        budget = current.get()
        doubts = budget.doubts
        try:
            items = (len(rule) if isinstance(rule, _CONTAINERS) else 0) + (
                len(instance) if isinstance(instance, _CONTAINERS) else 0
            )
            if items > 32:
                # `jsonschema` looks each index up in a list of the evaluated ones.
                budget.afford(_ITEM_SECONDS * (items * items / 50 if keyword == "unevaluatedItems" else items))
            budget.step(1 + items // 32)
            if keyword == "properties" and isinstance(rule, dict):
                rule = {key: part for key, part in rule.items() if isinstance(part, dict | bool)}
            elif quotes and (brief := _BRIEF.get(type(instance))):
                instance = brief(instance)
            for error in check(validator, rule, instance, schema) or ():
                budget.step()
                # A `oneOf` whose branches all failed is certain, and only that error of its own has a context.
                if needs_certainty and budget.doubts > doubts and not (keyword == "oneOf" and error.context):
                    return
                _keep_closest_branch(error)
                yield error
        except _FLAWS:
            budget.doubts += 1

    def run_type(validator: Any, rule: Json, instance: Json, schema: JsonObject) -> Any:
        """Nearly every part of a schema has a `type` that plainly fits, and that needs no budget."""
        return () if _TYPE_NAMES.get(type(instance), "") == rule else run(validator, rule, instance, schema)

    return run_type if keyword == "type" else run


def _keep_closest_branch(error: Any) -> None:
    """The branch of a union that got furthest is most likely the one that was meant. The rest would fill memory."""
    if len(error.context) > 1:
        closest = max(error.context, key=lambda branch: (len(branch.path), branch.validator != "type"))
        dropped = [branch for branch in error.context if branch is not closest]
        # `args` holds a second list of all the branches.
        error.context, error.args = [closest], (error.message,)
        # An error and its branches refer to each other, so they would otherwise wait for a full garbage collection.
        for branch in dropped:
            dropped += branch.context
            branch.context, branch.args = [], ()


def _pattern(validator: Any, rule: Json, instance: Json, schema: JsonObject) -> Iterator[Any]:
    if isinstance(instance, str) and not current.get().matches(rule, instance):
        # JavaScript takes only ASCII for letters and digits, and counts a character beyond U+FFFF as two.
        if not instance.isascii() and (_UNICODE_SENSITIVE.search(rule) or ("." in rule and max(instance) > "\uffff")):
            raise UndecidedError
        yield ValidationError(f"{instance!r} does not match {rule!r}")


def _pattern_properties(validator: Any, rule: Json, instance: Json, schema: JsonObject) -> Iterator[Any]:
    budget = current.get()
    for pattern, part in rule.items():
        for key in as_object(instance):
            if budget.matches(pattern, key):
                yield from validator.descend(instance[key], part, path=key, schema_path=pattern)


def _undeclared_keys(instance: JsonObject, schema: JsonObject) -> list[str]:
    budget, declared, patterns = current.get(), schema.get("properties", ()), schema.get("patternProperties", ())
    others = [key for key in instance if key not in declared]
    return [key for key in others if not any(budget.matches(item, key) for item in patterns)] if patterns else others


def _additional_properties(validator: Any, rule: Json, instance: Json, schema: JsonObject) -> Iterator[Any]:
    keys = _undeclared_keys(as_object(instance), schema)
    if isinstance(rule, dict):
        for key in keys:
            yield from validator.descend(instance[key], rule, path=key)
    elif keys and not rule:
        if patterns := schema.get("patternProperties"):
            verb = "does" if len(keys) == 1 else "do"
            yield ValidationError(f"{_listed(keys)} {verb} not match any of the regexes: {_listed(list(patterns))}")
        else:
            yield _unexpected("Additional", keys)


def _unevaluated_properties(validator: Any, rule: Json, instance: Json, schema: JsonObject) -> Iterator[Any]:
    if not isinstance(instance, dict):
        return
    beside = {key: part for key, part in schema.items() if key != "unevaluatedProperties"}
    left = _unevaluated(validator, beside, instance, instance)
    if keys := [key for key, value in left.items() if not _fits(validator, value, rule)]:
        yield _unexpected("Unevaluated", keys)


def _unevaluated(validator: Any, part: Json, instance: JsonObject, left: JsonObject) -> JsonObject:
    """What remains of `left` after `part`, and each schema that it applies to the same object, has taken its keys."""
    budget = current.get()
    budget.step(1 + len(left))
    if not isinstance(part, dict) or not left:
        return left
    left = {key: left[key] for key in _undeclared_keys(left, part)}
    for keyword in part.keys() & {"additionalProperties", "unevaluatedProperties"}:
        left = {key: value for key, value in left.items() if not _fits(validator, value, part[keyword])}
    branches = [branch for keyword in ("allOf", "anyOf", "oneOf") for branch in as_list(part.get(keyword))]
    applied = [branch for branch in branches if _fits(validator, instance, branch)]
    applied += [item for key, item in as_object(part.get("dependentSchemas")).items() if key in instance]
    if "if" in part:
        applied += [part["if"], part.get("then")] if _fits(validator, instance, part["if"]) else [part.get("else")]
    for keyword in part.keys() & {"$ref", "$dynamicRef"}:
        applied.append(budget.schema.target(part[keyword]))
        if part[keyword] in budget.schema.dangling:
            raise UndecidedError
    for item in applied:
        left = _unevaluated(validator, item, instance, left)
    return left


def _fits(validator: Any, value: Json, part: Json) -> bool:
    return part if isinstance(part, bool) else next(validator.descend(value, part), None) is None


def _unexpected(kind: str, keys: list[str]) -> Any:
    verb = "was" if len(keys) == 1 else "were"
    return ValidationError(f"{kind} properties are not allowed ({_listed(keys)} {verb} unexpected)")


def _listed(keys: list[str]) -> str:
    return ", ".join(map(quote, sorted(keys[:100]))) + "…" * (len(keys) > 100)


def _unique_items(validator: Any, rule: Json, instance: Json, schema: JsonObject) -> Iterator[Any]:
    budget = current.get()

    def identity(value: Json) -> Hashable:
        budget.step()
        if isinstance(value, dict):
            return frozenset((key, identity(item)) for key, item in value.items())
        if isinstance(value, list):
            return tuple(map(identity, value))
        # Python holds True equal to 1, and JSON does not.
        return (bool, value) if isinstance(value, bool) else value

    if rule and isinstance(instance, list) and len(set(map(identity, instance))) < len(instance):
        yield ValidationError(f"{instance!r} has non-unique elements")


def _multiple_of(validator: Any, rule: Json, instance: Json, schema: JsonObject) -> Iterator[Any]:
    if type(instance) not in (int, float):
        return
    if isinstance(instance, int) and isinstance(rule, int):
        fits = instance % rule == 0
    else:
        # In binary, 19.99 is not quite a multiple of 0.01. Servers differ on that, so only a clear miss is refused.
        quotient = instance / rule
        fits = math.isclose(quotient, round(quotient), rel_tol=1e-12, abs_tol=1e-9)
    if not fits:
        yield ValidationError(f"{instance!r} is not a multiple of {rule}")


def _min_length(validator: Any, rule: Json, instance: Json, schema: JsonObject) -> Iterator[Any]:
    # A server in JavaScript may count an emoji as two.
    if isinstance(instance, str) and len(instance) < rule and len(instance.encode("utf-16-le")) // 2 < rule:
        yield ValidationError(f"{instance!r} {'should be non-empty' if rule == 1 else 'is too short'}")


def _format(validator: Any, rule: Json, instance: Json, schema: JsonObject) -> Iterator[Any]:
    if isinstance(instance, str) and not fits_format(rule, instance):
        yield ValidationError(f"it is not a {rule}")


_FOR_ARGUMENTS: dict[str, Keyword] = {"multipleOf": _multiple_of, "minLength": _min_length}
"""Arguments get the benefit of the doubt, since their server decides."""
_FOR_RESULTS: dict[str, Keyword] = {"format": _format}
"""A result is judged as official clients judge it."""
_OWN: dict[str, Keyword] = {
    "pattern": _pattern,
    "patternProperties": _pattern_properties,
    "additionalProperties": _additional_properties,
    "unevaluatedProperties": _unevaluated_properties,
    "uniqueItems": _unique_items,
}
"""In `jsonschema` the first four match with `re`, which cannot be interrupted, and the last compares every pair."""
