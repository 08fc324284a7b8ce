import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from meshtui.catalog.schema import Schema
from meshtui.errors import ArgumentError
from meshtui.tui.forms.fields import Field

TREE = {
    "properties": {
        "a": {"type": ["string", "null"]},
        "b": {"type": "integer"},
        "c": {"type": "array", "items": {"$ref": "#"}},
        "d": {"$ref": "#"},
        "e": {"anyOf": [{"type": "string"}, {"type": "array"}, {"type": "number"}]},
        "f": {"enum": ["", "1", 1, True, None]},
    }
}
KEYS = st.sampled_from("abcdefg")
VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text("1.[a\n", max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
)


def form(schema, **texts):
    root = Field.root(Schema(schema))
    for key, text in texts.items():
        root.child(key).text = text
    return root


@pytest.mark.long
@given(st.dictionaries(KEYS, VALUES))
def test_any_json_comes_back_exactly_from_the_form_and_from_its_draft(value):
    root, again = form(TREE), form(TREE)
    root.load(value)
    again.restore(json.loads(json.dumps(root.dump())))
    assert {json.dumps(side, sort_keys=True) for side in (root.value(), again.value())} == {
        json.dumps(value, sort_keys=True)
    }


def test_the_schema_decides_each_type_and_no_digit_is_lost():
    kinds = {"zip": "string", "ver": "string", "id": "integer"}
    schema = {"properties": {key: {"type": kind} for key, kind in kinds.items()}}
    typed = form(schema, zip="00420", ver="1.10", id="9007199254740993")
    assert typed.value() == {"zip": "00420", "ver": "1.10", "id": 9007199254740993}


@pytest.mark.parametrize("text", ["NaN", "inf", "three"])
def test_text_that_is_no_number_names_its_field(text):
    with pytest.raises(ArgumentError, match=r"^size: "):
        form({"properties": {"size": {"type": "number"}}}, size=text).value()


def test_a_schema_that_requires_itself_opens_only_so_far():
    root = form({"properties": {"next": {"$ref": "#"}}, "required": ["next"]})
    assert [row.path for row in root.rows()][-1] == "next.next.next.next"


def test_odd_properties_become_fields_of_any_type_or_none():
    root = form({"properties": {"blob": True, "never": False, "gone": {"$ref": "#/$defs/Gone"}}}, blob="[1]")
    assert [row.path for row in root.rows()] == ["blob", "gone"]
    assert root.value() == {"blob": [1]}


def test_a_required_object_with_nothing_filled_in_is_sent_empty():
    schema = {"properties": {"options": {"properties": {"n": {"type": "integer"}}}}, "required": ["options"]}
    assert form(schema).value() == {"options": {}}
