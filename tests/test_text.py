import subprocess
import sys
import unicodedata

import emoji
import pytest
import regex
from hypothesis import given
from hypothesis import strategies as st

from meshtui.invisible import spell_out
from meshtui.text import one_line, visible

EVERY_CHARACTER = "".join(map(chr, range(sys.maxunicode + 1)))


def escaped(text):
    return text.encode("unicode_escape").decode()


def tags(text):
    return "".join(chr(0xE0000 + ord(letter)) for letter in text)


def test_every_ignorable_control_and_format_character_is_spelled_out():
    hidden = set(regex.findall(r"\p{Default_Ignorable_Code_Point}", EVERY_CHARACTER))
    hidden |= {sign for sign in EVERY_CHARACTER if unicodedata.category(sign) in ("Cc", "Cf", "Cs", "Zl", "Zp")}
    assert {"\xad", "\u3164", "\U000e0100", "\x1b"} <= hidden
    assert [sign for sign in hidden - {"\t", "\n"} if visible(f"a{sign}b") != f"a{escaped(sign)}b"] == []


def test_the_quick_path_agrees_with_unicodes_data():
    assert [sign for sign in EVERY_CHARACTER[:0x3100] if visible(sign * 7) != spell_out(sign * 7)] == []


def test_every_emoji_stays_as_it_is():
    assert [sign for sign in emoji.EMOJI_DATA if visible(f"a {sign}{sign} b") != f"a {sign}{sign} b"] == []


@pytest.mark.parametrize(
    "text",
    [
        "می\u200cخواهم کتاب\u200cها",
        "۱۴۰۳ ه\u200d.ش",
        "क्\u200dष क्\u200cष",
        "র\u200d্যাব",
        "ශ්\u200dරී",
        "അവന്\u200d വന്നു",
        "\u06dd١٢",
        "Vie\u0323\u0302t, בְּרֵאשִׁ֖ית, \u1112\u1161\u11ab",
        "10\xa0km\u202f!",
        "山田\u3000太郎",
        "⠓⠊\u2800⠽",
        "☺\ufe0e",
    ],
)
def test_ordinary_writing_stays_as_it_is(text):
    assert visible(text) == text


@pytest.mark.parametrize(
    ("before", "hidden", "after"),
    [
        ("❤", "\ufe0f" * 200, ""),
        ("❤", "\ufe0f\ufe0e", ""),
        ("😀", "\ufe01", ""),
        ("葛", "\U000e0142", ""),
        ("1", "\ufe0f", "2"),
        ("👨", "\u200d\u200d", "👩"),
        ("🍎", "\u200d", "🍎"),
        ("👨", "\u200d", ""),
        ("🏴", tags("secret\x7f"), ""),
        (f"🏴{tags('gbsct')}\U000e007f ", tags("x"), ""),
        ("می", "\u200c\u200c", "خواهم"),
        ("می", "\u200d", "خواهم"),
        ("می", "\u200c", " "),
        ("د", "\u200c", "ر"),
        ("क्", "\u200d\u200c", "ष"),
        ("क", "\u200d", "ष"),
        ("a्", "\u200d", "b"),
        ("a", "\u0301\u0302" * 20, ""),
        ("a", "\xa0\xa0", "b"),
        ("a ", "\xa0", "b"),
        ("a", "\u2003", "b"),
        ("a", "\u2800", "b"),
        ("a", "\ue000\U0010ffff", "b"),
    ],
)
def test_a_run_of_invisible_characters_or_one_that_shapes_nothing_is_spelled_out(before, hidden, after):
    assert visible(before + hidden + after) == before + escaped(hidden) + after


@given(st.text("a1 ❤👨👩🔥🏴یدक्\u0301\u20e3\u200c\u200d\ufe0f\xa0\U000e0067\U000e007f", max_size=12))
def test_spelling_out_loses_nothing(text):
    assert visible(text).encode("ascii", "backslashreplace").decode("unicode_escape") == text


def test_one_line_folds_only_plain_white_space():
    assert one_line(" a\r\n\tb\x1f\x85\u2028\u2003c ") == r"a b\x1f\x85\u2028\u2003c"
    assert one_line("\xad" * 100, 9) == r"\xad\xad…"


def test_plain_text_and_the_screens_own_signs_load_no_unicode_tables():
    code = (
        "import sys, meshtui.cli; from meshtui.text import visible; visible('\\x1b café … ••• → ✓ ⚠ │');"
        "print({'regex', 'emoji'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


async def test_the_proposals_command_spells_out_invisible_characters(project, mesh):
    await mesh.as_agent("robot").run(r'await mock.bump(tag="ok ❤\ufe0f \u3164\xad." + "\ufe01" * 200)')
    assert "ok ❤\ufe0f " + r"\u3164\xad." + r"\ufe01" * 200 in project.cli("proposals").stdout
