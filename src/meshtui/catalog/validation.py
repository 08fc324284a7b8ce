"""Checking values against a server's schema. What a flaw in the schema, or a lack of time, leaves open is let pass."""

import asyncio
from contextlib import suppress
from itertools import islice, pairwise
from typing import Any
from weakref import WeakKeyDictionary

from msgspec import Struct

from meshtui.catalog.budget import Budget, OutOfTimeError, Where, current
from meshtui.catalog.schema import Schema
from meshtui.catalog.tool import Tool
from meshtui.errors import ArgumentError
from meshtui.offload import in_thread
from meshtui.text import one_line
from meshtui.values import Json, JsonObject, compact

QUICK_SECONDS = 0.01
"""How long `verify_arguments` tries on the event loop, before it starts again in a thread."""
BLOCKING_SECONDS = 0.1
"""The limit for the functions that are not async, whose callers may be on the event loop."""
THREAD_SECONDS = 2.0
WAIT_SECONDS = 10.0
"""How long a call waits for the thread, which other calls may be using."""

_MAX_FAULTS = 5
_SLOW_SECONDS = 0.002


class _Known(Struct):
    """A schema's validator, and how its latest check went."""

    validator: Any
    was_slow: bool = False
    ran_short: bool = False


_known: WeakKeyDictionary[Schema, _Known] = WeakKeyDictionary()


def check_arguments(tool: Tool, arguments: JsonObject) -> None:
    """Raises ArgumentError, which lists what does not fit."""
    _refuse(tool, find_faults(tool.input, arguments))


async def verify_arguments(tool: Tool, arguments: JsonObject) -> None:
    """`check_arguments` for callers on the event loop. A check that is slow moves to a thread, and gets more time."""
    if tool.plain_parameters.accept(arguments):
        return
    schema, known = tool.input, _known_of(tool.input)
    errors: list[Any] = []
    # After one slow check the next goes straight to the thread, or a thousand gathered calls would each hold the loop.
    needs_thread = known.was_slow
    if not needs_thread:
        errors, needs_thread = _errors(schema, arguments, _MAX_FAULTS, QUICK_SECONDS, "trial")
    if needs_thread and not errors:
        with suppress(TimeoutError):
            async with asyncio.timeout(WAIT_SECONDS):
                errors, _ = await in_thread(
                    "schemas", lambda: _errors(schema, arguments, _MAX_FAULTS, THREAD_SECONDS, "thread")
                )
    _refuse(tool, [_describe(error) for error in errors])


def find_faults(schema: Schema, value: Json) -> list[str]:
    errors, _ = _errors(schema, value, _MAX_FAULTS, BLOCKING_SECONDS)
    return [_describe(error) for error in errors]


def find_breach(schema: Schema, value: Json) -> str | None:
    """The first fault, told only in the schema's own words: nothing of the value is in it, not even a key."""
    # Results are checked in batches, so a schema that has just used up its time gets less.
    errors, _ = _errors(schema, value, 1, QUICK_SECONDS if _known_of(schema).ran_short else BLOCKING_SECONDS)
    return _describe_breach(errors, value)


async def find_breach_fully(tool: Tool, result: JsonObject) -> str | None:
    """`find_breach` for a whole result that reports no error, in a thread and with more time."""
    schema, value = tool.output, result.get("structuredContent")
    if schema is None:
        return None
    errors, _ = await in_thread("schemas", lambda: _errors(schema, value, 1, THREAD_SECONDS, "thread"))
    return _describe_breach(errors, value)


def _describe_breach(errors: list[Any], value: Json) -> str | None:
    if not errors:
        return None
    if value is None:
        return "it has no structuredContent"
    [error] = errors
    steps = list(error.absolute_schema_path)
    declared = {key for keyword, key in pairwise(steps) if keyword == "properties"}
    place = "".join("[]" if isinstance(key, int) else f".{key if key in declared else '*'}" for key in error.path)
    rule = f"does not fit {error.validator} {one_line(compact(error.validator_value), 80)}"
    return one_line(f"result{place}{f': {error.message}' if error.validator == 'required' else f' {rule}'}", 300)


def _refuse(tool: Tool, faults: list[str]) -> None:
    if faults:
        raise ArgumentError(f"{tool.name}: {'; '.join(faults)}. Nothing was sent.")


def _known_of(schema: Schema) -> _Known:
    if (known := _known.get(schema)) is None:
        # Imported late, because loading `jsonschema` would slow every start.
        from meshtui.catalog.keywords import validator_for

        known = _known[schema] = _Known(validator_for(schema))
    return known


def _errors(schema: Schema, value: Json, limit: int, seconds: float, where: Where = "loop") -> tuple[list[Any], bool]:
    """The errors that were found in time, and whether more time might have found more."""
    known = _known_of(schema)
    budget = Budget(schema, seconds, where)
    errors: list[Any] = []
    token = current.set(budget)
    try:
        errors.extend(islice(known.validator.iter_errors(value), limit))
    except OutOfTimeError:
        pass
    finally:
        current.reset(token)
    known.ran_short, known.was_slow = budget.ran_short, budget.ran_short or budget.has_used(_SLOW_SECONDS)
    return errors, budget.ran_short


def _describe(error: Any) -> str:
    from meshtui.catalog.keywords import quote

    for closest in error.context:
        if closest.validator != "type" or len(closest.absolute_path) > len(error.absolute_path):
            error = closest
            break
    place = error.json_path.removeprefix("$").removeprefix(".")
    message = f"False schema does not allow {quote(error.instance)}" if error.validator is None else error.message
    if error.instance is None and error.validator == "type":
        message += " (to leave it unset, leave it out)"
    return one_line(f"{place}: {message}" if place else message, 400)
