"""Checking values against a server's schema, without letting a flaw in the schema block the tool."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from itertools import islice, pairwise
from typing import Any
from weakref import WeakKeyDictionary

from meshtui.catalog.schema import Schema
from meshtui.catalog.tool import Tool
from meshtui.errors import ArgumentError
from meshtui.text import one_line
from meshtui.values import Json, JsonObject, as_object, as_text, compact

_MAX_FAULTS = 5
_validators: WeakKeyDictionary[Schema, Any] = WeakKeyDictionary()


def check_arguments(tool: Tool, arguments: JsonObject) -> None:
    """Raises ArgumentError, which lists what does not fit."""
    if faults := find_faults(tool.input, arguments):
        raise ArgumentError(f"{tool.name}: {'; '.join(faults)}. Nothing was sent.")


async def verify_arguments(tool: Tool, arguments: JsonObject) -> None:
    """`check_arguments` for callers on the event loop."""
    check_arguments(tool, arguments)


def find_faults(schema: Schema, value: Json) -> list[str]:
    return [_describe(error) for error in islice(_errors(schema, value), _MAX_FAULTS)]


def find_breach(schema: Schema, value: Json) -> str | None:
    """The first fault, told only in the schema's own words: nothing of the value is in it, not even a key."""
    error = next(_errors(schema, value), None)
    if error is None:
        return None
    steps = list(error.absolute_schema_path)
    declared = {key for keyword, key in pairwise(steps) if keyword == "properties"}
    place = "".join("[]" if isinstance(key, int) else f".{key if key in declared else '*'}" for key in error.path)
    rule = f"does not fit {error.validator} {one_line(compact(error.validator_value), 80)}"
    return one_line(f"result{place}{f': {error.message}' if error.validator == 'required' else f' {rule}'}", 300)


def _errors(schema: Schema, value: Json) -> Iterator[Any]:
    if schema not in _validators:
        _validators[schema] = _validator(schema.root)
    errors: Iterator[Any] = _validators[schema].iter_errors(value)
    return errors


def _validator(root: Json) -> Any:
    from referencing import Registry

    dialect = as_text(as_object(root).get("$schema"))
    # The empty registry keeps a remote `$ref` from being fetched.
    # Without `$schema`, a `$ref` to the root stays lenient.
    body = {key: value for key, value in as_object(root).items() if key not in ("$schema", "$id")}
    return _lenient(old="draft-0" in dialect)(body, registry=Registry())


@cache
def _lenient(*, old: bool) -> Any:
    from jsonschema import Draft7Validator, Draft202012Validator, validators
    from jsonschema.exceptions import UnknownType
    from referencing.exceptions import Unresolvable

    flaws = (
        Unresolvable,
        UnknownType,
        re.error,
        TypeError,
        AttributeError,
        ValueError,
        ArithmeticError,
        RecursionError,
    )

    def lenient(keyword: str, check: Callable[..., Any]) -> Callable[..., Any]:
        def run(validator: Any, rule: Json, instance: Json, schema: JsonObject) -> Iterator[Any]:
            # OpenAPI's `nullable`, and draft 4's `exclusiveMinimum: true`, which would be compared as the number 1.
            if (instance is None and schema.get("nullable") is True) or (
                keyword.startswith("exclusive") and isinstance(rule, bool)
            ):
                return
            if keyword == "properties" and isinstance(rule, dict):
                rule = {key: part for key, part in rule.items() if isinstance(part, dict | bool)}
            try:
                yield from check(validator, rule, instance, schema) or ()
            except flaws:
                # This keyword cannot be evaluated, so the server is left to judge it.
                return

        return run

    base: Any = Draft7Validator if old else Draft202012Validator
    extend: Callable[..., Any] = validators.extend
    return extend(base, {keyword: lenient(keyword, check) for keyword, check in base.VALIDATORS.items()})


def _describe(error: Any) -> str:
    if error.context:
        # Of the branches of a union, the one that got furthest is most likely the one that was meant.
        closest = max(error.context, key=lambda branch: (len(branch.absolute_path), branch.validator != "type"))
        if closest.validator != "type" or len(closest.absolute_path) > len(error.absolute_path):
            error = closest
    place = error.json_path.removeprefix("$").removeprefix(".")
    message = error.message.replace(repr(error.instance), one_line(repr(error.instance), 80), 1)
    if error.instance is None and error.validator == "type":
        message += " (to leave it unset, leave it out)"
    return one_line(f"{place}: {message}" if place else message, 400)
