"""A check ends whatever the schema and the value are. Without its guard, a slow case here hangs."""

import asyncio
import gc
import threading

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator, ValidationError

from meshtui.catalog import budget, validation
from meshtui.catalog.plain import PlainParameters
from meshtui.catalog.schema import Schema
from meshtui.catalog.tool import Tool
from meshtui.catalog.validation import check_arguments, find_breach, find_faults, verify_arguments
from meshtui.errors import ArgumentError

SLOW, TEXT = "^(a|aa)+$", "a" * 90 + "!"
DOUBLING = {f"d{n}": {"anyOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(60)} | {"d60": {"type": "null"}}


def tool_with(part, **rest):
    schema = {"properties": {"n": {"type": "integer"}, "a": part, "z": {"type": "integer"}}, "$defs": DOUBLING, **rest}
    return Tool("s", "t", "s", "t", {"name": "t", "inputSchema": schema})


@pytest.fixture
def hops(monkeypatch):
    made, real = [], validation.in_thread
    monkeypatch.setattr(validation, "in_thread", lambda *given: made.append(given) or real(*given))
    return made


ENDLESS = {
    "pattern": ({"pattern": SLOW}, TEXT),
    "patternProperties": ({"patternProperties": {SLOW: False}}, {TEXT: 1}),
    "additionalProperties": ({"additionalProperties": False, "patternProperties": {SLOW: True}}, {TEXT: 1}),
    "unevaluatedProperties": ({"unevaluatedProperties": False, "patternProperties": {SLOW: True}}, {TEXT: 1}),
    "propertyNames": ({"propertyNames": {"pattern": SLOW}}, {TEXT: 1}),
    "a dialect of its own": ({"$schema": "http://json-schema.org/draft-07/schema#", "pattern": SLOW}, TEXT),
    "not": ({"not": {"pattern": SLOW}}, TEXT),
    "oneOf": ({"oneOf": [{"pattern": SLOW}, {"type": "string"}]}, TEXT),
    "if": ({"if": {"pattern": SLOW}, "then": False}, TEXT),
    "unions": ({"$ref": "#/$defs/d0"}, 1),
    "uniqueItems": ({"uniqueItems": True}, [{"id": n} for n in range(100_000)]),
    "unevaluatedItems": ({"items": True, "unevaluatedItems": False}, [0] * 500_000),
}


@pytest.mark.long
@pytest.mark.parametrize(("part", "value"), ENDLESS.values(), ids=ENDLESS)
async def test_what_cannot_be_checked_in_time_is_left_to_the_server(part, value, monkeypatch):
    monkeypatch.setattr(validation, "THREAD_SECONDS", 0.2)
    tool = tool_with(part)
    check_arguments(tool, {"a": value})
    await verify_arguments(tool, {"a": value})
    assert find_breach(tool.input, {"a": value}) is None
    with pytest.raises(ArgumentError, match="n: 'x' is not of type 'integer'"):
        await verify_arguments(tool, {"n": "x", "a": value})


def test_the_failed_branches_of_nested_unions_are_freed_at_once():
    gc.collect()
    gc.disable()
    try:
        errors, _ = validation._errors(tool_with({"$ref": "#/$defs/d51"}).input, {"a": 1}, 1, 60)
        alive = sum(type(item) is ValidationError for item in gc.get_objects())
    finally:
        gc.enable()
    assert (len(errors), alive < 20) == (1, True)


def test_a_slow_pattern_hides_no_later_fault():
    schema = Schema({"items": {"type": "string", "pattern": SLOW}})
    assert find_faults(schema, [TEXT, *["a"] * 20, 1]) == ["[21]: 1 is not of type 'string'"]


@pytest.mark.parametrize(
    "pattern", ["(a{300}){300}", "(?x)a{90 000}", "(" * 16 + "a" + ")+" * 16, "((a{300})(?#(){300})"]
)
def test_a_pattern_that_unrolls_to_a_vast_program_is_not_compiled(pattern):
    assert (find_faults(Schema({"pattern": pattern}), "b"), pattern in budget._compiled) == ([], False)


@pytest.mark.parametrize(
    ("part", "good", "bad"),
    [
        ({"pattern": r"^([a-zA-Z0-9]+\s?)*$"}, "A title", "Fix the login page so that users can reset a password!!"),
        ({"pattern": r"^(?!admin)(?=.*\d)\w+$"}, "ann1", "admin1"),
        ({"pattern": r"^(\w)\1$"}, "aa\n", "ab"),
        ({"pattern": "^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$"}, "0" * 8 + "-0000" * 3 + "-" + "0" * 12, "0"),
        ({"pattern": "^[a-z]*$"}, "a" * 2**20, "a" * 2**20 + "!"),
        ({"uniqueItems": True}, [1, True, [0], [False]], [*({"id": n} for n in range(20_000)), {"id": 0.0}]),
        ({"items": {"type": "integer"}}, [1], [*range(10_000), "x"]),
    ],
    ids=["title", "lookahead", "backreference", "uuid", "long text", "many objects", "many items"],
)
async def test_what_does_not_fit_is_still_refused(part, good, bad):
    await verify_arguments(tool_with(part), {"a": good})
    with pytest.raises(ArgumentError, match="Nothing was sent"):
        await verify_arguments(tool_with(part), {"a": bad})


def test_a_long_text_is_not_matched_where_the_loop_would_wait():
    assert find_faults(Schema({"pattern": "^b"}), "a" * 2**20) == []


async def test_a_small_call_stays_on_the_loop_and_a_slow_one_leaves_it(hops, monkeypatch):
    monkeypatch.setattr(validation, "THREAD_SECONDS", 0.02)
    budget._engine()
    await verify_arguments(tool_with({"pattern": "^a"}), {"a": "a", "n": 1})
    assert hops == []
    threads, real = [], validation._errors
    monkeypatch.setattr(validation, "_errors", lambda *a, **k: threads.append(threading.get_ident()) or real(*a, **k))
    tool = tool_with({"pattern": SLOW})
    await asyncio.gather(*(verify_arguments(tool, {"a": TEXT}) for _ in range(5)))
    assert (len(hops), threads.count(threading.get_ident())) == (5, 1)


async def test_the_engine_for_patterns_is_loaded_off_the_loop(hops):
    budget._engine.cache_clear()
    budget._compiled.clear()
    with pytest.raises(ArgumentError, match="does not match"):
        await verify_arguments(tool_with({"pattern": "^first"}), {"a": "other"})
    assert len(hops) == 1


def test_a_message_reads_only_the_start_of_a_value():
    class Unread:
        def __repr__(self):
            raise AssertionError

    [fault] = find_faults(Schema({"anyOf": [{"type": "null"}, {"type": "string"}]}), [["x" * 500, Unread()]])
    assert fault == f"[['{'x' * 76}… is not valid under any of the given schemas"


KEYS = st.sampled_from(["a", "b", "ab"])
VALUES = st.recursive(
    st.sampled_from([0, 1.0, 1, None, "a", "b"]),
    lambda inner: st.dictionaries(KEYS, inner) | st.lists(inner, max_size=3),
    max_leaves=5,
)
SCHEMAS = st.recursive(
    st.sampled_from([True, False, {"type": "integer"}, {"pattern": "^a"}, {"uniqueItems": True}, {"required": ["a"]}]),
    lambda inner: st.dictionaries(
        st.sampled_from(["additionalProperties", "unevaluatedProperties", "not", "if", "then", "else"]), inner
    ).flatmap(
        lambda single: st.fixed_dictionaries(
            {key: st.just(part) for key, part in single.items()},
            optional={
                **dict.fromkeys(["properties", "patternProperties", "dependentSchemas"], st.dictionaries(KEYS, inner)),
                **dict.fromkeys(["allOf", "anyOf", "oneOf"], st.lists(inner, min_size=1, max_size=2)),
            },
        )
    ),
    max_leaves=6,
)


@pytest.mark.long
@settings(max_examples=300)
@given(SCHEMAS, st.dictionaries(KEYS, VALUES) | VALUES)
def test_the_verdict_is_that_of_jsonschema(part, value):
    root = {"$ref": "#/$defs/part", "$defs": {"part": part}, "unevaluatedProperties": {"type": "integer"}}
    assert (not find_faults(Schema(root), value)) == Draft202012Validator(root).is_valid(value)


KINDS = st.sampled_from(["string", "integer", "number", "boolean", "null", "array", ["string", "null"]])
BOUNDS = st.sampled_from([{}, {}, {"title": "t"}, {"maxLength": 0}, {"minimum": 5}, {"enum": ["b"]}, {"not": {}}])
KEYS = st.sampled_from("abc")


@pytest.mark.long
@given(
    st.dictionaries(KEYS, st.builds(lambda kind, bounds: {"type": kind, **bounds}, KINDS, BOUNDS) | st.booleans()),
    st.lists(KEYS, max_size=1),
    st.sampled_from([{}, {}, {"additionalProperties": False}, {"maxProperties": 0}, {"type": "array"}]),
    st.dictionaries(KEYS, st.sampled_from(["a", 1, 1.5, True, None, []]), max_size=2),
)
@settings(max_examples=500)
def test_what_passes_as_plain_passes_the_full_check(properties, required, rest, arguments):
    schema = {"type": "object", "properties": properties, "required": required, **rest}
    assert not PlainParameters(schema).accept(arguments) or Draft202012Validator(schema).is_valid(arguments)


@pytest.mark.parametrize(
    ("arguments", "is_plain"),
    [
        ({"n": 1}, True),
        ({"n": 1, "text": "a"}, True),
        ({"n": True}, False),
        ({"text": "a"}, False),
        ({"n": 1, "short": "a"}, False),
        ({"n": 1, "other": 1}, False),
    ],
)
def test_only_required_and_unbounded_scalars_pass_as_plain(arguments, is_plain):
    parts = {"n": {"type": "integer"}, "text": {"type": "string"}, "short": {"type": "string", "maxLength": 5}}
    assert PlainParameters({"type": "object", "properties": parts, "required": ["n"]}).accept(arguments) is is_plain
