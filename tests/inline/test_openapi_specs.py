"""Specs as people write them, against a route that echoes what it was sent."""

import json
from urllib.parse import parse_qsl, unquote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from meshtui import ToolError
from meshtui.errors import ConfigError
from meshtui.inline.openapi.encoding import encode
from meshtui.inline.openapi.operations import read_operations
from meshtui.inline.openapi.spec import Spec, parse_spec

YAML = """
openapi: 3.0.3
x-shared: &text {type: string}
paths:
  /lights/{id}:
    parameters: [{$ref: "#/components/parameters/Id"}]
    post:
      operationId: lights/set
      parameters:
        - {name: id, in: query, schema: {<<: *text, enum: [on, NO, 2024-01-01, 12:30]}}
      requestBody:
        content: {application/merge-patch+json: {schema: {$ref: "#/components/schemas/Light"}}}
      responses: {200: {description: fine}}
    get:
      parameters: [{$ref: "other.yaml#/Id"}]
  /raw:
    post: {requestBody: {content: {"image/*": {}}}}
components:
  parameters:
    Id: {name: id, in: path, schema: {type: integer, minimum: 0, exclusiveMinimum: true}}
  schemas:
    Light:
      required: [serial, colour]
      properties:
        serial: {type: string, readOnly: true}
        colour: {type: string, enum: [red], nullable: true}
"""


def operations(paths, **rest):
    return read_operations(Spec({"openapi": "3.1.0", "paths": paths, **rest}), ())


def encoded(value, place, **declared):
    path = "/{c}" if place == "path" else "/"
    (operation,) = operations({path: {"get": {"parameters": [{"name": "c", "in": place, **declared}]}}}).values()
    request = encode(operation, {"c": value}, None)
    return request.path[1:] + request.query


@pytest.fixture
def load(serve, project, shop_url):
    def with_spec(text, **settings):
        (project.root / "spec.yaml").write_text(text, encoding="utf-8-sig", newline="\r\n")
        return serve(**{"openapi": "spec.yaml", "base_url": f"{shop_url}/echo/?key=1", "paths": ["."], **settings})

    return with_spec


async def test_a_yaml_spec_means_what_openapi_says(load):
    mesh = await load(YAML)
    for word in ("on", "NO", "2024-01-01"):
        result = await mesh.call("it", "lights_set", {"id": 1, "id_query": word, "body": {"colour": None}})
        sent = {"target": f"/echo/lights/1?key=1&id={word}", "type": "application/merge-patch+json"}
        assert result["body"] == sent | {"body": '{"colour":null}'}


async def test_an_operation_that_needs_another_file_says_so(load):
    with pytest.raises(ToolError, match="bundle the spec"):
        await (await load(YAML)).call("it", "get_lights_id", {"id": 1})


async def test_a_file_can_be_the_whole_body(load, project):
    (project.root / "a.png").write_text("pixels")
    result = await (await load(YAML)).call("it", "post_raw", {"body": "a.png"})
    assert (result["body"]["type"], result["body"]["body"]) == ("image/png", "pixels")


async def test_swagger_2_is_read(load):
    ids = {"name": "ids", "in": "query", "type": "array", "items": {"type": "integer"}}
    paths = {
        "/a": {"post": {"parameters": [ids, {"name": "pet", "in": "body", "schema": {"$ref": "#/definitions/Pet"}}]}},
        "/b": {"post": {"parameters": [{"name": "name", "in": "formData", "type": "string", "required": True}]}},
    }
    mesh = await load(json.dumps({"swagger": "2.0", "paths": paths, "definitions": {"Pet": {"type": "object"}}}))
    sent = (await mesh.call("it", "post_a", {"ids": [1, 2], "body": {"a": 1}}))["body"]
    assert sent == {"target": "/echo/a?key=1&ids=1,2", "type": "application/json", "body": '{"a":1}'}
    assert (await mesh.call("it", "post_b", {"body": {"name": "a b"}}))["body"]["body"] == "name=a%20b"


async def test_a_spec_alone_does_not_decide_where_headers_go(load, shop_url):
    text = YAML + f"servers: [{{url: '{shop_url}/{{base}}', variables: {{base: {{default: echo}}}}}}]"
    assert (await (await load(text, base_url="")).call("it", "lights_set", {"id": 1}))["status"] == 200
    with pytest.raises(ToolError, match="Set base_url"):
        await (await load(text, base_url="", headers={"X-Key": "mine"})).call("it", "lights_set", {"id": 1})


@pytest.mark.parametrize(
    ("place", "style", "explode", "expected"),
    [
        ("path", "simple", False, ["a", "a,b", "R,1,S,2"]),
        ("path", "simple", True, ["a", "a,b", "R=1,S=2"]),
        ("path", "label", True, [".a", ".a.b", ".R=1.S=2"]),
        ("path", "matrix", False, [";c=a", ";c=a,b", ";c=R,1,S,2"]),
        ("path", "matrix", True, [";c=a", ";c=a;c=b", ";R=1;S=2"]),
        ("query", "form", False, ["c=a", "c=a,b", "c=R,1,S,2"]),
        ("query", "form", True, ["c=a", "c=a&c=b", "R=1&S=2"]),
        ("query", "spaceDelimited", False, ["c=a", "c=a%20b", "c=R%201%20S%202"]),
        ("query", "pipeDelimited", False, ["c=a", "c=a%7Cb", "c=R%7C1%7CS%7C2"]),
        ("query", "deepObject", True, ["c=a", "c%5B0%5D=a&c%5B1%5D=b", "c%5BR%5D=1&c%5BS%5D=2"]),
    ],
)
def test_each_style_is_encoded_as_the_standard_shows(place, style, explode, expected):
    values = ["a", ["a", "b"], {"R": 1, "S": 2}]
    assert [encoded(value, place, style=style, explode=explode) for value in values] == expected


@given(st.text(st.characters(codec="utf-8") | st.sampled_from("%&=?v+;,/20")), st.booleans())
def test_any_text_survives_a_url(text, as_list):
    assert parse_qsl(encoded([text] if as_list else text, "query"), keep_blank_values=True) == [("c", text)]
    segment = encoded(f"x{text.replace('.', '')}", "path")
    assert unquote(segment) == f"x{text.replace('.', '')}" and not set(segment) & set("/?#")


def test_operations_with_one_id_get_names_that_do_not_depend_on_order():
    paths = {path: {"get": {"operationId": "same"}} for path in ("/a", "/b")}
    one, other = (
        {name: op.path for name, op in operations(dict(order(paths.items()))).items()} for order in (list, reversed)
    )
    assert one == other and len(one) == 2


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("<html>Swagger UI</html>", "no `openapi` key"),
        ("openapi: [3\npaths: {", "line"),
        ("a: " + "[" * 5000, "nest"),
        ("a: &a [*a]", "nested too deeply"),
        ("a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(30)), "aliases"),
    ],
    ids=["page", "syntax", "deep", "cycle", "aliases"],
)
def test_what_is_not_a_spec_is_refused_with_the_cause(text, why):
    with pytest.raises(ConfigError, match=why):
        parse_spec(text.encode(), "spec.yaml")
