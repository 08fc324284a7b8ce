import pytest

from meshtui.catalog.compatibility.definitions import compare_prompts, compare_resources, compare_tools
from meshtui.catalog.compatibility.schemas import compare_schemas

STRING, INTEGER, NUMBER, NULL = ({"type": kind} for kind in ("string", "integer", "number", "null"))
DRAFT_7 = {"$schema": "http://json-schema.org/draft-07/schema#"}


def record(*required, **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


def ref(name):
    return {"$ref": f"#/$defs/{name}"}


def tagged(kind, **properties):
    return record("kind", kind={"const": kind}, **properties)


def said(verdicts):
    return [f"{verdict.kind}: {verdict.message}" for verdict in verdicts]


def worst(verdicts):
    return verdicts[0].kind if verdicts else None


# The old and the new schema of `x`, the verdict as a parameter and as a result's field, and the former's message.
CHANGES = [
    (NUMBER, INTEGER, "breaking", "safe", "x changed its type from number to integer"),
    ({"anyOf": [STRING, NULL]}, STRING, "breaking", "safe", "x changed its type from string or null to string"),
    (STRING, STRING | {"nullable": True}, "safe", "breaking", "x changed its type from string to string or null"),
    ({"anyOf": [STRING, NULL]}, NULL, "breaking", "breaking", "x changed its type from string or null to null"),
    (
        {"anyOf": [record(q=NULL), STRING]},
        STRING,
        "breaking",
        "breaking",
        "x changed its type from string or object to string",
    ),
    ({}, STRING, "breaking", "safe", "x changed its type from any to string"),
    (NUMBER, {"anyOf": [INTEGER, {"const": 0.5}]}, "breaking", "safe", "x lost an alternative of type number"),
    ({"enum": ["a", "b"]}, {"const": "a"}, "breaking", "safe", 'x no longer takes "b"'),
    ({"enum": ["a"]}, {"enum": ["a", "b"]}, "safe", "breaking", 'x now also takes "b"'),
    ({"const": 1}, {"const": True}, "breaking", "breaking", "x changed its type from integer to boolean"),
    (STRING, {"enum": ["a"]}, "breaking", "safe", 'x is now limited to "a"'),
    ({"enum": ["a"]}, STRING, "safe", "breaking", 'x is no longer limited to "a"'),
    (
        {"enum": ["a"]},
        STRING | {"pattern": "b"},
        "unknown",
        "breaking",
        'x changed in a way that may or may not allow "a"',
    ),
    (NUMBER | {"maximum": 9}, NUMBER | {"maximum": 5}, "breaking", "safe", "x changed its maximum from 9 to 5"),
    (
        NUMBER | {"minimum": 0},
        NUMBER | {"minimum": 0, "exclusiveMinimum": True},
        *("breaking", "safe", "x changed its minimum from 0 to 0 (exclusive)"),
    ),
    (
        NUMBER | {"multipleOf": 0.3},
        NUMBER | {"multipleOf": 0.1},
        "safe",
        "breaking",
        "x changed its multipleOf from 0.3 to 0.1",
    ),
    (STRING, STRING | {"format": "uri"}, "breaking", "safe", 'x now has format "uri"'),
    (STRING | {"pattern": "a"}, STRING, "safe", "breaking", 'x no longer has pattern "a"'),
    (
        STRING | {"pattern": "a"},
        STRING | {"pattern": "b"},
        "unknown",
        "unknown",
        'x changed its pattern from "a" to "b"',
    ),
    (STRING, {"allOf": [STRING, {"maxLength": 3}]}, "breaking", "safe", "x now has maxLength 3"),
    (STRING, STRING | {"description": "Text."}, "wording", "wording", 'x now has description "Text."'),
    (STRING, STRING | {"default": "a"}, "wording", "wording", 'x now has default "a"'),
    (
        {"default": 0},
        {"default": False},
        *(
            "unknown",
            "wording",
            "x changed its default from 0 to false, so a call that leaves it out may do something else",
        ),
    ),
    (STRING, STRING | {"x-unit": "m"}, "unknown", "unknown", 'x now has x-unit "m"'),
    (STRING, STRING | {"maxLength": "3"}, "unknown", "unknown", 'x now has maxLength "3"'),
    (STRING, STRING | {"not": {"const": "a"}}, "unknown", "safe", 'x has a new "not" rule'),
    (STRING, ref("gone"), "unknown", "unknown", "x changed a reference that cannot be followed: #/$defs/gone"),
    (record(a=STRING, b=STRING), record(a=STRING), "breaking", "breaking", "x.b was removed"),
    (record(a=STRING), record("a", a=STRING), "breaking", "safe", "x.a is now required"),
    (record("a", a=STRING), record(a=STRING), "safe", "breaking", "x.a is now optional"),
    (record(a=STRING), record("b", a=STRING, b=STRING), "breaking", "safe", "x.b is new and required"),
    (record(a=STRING), record(a=STRING, b=STRING), "safe", "safe", "x.b is new and optional"),
    (record(), record(b=STRING), "breaking", "safe", "x.b changed its type from any to string"),
    (
        record("a", a=STRING | {"default": "a"}),
        record("a", a=STRING),
        *("breaking", "wording", "x.a is required, and no longer has a default to fill in"),
    ),
    (
        record(a=STRING),
        record(a=STRING) | {"additionalProperties": False},
        *("breaking", "safe", "x no longer allows keys that it does not declare"),
    ),
    (
        {"additionalProperties": NUMBER},
        {"additionalProperties": INTEGER},
        *("breaking", "safe", "x.* changed its type from number to integer"),
    ),
    ({"items": record(a=STRING)}, {"items": record()}, "breaking", "breaking", "x[].a was removed"),
    (
        {"oneOf": [tagged("a"), tagged("b")]},
        {"oneOf": [tagged("a")]},
        *("breaking", "unknown", 'x lost an alternative of type object with kind = "b"'),
    ),
    (
        {"oneOf": [tagged("a", n=INTEGER), tagged("b", n=STRING)]},
        {"oneOf": [tagged("b", n=STRING), tagged("a", n=NUMBER)]},
        *("safe", "breaking", "x.n changed its type from integer to number"),
    ),
    (
        {"oneOf": [INTEGER]},
        {"oneOf": [INTEGER, NUMBER]},
        *("unknown", "breaking", "x changed, and a value may fit two branches of its oneOf"),
    ),
    (
        record(a=STRING, b=STRING) | {"oneOf": [{"required": ["a"]}, {"required": ["b"]}]},
        record(a=STRING, b=STRING, c=STRING) | {"oneOf": [{"required": ["a"]}, {"required": ["b"]}]},
        *("safe", "safe", "x.c is new and optional"),
    ),
]


@pytest.mark.parametrize(("old", "new", "as_input", "as_output", "message"), CHANGES, ids=[row[-1] for row in CHANGES])
def test_a_change_is_judged_one_way_in_arguments_and_the_other_in_a_result(old, new, as_input, as_output, message):
    assert said(compare_schemas(record(x=old), record(x=new), "parameter"))[0] == f"{as_input}: parameter {message}"
    assert worst(compare_schemas(record(x=old), record(x=new), "result field")) == as_output


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (record(x={"type": ["string", "null"]}), record(x={"anyOf": [NULL, STRING]})),
        (record(x={"enum": ["a", "b"]}), record(x={"oneOf": [{"const": "b"}, {"const": "a"}]})),
        (record(x=INTEGER | {"minimum": 1}), record(x=INTEGER | {"exclusiveMinimum": 0.0})),
        (record(x=record(a=STRING)) | DRAFT_7, record(x={"allOf": [ref("X")]}) | {"$defs": {"X": record(a=STRING)}}),
        (record("a", "b"), record("b", "a")),
        (record(x=STRING), record(x={"anyOf": [STRING, dict(STRING)]})),
    ],
)
def test_a_schema_that_is_only_written_differently_has_not_changed(old, new):
    assert compare_schemas(old, new, "parameter") == compare_schemas(new, old, "result field") == []


def test_a_first_optional_parameter_is_safe_unless_the_tool_took_any_keys():
    assert worst(compare_schemas(record(), record(a=STRING), "parameter")) == "safe"
    others = {"additionalProperties": True}
    assert worst(compare_schemas(record() | others, record(a=STRING) | others, "parameter")) == "breaking"


def test_a_change_behind_a_cycle_of_references_is_named_once():
    def tree(name, size):
        node = record(children={"type": "array", "items": ref(name)}, size=size)
        return record(root=ref(name)) | {"$defs": {name: node}}

    assert said(compare_schemas(tree("Node", NUMBER), tree("Tree", INTEGER), "parameter")) == [
        "breaking: parameter root.size changed its type from number to integer"
    ]


@pytest.mark.long
def test_long_and_recursive_unions_are_compared_in_full():
    def schema(leaf):
        zones = {"oneOf": [{"const": n, "title": f"Zone {n}"} for n in range(600)]}
        operations = [record(f"op{n}", **{f"op{n}": ref("Term")}) for n in range(10)]
        return record(zone=zones, term=ref("Term")) | {"$defs": {"Term": {"anyOf": [*operations, leaf]}}}

    assert {verdict.kind for verdict in compare_schemas(schema(INTEGER), schema(NUMBER), "parameter")} == {"safe"}
    assert {verdict.kind for verdict in compare_schemas(schema(NUMBER), schema(INTEGER), "parameter")} == {"breaking"}


def test_a_definition_that_a_discarded_branch_met_first_is_still_reported():
    def schema(leaf, *branches):
        return record(a={"anyOf": list(branches)}, b=ref("Leaf")) | {"$defs": {"Leaf": record(n=leaf)}}

    kept = record(leaf=record(n=NUMBER))
    old, new = schema(NUMBER, record(leaf=ref("Leaf"))), schema(INTEGER, record(leaf=ref("Leaf")), kept)
    assert "breaking: parameter b.n changed its type from number to integer" in said(
        compare_schemas(old, new, "parameter")
    )


@pytest.mark.parametrize(
    "around",
    [
        lambda leaf: record(x={"not": ref("A")}) | {"$defs": {"A": leaf}},
        lambda leaf: record(x={"$ref": "#a"}) | {"$defs": {"A": leaf | {"$anchor": "a"}}},
        lambda leaf: record(x=ref("A")) | {"$defs": {"A": {"allOf": [ref("A"), leaf]}}},
        lambda leaf: record(x={"patternProperties": {"a": leaf}}),
        lambda leaf: record(x=ref("A") | leaf) | {"$defs": {"A": {}}} | DRAFT_7,
        lambda leaf: record(x={"allOf": [{"anyOf": [leaf, {"minimum": n}]} for n in range(40)]}),
        lambda leaf: record(x=ref(0)) | {"$defs": {str(n): record(x=ref(n + 1)) for n in range(900)} | {"900": leaf}},
    ],
)
def test_what_cannot_be_followed_is_unknown_but_only_if_it_changed(around):
    assert worst(compare_schemas(around(INTEGER), around(NUMBER), "parameter")) == "unknown"
    assert compare_schemas(around(INTEGER), around(INTEGER), "parameter") == []


@pytest.mark.parametrize(
    ("old", "new", "kind"),
    [
        ({"annotations": {"readOnlyHint": True}}, {}, "breaking"),
        ({}, {"annotations": {"readOnlyHint": True}}, "wording"),
        ({}, {"annotations": {"readOnlyHint": False}, "outputSchema": None}, None),
        ({"annotations": {"destructiveHint": False}}, {}, "breaking"),
        ({}, {"annotations": {"idempotentHint": True}}, "safe"),
        ({}, {"annotations": {"costHint": 1}}, "unknown"),
        ({"outputSchema": record()}, {}, "breaking"),
        ({}, {"outputSchema": record()}, "safe"),
        ({}, {"execution": {"taskSupport": "forbidden"}}, None),
        ({}, {"execution": {"taskSupport": "required"}}, "breaking"),
        ({"description": "Old."}, {"description": "New."}, "wording"),
        ({"inputSchema": record()}, {"inputSchema": "none"}, "unknown"),
        ({}, {"_meta": {"ui": "x"}}, "unknown"),
    ],
)
def test_the_rest_of_a_tool_is_judged_too(old, new, kind):
    assert worst(compare_tools(old, new)) == kind


def test_a_long_text_is_quoted_where_it_differs():
    start = "Reads the file. " * 20
    [verdict] = compare_tools({"description": f"{start}It is slow."}, {"description": f"{start}It is quick."})
    assert verdict.message == 'it changed its description from "…file. It is slow." to "…file. It is quick."'


def test_prompts_and_resources_are_judged():
    old = {"arguments": [{"name": "city"}, {"name": "state"}]}
    new = {"arguments": [{"name": "city", "required": True}, {"name": "units", "required": False}]}
    assert said(compare_prompts(old, new)) == [
        "breaking: argument city is now required",
        "breaking: argument state was removed",
        "safe: argument units is new and optional",
    ]
    assert worst(compare_resources({"mimeType": "text/csv"}, {"mimeType": "text/html"})) == "breaking"
    assert worst(compare_resources({}, {"mimeType": "text/html"})) == "safe"
