import pytest

from meshtui.calls.templates import fill_template, template_arguments
from meshtui.errors import ArgumentError


def test_variables_of_a_query_or_a_fragment_are_optional():
    template = "doc://{book}{/page}{?lang,size}{#section}"
    assert template_arguments(template) == {"book": True, "page": True, "lang": False, "size": False, "section": False}
    assert fill_template(template, {"book": "a b", "page": "2", "size": "9"}) == "doc://a%20b/2?size=9"


@pytest.mark.parametrize("template", ["doc://{book", "doc://{}", "doc://{a:b}", "doc://{a{b}}"])
def test_a_malformed_template_is_named(template):
    with pytest.raises(ArgumentError, match="is not a URI template"):
        fill_template(template, {})
