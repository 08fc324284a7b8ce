import json

import pytest

from benchmarks.stubs import tools_of
from meshtui import Mesh
from meshtui.catalog.arguments import parse_pairs, parse_text
from meshtui.catalog.results import error_detail, result_value
from meshtui.catalog.schema import Schema
from meshtui.catalog.validation import find_faults
from meshtui.errors import ArgumentError
from tests.support import scripted

FORM = {
    "properties": {
        **{key: {"type": "string"} for key in ("zip", "ver", "from", "from_", "X-Trace")},
        "qty": {"type": "integer", "default": 5},
        "dry": {"type": "boolean"},
        "colour": {"anyOf": [{"type": "string"}, {"type": "null"}], "default": None},
        "box": {"$ref": "#/$defs/Box"},
        "never": False,
    },
    "$defs": {"Box": {"type": "object", "properties": {"w": {"type": "integer"}}}},
}
[TOOL] = tools_of("s", [{"name": "send", "inputSchema": FORM}])
BIG = 2**63 - 1


def test_the_schema_decides_the_type_of_typed_text():
    pairs = ["zip=00420", "ver=1.10", f"qty={BIG}", "dry=false", "colour=teal", 'box={"w":1}']
    expected = {"zip": "00420", "ver": "1.10", "qty": BIG, "dry": False, "colour": "teal", "box": {"w": 1}}
    assert json.dumps(parse_pairs(TOOL, pairs)) == json.dumps(expected)


@pytest.mark.parametrize(
    ("kind", "text", "value"),
    [
        (["string", "null"], "", ""),
        (["integer", "null"], "null", None),
        ("integer", "3.0", 3),
        ("number", f"{BIG}.0", BIG),
        ("number", "1e30", 1e30),
        (None, "1.10", "1.10"),
    ],
)
def test_text_is_converted_only_without_loss(kind, text, value):
    assert repr(parse_text(Schema({}), {"type": kind}, text)) == repr(value)


@pytest.mark.parametrize(
    ("kind", "text"), [("number", "NaN"), ("number", "1e999"), ("integer", "1.5"), ("array", "[Infinity]")]
)
def test_text_that_does_not_fit_is_refused(kind, text):
    with pytest.raises(ArgumentError):
        parse_text(Schema({}), {"type": kind}, text)


@pytest.mark.parametrize(
    "flaw", [{"$ref": "#/gone"}, {"$ref": "http://x.invalid/"}, {"pattern": "("}, {"type": "text"}, 5]
)
def test_a_flaw_in_a_schema_blocks_no_call_and_hides_no_other_fault(flaw):
    schema = Schema({"properties": {"a": flaw, "b": {"type": "integer"}}})
    assert find_faults(schema, {"a": "x", "b": "y"}) == ["b: 'y' is not of type 'integer'"]


async def test_the_wire_carries_exactly_what_was_given_under_its_own_keys(project):
    odd = {"name": "odd", "description": "\ud800", "inputSchema": {"$ref": "#/$defs/Gone"}}
    project.configure({"mock": scripted(tools=[TOOL.definition, odd])})
    sent = {
        "": {},
        "qty=0, dry=False, colour=None": {"qty": 0, "dry": False, "colour": None},
        f"colour='', box={{'w': {BIG}}}": {"colour": "", "box": {"w": BIG}},
        "from__='a', from_='b', x_trace='c'": {"from": "a", "from_": "b", "X-Trace": "c"},
        "{'from': 'a', 'X-Trace': 'c'}": {"from": "a", "X-Trace": "c"},
    }
    async with Mesh.open(project.root) as mesh:
        for given, expected in sent.items():
            assert json.dumps((await mesh.run(f"await mock.send({given})")).result) == json.dumps(expected)
        for given in ("qty=float('nan')", "box={'w': 'wide'}", "{'never': 1}", "zip=None"):
            assert "Nothing was sent" in (await mesh.run(f"await mock.send({given})")).error.message
        assert (await mesh.run("await mock.odd(a=1)")).result == {"a": 1}


def text(value):
    return {"type": "text", "text": value}


IMAGE = {"type": "image", "data": "AA==", "mimeType": "image/png"}


@pytest.mark.parametrize(
    ("result", "value"),
    [
        ({"content": [text('[{"k":1}]')]}, [{"k": 1}]),
        ({"content": [text("007")]}, "007"),
        ({"content": [text("[INFO] started")]}, "[INFO] started"),
        ({"content": [text("[1e999]")]}, "[1e999]"),
        ({"structuredContent": {"result": 1}}, {"result": 1}),
        ({"content": [text("a"), IMAGE]}, [text("a"), IMAGE]),
        ({"content": []}, None),
    ],
)
def test_a_snippet_gets_the_value_and_not_the_envelope(result, value):
    assert result_value(TOOL, result) == value


def test_a_declared_wrapper_is_taken_off():
    [tool] = tools_of("s", [{"name": "t", "outputSchema": {"properties": {"result": {"type": "string"}}}}])
    assert result_value(tool, {"structuredContent": {"result": "[1]"}}) == [1]


def test_an_error_keeps_its_structured_detail():
    result = {"isError": True, "content": [text("no")], "structuredContent": {"code": 7}}
    assert error_detail(result) == 'no {"code":7}'
