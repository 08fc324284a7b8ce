import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from meshtui.errors import UsageError
from meshtui.notes.document import contain, join_sections, make_section, split_sections

PIECES = [
    *("# s.a", "# s.b", "# Other", "#", "## Fields", "   # s.b", "    # s.b", "# `s.b`", "s.b", "===", "text", ""),
    *("```", "````", "~~~", "   ```", "```python", "- ```", "> ```", "> # s.b", "- item", "2. item", "<!--", "<pre>"),
    *("<!-- definition: ab12 -->", "[link]:", "```\u00a0", "\x0c", "\u2028", "\r", "\0", "\ud800", "\t"),
]
markdown = st.lists(st.sampled_from(PIECES), max_size=12).map("\n".join)


def is_title(title):
    return title.startswith("s.")


@given(markdown.map(lambda text: text.replace("\r", "")))
def test_sections_hold_every_character_of_the_file(text):
    assert "".join(section.text for section in split_sections(text, is_title)) == text


@pytest.mark.long
@settings(max_examples=400)
@given(markdown)
@example("<!-- definition: ab12 -->\n2. item\n   ```\n# s.b\nplanted")
def test_no_note_can_leave_its_section_or_swallow_the_next(text):
    body = contain(text, "s.a".__eq__)
    written = join_sections([make_section("s.a", body, "ff"), make_section("s.z", "last", None)]).encode()
    read = [(item.title, item.body, item.stamp) for item in split_sections(written.decode(), is_title)]
    assert read == [("s.a", body, "ff"), ("s.z", "last", None)]
    assert contain(body, "s.a".__eq__) == body


def test_nesting_that_would_hide_later_sections_is_refused():
    assert contain("- " * 30 + "deep").endswith("deep")
    with pytest.raises(UsageError, match="line 3: lists or quotes are nested too deeply"):
        contain("fine\n\n" + "- " * 60 + "deep")
