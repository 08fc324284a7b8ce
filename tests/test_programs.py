import pytest
from hypothesis import given
from hypothesis import strategies as st

from meshtui.programs import quote_as_windows, quote_word, split_as_windows, split_command

words = st.lists(st.lists(st.sampled_from([*"a \"'\\=&^\t", "C:\\"])).map("".join), max_size=4)


@pytest.mark.parametrize(
    ("line", "split"),
    [
        (r'srv --dir="C:\My Docs" x', ["srv", r"--dir=C:\My Docs", "x"]),
        (r'"C:\Program Files\a.exe"  \\host\share\ ""', [r"C:\Program Files\a.exe", "\\\\host\\share\\", ""]),
        (r'"C:\My Docs\" --to="D:\" "E:\a b\\"', ["C:\\My Docs\\", "--to=D:\\", "E:\\a b\\"]),
        (r'''"{\"a\": 1}" "say ""hi""" \"''', ['{"a": 1}', 'say "hi"', '"']),
        (r"""'{"a": 1}' --name='x y' C:\O'Brien\it's""", ['{"a": 1}', "--name=x y", r"C:\O'Brien\it's"]),
        ("a \\\n  b ^\r\n c", ["a", "b", "c"]),
    ],
)
def test_a_windows_command_line_is_split_as_people_mean_it(line, split):
    assert split_as_windows(line) == split


def test_an_open_quote_is_refused():
    with pytest.raises(ValueError, match="No closing quotation"):
        split_as_windows(r'srv "C:\My Docs')


@given(words)
def test_quoted_words_split_back_as_they_were(words):
    assert split_as_windows(" ".join(map(quote_as_windows, words))) == words
    assert split_command(" ".join(map(quote_word, words))) == words
