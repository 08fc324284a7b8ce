import pytest

from meshtui.editor import lines


@pytest.mark.parametrize(
    ("before", "width"),
    [
        ("if a:", 4),
        ("    for a in b:  # why", 8),
        ("f(", 4),
        ("    x = 1", 4),
        ("    return x", 0),
        ("# note:", 0),
        ("'''text:", 0),
        ("x = 1  # note:", 0),
        ("if a:\n    f(a,\n      b)", 4),
    ],
)
def test_a_new_line_is_indented_as_python_needs(before, width):
    assert lines.next_margin(before) == " " * width


def test_toggling_comments_twice_changes_nothing():
    block = ["    if a:", "", "        # why", "        b"]
    assert lines.toggle_comment(block) == ["    # if a:", "", "    #     # why", "    #     b"]
    assert lines.toggle_comment(lines.toggle_comment(block)) == block


def test_a_selection_keeps_its_line_numbers_and_loses_its_indentation():
    code = "if a:\n    b = 1\n    c = 2\n"
    assert lines.placed(code, code.index("b"), len(code)) == "\nb = 1\nc = 2\n"
    assert lines.placed(code, code.index("2"), len(code) - 1) == "\n\n2"
