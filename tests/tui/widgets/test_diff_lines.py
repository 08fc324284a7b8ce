from meshtui.approvals.diffs import Diff
from meshtui.tui.widgets.diff_lines import Limits, diff_lines
from meshtui.workspace.masking import Masker


def shown(before, after, **limits):
    lines = diff_lines(Diff("", "\n".join(before), "\n".join(after)), Masker(), Limits(**limits))
    return [line.margin.plain + line.body.plain for line in lines]


def test_a_change_has_three_lines_of_context_and_the_rest_is_counted():
    assert shown("abcdefghijklmnopqrstu", "abcdeFghijklmNopqrstu") == [
        *("  ⋯ 2 unchanged lines", "  c", "  d", "  e", "- f", "+ F", "  g", "  h", "  i"),
        *("  ⋯ 1 unchanged line", "  k", "  l", "  m", "- n", "+ N", "  o", "  p", "  q", "  ⋯ 4 unchanged lines"),
    ]
    assert shown("abcde", "AbcdE") == ["- a", "+ A", "  b", "  c", "  d", "- e", "+ E"]
    assert shown("", "ab") == ["+ a", "+ b"]


def test_a_diff_that_is_cut_short_says_how_much_is_left():
    warning = "⚠ The rest of the diff is not shown. It covers {} and {}."
    assert shown("abcdef", "ABCDE", lines=2) == ["- a", "- b", warning.format("4 old lines", "5 new lines")]
    assert shown(["a"], ["bcdefg"], characters=5) == ["- a", "+ bcd", warning.format("0 old lines", "1 new line")]
    assert shown("a", "b", lines=2) == ["- a", "+ b"]


def test_the_part_of_a_line_that_changed_stands_out():
    lines = diff_lines(Diff("", "x = load_cfg()", "x = load\xad_config()"), Masker())
    assert [line.body.plain[span.start : span.end] for line in lines for span in line.body.spans] == [
        "_cf",
        "\\xad_confi",
    ]
