import pytest
from hypothesis import given
from hypothesis import strategies as st

from meshtui.approvals import line_matching
from meshtui.approvals.line_matching import changes

texts = st.lists(st.sampled_from(["", "a", "b", "ab", "ba", "a\r", "\u2028"]), max_size=40).map("\n".join)


def numbered(numbers):
    return "\n".join(f"line {number}" for number in numbers)


def edits(before, after):
    return [(item.removed, item.added) for item in changes(before, after) if item.removed or item.added]


@pytest.mark.parametrize("windows", [(2, 4), line_matching._WINDOWS])
@given(before=texts, after=texts)
def test_the_changes_hold_every_line_of_both_texts(windows, before, after):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(line_matching, "_WINDOWS", windows)
        found = list(changes(before, after))
    for text, side in ((before, "removed"), (after, "added")):
        lines = "".join(item.kept + getattr(item, side) for item in found).replace(line_matching._NO_NEWLINE, "")
        assert lines == (text and text.removesuffix("\n") + "\n")
    assert any(item.removed or item.added for item in found) == (before != after)
    assert all(part.endswith("\n") for item in found for part in item if part)
    assert all(item.removed or item.added for item in found[:-1])


def test_scattered_edits_in_a_long_file_are_each_found():
    after = numbered(number if number % 10 else f"{number}!" for number in range(20_000))
    assert edits(numbered(range(20_000)), after) == [(f"line {n}\n", f"line {n}!\n") for n in range(0, 20_000, 10)]


def test_an_insertion_longer_than_the_first_window_is_not_shown_as_a_removal():
    inserted = range(-5_000, 0)
    after = numbered([0, *inserted, *range(1, 29_999), "end"])
    assert edits(numbered(range(30_000)), after) == [("", numbered(inserted) + "\n"), ("line 29999\n", "line end\n")]


def test_a_single_insertion_of_any_length_is_found():
    inserted = range(-40_000, 0)
    assert edits(numbered(range(100)), numbered([0, *inserted, *range(1, 100)])) == [("", numbered(inserted) + "\n")]


def test_lines_near_the_end_of_a_window_are_matched_with_those_beyond_it():
    after = numbered([*range(-100, 0), *range(2_999), "end"])
    assert [removed for removed, _ in edits(numbered(range(3_000)), after)] == ["", "line 2999\n"]


@pytest.mark.parametrize("every", [1, 10])
def test_the_first_change_is_found_without_comparing_the_rest(monkeypatch, every):
    places, read = [], line_matching._lines
    monkeypatch.setattr(line_matching, "_lines", lambda text, at, most: places.append(at) or read(text, at, most))
    after = numbered(number if number % every else "edited" for number in range(40_000)) + "\n"
    assert next(changes(numbered(range(40_000)), after)).added.startswith("line edited\n")
    assert set(places) == {0}
