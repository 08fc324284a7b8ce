import ast

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.stubs import tools_of, type_check
from meshtui.catalog.stubs import example_call, write_stubs

BOX = {
    "properties": {"box": {"$ref": "#/$defs/Box", "description": "outer"}},
    "required": ["box"],
    "$defs": {"Box": {"allOf": [{"$ref": "#/$defs/W"}]}, "W": {"properties": {"w": {"type": "integer"}}}},
}
TREE = {
    "properties": {"top": {"$ref": "#/$defs/Dir"}, "a": {"$ref": "#/definitions/A"}, "j": {"$ref": "#/$defs/J"}},
    "$defs": {
        "Dir": {"type": "object", "additionalProperties": {"$ref": "#/$defs/Dir"}},
        "J": {"items": {"anyOf": [{"type": "string"}, {"$ref": "#/$defs/J"}, {"type": "integer"}]}},
    },
    "definitions": {
        "A": {"properties": {"b": {"$ref": "#/definitions/B"}}},
        "B": {"properties": {"a": {"$ref": "#/definitions/A"}}},
    },
}
ODD_KEYS = dict.fromkeys(["from", "from_", "class", "X-Trace", "self"], {"type": "string"})  # noqa: RUF024
ODD = {"properties": {**ODD_KEYS, "nested": {"properties": ODD_KEYS}}}


def stub(schema, name="tool", **more):
    return write_stubs(tools_of("s", [{"name": name, "inputSchema": schema, **more}]), preamble="")


def test_a_local_reference_becomes_a_typed_dict_and_keeps_the_description_beside_it():
    text = stub(BOX)
    assert all(part in text for part in ("class Box(TypedDict):\n    w: NotRequired[int]", "box: Box", "box: outer"))


def test_recursive_schemas_become_named_types():
    text = stub(TREE)
    assert 'Dir: TypeAlias = "dict[str, Dir]"' in text
    assert 'J: TypeAlias = "list[str | J | int]"' in text
    assert all(part in text for part in ("b: NotRequired[B]", "a: NotRequired[A]"))


def test_an_unusual_tool_costs_only_itself():
    definitions = [
        {"name": "normal", "inputSchema": BOX},
        {"name": "loose", "inputSchema": {"properties": {"blob": True, "never": False}}},
        {"name": "broken", "inputSchema": {"properties": {"a": {"$ref": "#/$defs/Gone"}, "b": {"$ref": "http://x/"}}}},
    ]
    text = write_stubs(tools_of("s", definitions))
    assert (text.count("async def"), text.count("Warning"), "never" in text) == (3, 1, False)
    assert all(f"{name}: Any" in text for name in ("blob", "a", "b"))


def test_optional_is_not_none_and_a_default_is_a_hint():
    text = stub({"properties": {"n": {"type": "integer", "default": 5}, "colour": {"type": ["string", "null"]}}})
    assert all(part in text for part in ("n: int = ...", "default 5", "colour: str | None = ..."))


def test_keys_that_are_not_python_get_distinct_keywords():
    text = stub(ODD)
    keywords = [argument.arg for argument in ast.parse(text).body[-1].args.kwonlyargs]
    assert keywords == ["from__", "from_", "class_", "x_trace", "self", "nested"]
    assert '"X-Trace": NotRequired[str]' in text


def test_the_return_type_is_what_a_snippet_gets():
    wrapper = {"properties": {"result": {"type": "array", "items": {"type": "integer"}}}}
    assert "-> list[int]:" in stub({}, outputSchema=wrapper)
    assert "-> str | Any:" in stub({}, outputSchema={"properties": {"result": {"type": "string"}}})


def test_stubs_pass_a_type_checker_that_then_catches_a_wrong_call(tmp_path):
    typed = {"properties": {"list": {"type": "array"}, "str": {"properties": {"int": {"type": "integer"}}}}}
    schemas = {"box": BOX, "tree": TREE, "odd": ODD, "list": typed, "str": typed, "builtins": typed}
    tools = tools_of("s", [{"name": name, "inputSchema": schema} for name, schema in schemas.items()])
    (tmp_path / "server.pyi").write_text(write_stubs(tools, preamble="A server."))
    (tmp_path / "use.py").write_text("import server\nasync def f():\n    await server.box(box={'w': 'wide'})\n")
    faults = [line for line in type_check(tmp_path).stdout.splitlines() if ":" in line]
    assert {line.partition(":")[0] for line in faults} == {"use.py"}, faults


WORDS = st.sampled_from(['"""', "\\", "\n", "\r", "\0", "'", '"', "\u202e", "\ud800", "class", "Any", "\x0c", "#", "a"])
TEXT = st.text(max_size=6) | st.lists(WORDS, max_size=4).map("".join)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | TEXT,
    lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner),
    max_leaves=3,
)
KINDS = st.sampled_from(["string", "integer", "array", "object", "null", "nonsense"])


def schemas_over(inner):
    return st.fixed_dictionaries(
        {},
        optional={
            "type": KINDS | st.lists(KINDS, max_size=2) | VALUES,
            "properties": st.dictionaries(TEXT, inner, max_size=3),
            "required": st.lists(TEXT, max_size=2),
            "$ref": st.sampled_from(["#", "#/properties/a", "#/items", "#/anyOf/0", "gone"]),
            **dict.fromkeys(["items", "additionalProperties"], inner),
            **dict.fromkeys(["anyOf", "allOf"], st.lists(inner, max_size=2)),
            **dict.fromkeys(["enum", "default", "description", "title"], VALUES),
        },
    )


SCHEMAS = st.recursive(st.booleans() | VALUES, schemas_over, max_leaves=5)


@pytest.mark.long
@given(TEXT, TEXT, SCHEMAS, SCHEMAS)
def test_any_definition_gives_a_stub_that_holds_nothing_but_declarations(name, description, given_in, given_out):
    definition = {"name": name, "description": description, "inputSchema": given_in, "outputSchema": given_out}
    [tool] = tools_of("s", [definition])
    text = write_stubs([tool], lambda tool: [description], preamble=description)
    compile(text.encode(), "stub", "exec")
    [function] = [node for node in ast.parse(text).body if isinstance(node, ast.AsyncFunctionDef)]
    assert (function.name, len(function.body)) == (tool.function_name, 1)
    assert {argument.arg for argument in function.args.kwonlyargs} == tool.parameters.keys()
    ast.parse(example_call(tool))


def test_a_schema_that_doubles_at_each_level_is_cut_short():
    levels = {
        str(n): {"anyOf": [{"items": {"$ref": f"#/$defs/{n + 1}"}, "minItems": k} for k in (1, 2)]} for n in range(200)
    }
    assert len(stub({"properties": {"a": {"$ref": "#/$defs/0"}}, "$defs": levels})) < 100_000
