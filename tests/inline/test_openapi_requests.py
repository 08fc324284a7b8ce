"""The rarer ways in which a spec shapes a request, against a route that echoes what it was sent."""

import json
from email import message_from_string

import httpx2
import pytest

from meshtui import ToolError
from meshtui.errors import ArgumentError
from meshtui.inline.openapi.bases import Bases
from meshtui.inline.openapi.spec import SpecError
from tests.inline import shop
from tests.inline.test_openapi_specs import encoded
from tests.mocks.http_server import HttpServer, Reply

TEXT = {"type": "string"}
JSON = "application/json"
AS_JSON = {"contentType": JSON}


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


@pytest.fixture
def load(serve, project, shop_url):
    def with_spec(paths, schemas=None, version="3.1.0", **settings):
        spec = {"openapi": version, "servers": [{"url": f"{shop_url}/echo"}], "paths": paths}
        (project.root / "spec.json").write_text(json.dumps(spec | {"components": {"schemas": schemas or {}}}))
        (project.root / "a.png").write_text("pixels")
        return serve(openapi="spec.json", paths=["."], **settings)

    return with_spec


def posting(kind, schema, **content):
    return {"post": {"requestBody": {"content": {kind: {"schema": schema, **content}}}}}


async def parts(mesh, name, body):
    sent = (await mesh.call("it", name, {"body": body}))["body"]
    form = message_from_string(f"Content-Type: {sent['type']}\n\n{sent['body']}").get_payload()
    return [(part.get_filename(), part["content-type"], part.get_payload()) for part in form]


async def test_each_field_of_a_multipart_form_goes_as_its_spec_says(load):
    file, pdf = ("a.png", "image/png", "pixels"), ("a.png", "application/pdf", "pixels")
    cases = [
        ({}, {}, "a.png", [file]),
        ({"description": "Any"}, {}, "a.png", [file]),
        ({"type": "array", "items": ref("Raw")}, {}, ["a.png"] * 2, [file] * 2),
        ({"contentMediaType": "application/pdf"}, {}, "a.png", [pdf]),
        (TEXT | {"contentMediaType": "application/pdf"}, {}, "a.png", [pdf]),
        (TEXT | {"format": "binary"}, {"contentType": "application/pdf"}, "a.png", [pdf]),
        (TEXT, {"contentType": "image/jpeg, image/png"}, "a.png", [file]),
        (TEXT | {"contentMediaType": "image/png", "contentEncoding": "base64"}, {}, "AAAA", [(None, None, "AAAA")]),
        (TEXT | {"contentMediaType": "application/json"}, {}, "[1]", [(None, "application/json", "[1]")]),
        (TEXT, {}, "a.png", [(None, None, "a.png")]),
        (TEXT, {"contentType": "text/csv"}, "a,b", [(None, "text/csv", "a,b")]),
        ({}, {"contentType": "application/ld+json"}, {"a": 1}, [(None, "application/ld+json", '{"a":1}')]),
        ({"type": "array"}, {"explode": False}, ["a b", "c"], [(None, None, "a b,c")]),
        (TEXT, AS_JSON, '{"a": 1}', [(None, JSON, '{"a": 1}')]),
        (TEXT, AS_JSON, "NaN", [(None, JSON, '"NaN"')]),
        ({"type": "array"}, AS_JSON, [1, '{"a":1}'], [(None, JSON, "1"), (None, JSON, '{"a":1}')]),
        ({"type": "array"}, AS_JSON, "[1,2]", [(None, JSON, "[1,2]")]),
        ({"type": "object"}, {"contentType": "text/plain"}, {"a": 1}, [(None, JSON, '{"a":1}')]),
        ({"default": 5}, {}, 7, [(None, None, "7")]),
        ({"examples": ["b.png"]}, {}, "a.png", [(None, None, "a.png")]),
        ({"pattern": "png$"}, {}, "a.png", [(None, None, "a.png")]),
        ({"description": "free text"}, {}, "a.png", [(None, None, "a.png")]),
        ({"title": "Value"}, {}, "/no/such " * 600, [(None, None, "/no/such " * 600)]),
        ({"type": "array", "items": {}}, {}, ["x", 1], [(None, None, "x"), (None, None, "1")]),
        (TEXT | {"contentMediaType": "application/xml"}, {}, "<a/>", [(None, "application/xml", "<a/>")]),
        (TEXT | {"contentMediaType": "text/csv"}, {}, "a.png", [("a.png", "text/csv", "pixels")]),
        ({}, {}, True, [(None, None, "true")]),
        ({}, {}, {"a": 1}, [(None, JSON, '{"a":1}')]),
        ({}, {}, {"$text": "a.png"}, [(None, None, "a.png")]),
        (TEXT, {"contentType": "image/png"}, {"$text": "AAAA"}, [(None, "image/png", "AAAA")]),
    ]
    paths = {
        f"/{number}": posting("multipart/form-data", {"allOf": [{"properties": {"f": schema}}]}, encoding={"f": how})
        for number, (schema, how, _, _) in enumerate(cases)
    }
    paths["/any"] = posting("multipart/form-data", {"properties": {"t": TEXT}, "additionalProperties": ref("Raw")})
    paths["/xml"] = posting("multipart/form-data", {}, encoding={"f": {"contentType": "application/xml"}})
    paths["/many"] = posting("multipart/form-data", {"properties": {"userFiles": {"type": "array", "items": {}}}})
    mesh = await load(paths, {"Raw": {}})
    with pytest.raises(ToolError, match="userFiles was taken for a file"):
        await parts(mesh, "post_many", {"userFiles": ["a.png", "mistyped.png"]})
    for number, (_, _, value, expected) in enumerate(cases):
        assert await parts(mesh, f"post_{number}", {"f": value}) == expected, cases[number]
    assert await parts(mesh, "post_any", {"t": "a.png", "other": "a.png"}) == [(None, None, "a.png"), file]
    with pytest.raises(ToolError, match="sent as application/xml"):
        await parts(mesh, "post_xml", {"f": {"a": 1}})
    with pytest.raises(ToolError, match=r'(?s)f was taken for a file.*is not a file.*give \{"\$text"'):
        await parts(mesh, "post_0", {"f": "some words"})


async def test_only_what_is_uploaded_is_described_as_a_path(load):
    form = {"properties": {"binary": {"format": "binary"}, "untyped": {}}}
    paths = {"/form": posting("multipart/form-data", ref("Form")), "/json": posting("application/json", ref("Form"))}
    mesh = await load(paths, {"Form": form}, version="3.0.3")
    assert await parts(mesh, "post_form", {"untyped": "a.png"}) == [(None, None, "a.png")]
    assert [json.dumps(tool).count("The path of a file") for tool in mesh.servers["it"].tools] == [1, 0]


async def test_a_frameworks_own_form_of_files_and_json_is_filled(serve, project, shop_url):
    (project.root / "a.png").write_bytes(b"\xff")
    mesh = await serve(openapi=f"{shop_url}/openapi.json", paths=["."])
    for cover, kind in (("a.png", "image/png"), (None, None)):
        body = {"scan": "a.png", "details": '{"name": "deed"}', "cover": cover}
        assert (await mesh.call("it", "file_document", {"body": body}))["body"] == ["ff", "deed", kind]


async def test_an_urlencoded_field_follows_its_encoding(load):
    encoding = {"ids": {"contentType": "application/json"}, "path": {"allowReserved": True}}
    mesh = await load({"/f": posting("application/x-www-form-urlencoded", {}, encoding=encoding)})
    sent = await mesh.call("it", "post_f", {"body": {"ids": [1, 2], "path": "a/b"}})
    assert sent["body"]["body"] == "ids=%5B1%2C2%5D&path=a/b"
    sent = await mesh.call("it", "post_f", {"body": {"ids": "[1,2]", "path": {"a": 1}}})
    assert sent["body"]["body"] == "ids=%5B1%2C2%5D&path=%7B%22a%22:1%7D"


def test_reserved_signs_pass_where_allowed_but_cannot_add_a_parameter():
    assert encoded("a/b:c,d%20é 5%", "query", allowReserved=True) == "c=a/b:c,d%20%C3%A9%205%25"
    assert encoded("a&admin=1#+%26", "query", allowReserved=True) == "c=a%26admin%3D1%23%2B%26"
    assert encoded("a/b", "path", allowReserved=True) == "a%2Fb"


def test_a_list_in_an_exploded_object_repeats_its_key_and_deeper_values_are_refused():
    assert encoded({"tag": ["a", "b c"], "n": 1, "no": None}, "query") == "tag=a&tag=b%20c&n=1"
    for value, declared in (({"a": {"b": 1}}, {}), ({"a": [[1]]}, {}), ({"a": [1]}, {"explode": False})):
        with pytest.raises(ToolError, match="nested value"):
            encoded(value, "query", **declared)


async def test_a_read_only_property_is_not_demanded_however_the_schema_is_composed(load):
    own = {"properties": {"id": {"readOnly": True}}}
    schemas = {"Own": own, "Id": {"readOnly": True}, "Base": {"required": ["id", "name"], "properties": {"name": TEXT}}}
    bodies = [
        {"allOf": [ref("Own")], "required": ["id", "name"]},
        {"allOf": [ref("Own"), {"required": ["id", "name"]}]},
        {"allOf": [ref("Base"), own]},
        {"required": ["id", "name"], "properties": {"id": {"allOf": [ref("Id")]}}},
        ref("Base"),
    ]
    mesh = await load({f"/{n}": posting("application/json", body) for n, body in enumerate(bodies)}, schemas)
    for number in range(4):
        await mesh.call("it", f"post_{number}", {"body": {"name": "a"}})
        with pytest.raises(ArgumentError, match="name"):
            await mesh.call("it", f"post_{number}", {"body": {}})
    with pytest.raises(ArgumentError, match="id"):
        await mesh.call("it", "post_4", {"body": {"name": "a"}})


async def test_an_operations_own_server_is_used_and_credentials_go_to_no_new_origin(load, shop_url):
    other = HttpServer(lambda request: Reply(200, {"at": request.path}))
    paths = {
        "/a": {"servers": [{"url": f"{shop_url}/echo/v2"}], "get": {}},
        "/b": {"servers": [{"url": "/unused"}], "get": {"servers": [{"url": f"{other.origin}/up"}]}},
    }
    try:
        mesh = await load(paths, base_url=f"{shop_url}/echo", headers={"X-Key": "mine"})
        assert (await mesh.call("it", "get_a"))["body"]["target"] == "/echo/v2/a"
        assert shop.seen[-1].headers["x-key"] == "mine"
        with pytest.raises(ToolError, match=f"sends it to {other.origin}/up"):
            await mesh.call("it", "get_b")
        assert other.requests == []
        assert (await (await load(paths)).call("it", "get_b"))["body"] == {"at": "/up/b"}
    finally:
        other.stop()


@pytest.mark.parametrize(
    ("base", "own", "expected"),
    [
        ("/x", "https://api.test/v1", "/x"),
        ("/x", "https://api.test/v1/files", "/x/files"),
        ("/x", "https://second.test/api/v1/files", "/x/files"),
        ("/x", "/v1", "/x"),
        ("/x", "https://gateway.test/x/v2", "/x/v2"),
        ("/x", "https://api.test/v12", None),
        ("/x", "/v2", None),
        ("/x", "https://gateway.test/v2", None),
        ("/gw/shop/v1", "https://api.test/v2", "/gw/shop/v2"),
        ("/gw/shop/v1", "/", "/gw/shop"),
        ("/gw/shop/v1", "v2", "/gw/shop/v2"),
        ("/gw/shop/v1", "https://api.test/v1/../../admin", "/gw/shop/admin"),
        ("/v1", "https://api.test/v2", "/v2"),
        ("", "/v2", "/v2"),
        ("", "http://gateway.test/v2", None),
        ("", "//files.test", None),
        ("", "https://gateway.test@files.test", None),
    ],
)
def test_base_url_stands_in_for_the_specs_servers_and_keeps_its_prefix(base, own, expected):
    roots = ("https://api.test/v1", "https://bad:port", "https://second.test/api/v1")
    bases = Bases(httpx2.URL(f"https://u:p@gateway.test{base}?key=1"), roots, None, is_confined=True)
    try:
        chosen = str(bases.choose([{"url": own}]))
    except SpecError:
        chosen = None
    assert chosen == (expected and f"https://u:p@gateway.test{expected}?key=1")


async def test_base_url_stands_in_for_a_later_server_of_the_spec(serve, project, shop_url):
    servers = [{"url": "https://api.test/v1"}, {"url": "https://second.test/v1"}]
    spec = {"openapi": "3.1.0", "servers": servers, "paths": {"/a": {"get": {"servers": servers[1:]}}}}
    (project.root / "spec.json").write_text(json.dumps(spec))
    mesh = await serve(openapi="spec.json", base_url=f"{shop_url}/echo")
    assert (await mesh.call("it", "get_a"))["body"]["target"] == "/echo/a"


async def test_half_an_emoji_in_a_response_is_replaced(load):
    api = HttpServer(lambda request: Reply(200, {"cut": "a\ud83d"}))
    try:
        mesh = await load({"/a": {"get": {"summary": "Cut \ud83d"}}}, base_url=api.origin)
        assert (await mesh.call("it", "get_a"))["body"] == {"cut": "a\ufffd"}
    finally:
        api.stop()
