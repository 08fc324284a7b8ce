import pytest

from meshtui.calls.templates import arguments_schema, fill_template, template_arguments
from meshtui.errors import ArgumentError


def test_variables_of_a_segment_a_query_or_a_fragment_are_optional():
    template = "doc://{book}{/page}{?lang,size}{#section}"
    assert template_arguments(template) == {"book": True, "page": False, "lang": False, "size": False, "section": False}
    assert fill_template(template, {"book": "a b", "page": "2", "size": "9"}) == "doc://a%20b/2?size=9"


@pytest.mark.parametrize("template", ["doc://{book", "doc://{}", "doc://{a:b}", "doc://{a{b}}"])
def test_a_malformed_template_is_named(template):
    with pytest.raises(ArgumentError, match="is not a URI template"):
        fill_template(template, {})


@pytest.mark.parametrize(
    ("template", "values", "uri"),
    [
        ("repo://{o}/contents{/path*}", {"o": "a/b", "path": "src/a b.py"}, "repo://a%2Fb/contents/src/a%20b.py"),
        ("repo://contents{/path*}", {"path": "/src/"}, "repo://contents/src/"),
        ("repo://contents{/path*}", {"path": "a?b#c"}, "repo://contents/a%3Fb%23c"),
        ("repo://contents{/path*}", {}, "repo://contents"),
        ("repo://contents{/path*}{#section}", {"path": "", "section": ""}, "repo://contents"),
        ("repo://contents{/one}", {"one": "a/b"}, "repo://contents/a%2Fb"),
        ("file:///{+path}{#section}", {"path": "a/b", "section": "c d"}, "file:///a/b#c%20d"),
        ("doc://a{.ext*}{;v}", {"ext": "tar.gz"}, "doc://a.tar.gz"),
        ("doc://a{?tag*,q}", {"tag": "x,y", "q": "x,y"}, "doc://a?tag=x&tag=y&q=x%2Cy"),
        ("g://{path*}", {"path": "a/b c,d?#%.py"}, "g://a/b%20c%2Cd%3F%23%25.py"),
        ("g://{o}/{file-path*}/raw{?v}", {"o": "a/b", "file-path": "c/d", "v": "1"}, "g://a%2Fb/c/d/raw?v=1"),
        ("doc://{id:2}/{id}", {"id": "abcd"}, "doc://ab/abcd"),
    ],
)
def test_a_template_is_filled_as_its_server_expects(template, values, uri):
    assert fill_template(template, values) == uri


def test_a_form_demands_only_what_has_no_separator_of_its_own():
    schema = arguments_schema({"uriTemplate": "x://{a}/{+b}{/c*}{.d}{;e}{?f}{&g}{#h}"})
    assert (schema["required"], len(schema["properties"])) == (["a", "b"], 8)
