import codecs
import json
import subprocess
import tomllib

import json5
import pytest
from hypothesis import given
from hypothesis import strategies as st

from meshtui.errors import ConfigError
from meshtui.workspace.connecting import json_text
from meshtui.workspace.connecting.documents import edit_document

ENTRY = {"command": "x", "args": ["y"]}


def adding(section):
    return lambda document: document.setdefault(section, {}).update(new=ENTRY)


def edited(path, text, change):
    path.write_bytes(text.encode())
    edit_document(path, change)
    return path.read_bytes().decode()


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ('{"s": {"a": "}//"}}', '{"s": {"a": "}//", "new": {"command": "x", "args": ["y"]}}}'),
        (
            '\ufeff// top\r\n{\r\n\t"s": {\r\n\t\t"a": 1.10 // why\r\n\t\t// "b": 2\r\n\t}\n}',
            '\ufeff// top\r\n{\r\n\t"s": {\r\n\t\t"a": 1.10, // why\r\n\t\t"new": {\r\n\t\t\t"command": "x",\r\n'
            '\t\t\t"args": [\r\n\t\t\t\t"y"\r\n\t\t\t]\r\n\t\t}\r\n\t\t// "b": 2\r\n\t}\n}',
        ),
        (
            '{"s": {"old": 1}, "s": {"a": 1, /* c */},}',
            '{"s": {"old": 1}, "s": {"a": 1, "new": {"command": "x", "args": ["y"]}, /* c */},}',
        ),
        ("// None yet.", "// None yet.\n" + json.dumps({"s": {"new": ENTRY}}, indent=2) + "\n"),
    ],
)
def test_an_entry_is_added_to_json_and_every_other_byte_stays(tmp_path, before, after):
    assert edited(tmp_path / "mcp.json", before, adding("s")) == after


VALUES = st.recursive(
    st.none() | st.integers(0, 2) | st.text('a"/*\\}é', max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["a", "b", '"//']), inner),
    max_leaves=8,
)
DOCUMENTS = st.fixed_dictionaries({}, optional=dict.fromkeys("abc", VALUES))


@pytest.mark.long
@given(DOCUMENTS, DOCUMENTS, st.data())
def test_any_change_to_json_in_any_layout_means_what_it_should(old, new, data):
    def gap():
        return data.draw(st.sampled_from(["", " ", "\n  ", ' // ",}\n', "/* ,\n] */"]))

    def written(value):
        if not isinstance(value, dict | list):
            return json.dumps(value)
        labels = [f"{json.dumps(key)}{gap()}:" for key in value] if isinstance(value, dict) else [""] * len(value)
        items, ends = (value.values(), "{}") if isinstance(value, dict) else (value, "[]")
        members = [gap() + label + gap() + written(item) + gap() for label, item in zip(labels, items, strict=True)]
        return ends[0] + ",".join(members) + ("," if members and data.draw(st.booleans()) else "") + gap() + ends[1]

    text = written(old)
    assert json5.loads(json_text.updated(text, old, new)) == new
    assert json_text.updated(text, old, old | {"d": new}).count("/* ,") == text.count("/* ,")


@pytest.mark.parametrize(
    "text",
    [
        "model = \"m\"  # mine\r\n\r\n[s.a]\r\ncommand = 'a'\r\n\r\n# About the screen.\r\n[tui]\r\nx = 1\r\n",
        's = { a = { command = "a" } }  # inline\n',
        's.a.command = "a"  # dotted',
        "[s.a]\n# one\n[other]\n# two\n[s.b]\n",
    ],
)
def test_toml_keeps_its_comments_in_any_layout(tmp_path, text):
    def change(document):
        document["s"]["a"]["enabled"] = False

    path, expected = tmp_path / "config.toml", tomllib.loads(text)
    for step in (adding("s"), change):
        step(expected)
        after = edited(path, text if step is not change else path.read_bytes().decode(), step)
        assert tomllib.loads(after) == expected
    assert all(line[line.index("#") :] in after for line in text.splitlines() if "#" in line)
    if "\r" in text:
        assert after.startswith(text.replace("'a'\r\n", "'a'\r\nenabled = false\r\n"))
        assert after.count("\n") == after.count("\r\n")


@pytest.mark.parametrize(
    ("name", "start", "mark", "end"), [("a.json", '{"args": [', "//", "]}\n"), ("a.toml", "args = [", "#", "]\n")]
)
def test_comments_in_a_list_stay_when_its_length_changes(tmp_path, name, start, mark, end):
    kept = f'  "srv", {mark} ours\n  {mark} "--read-only",\n  "/data",\n'
    words = ["tap", "--", "npx", "srv", "/data"]
    after = edited(tmp_path / name, f'{start}\n{kept}  "-v",\n{end}', lambda document: document.update(args=words))
    assert after == f'{start}\n  "tap",\n  "--",\n  "npx",\n{kept}{end}'


def test_a_link_and_a_mode_stay_and_each_backup_is_private_and_out_of_git(tmp_path, home):
    target, link = tmp_path / "dotfiles.json", tmp_path / "mcp.json"
    target.write_bytes(original := b'{"token": "secret"}')
    target.chmod(0o640)
    link.symlink_to(target)
    first = edit_document(link, adding("s")).backup
    second = edit_document(link, adding("t")).backup
    assert (link.is_symlink(), target.stat().st_mode & 0o777, first.stat().st_mode & 0o777) == (True, 0o640, 0o600)
    assert (first.read_bytes(), list(json.loads(second.read_text()))) == (original, ["token", "s"])
    assert sorted(tmp_path.iterdir()) == [target, link]
    subprocess.run(["git", "init", "-q", home], check=True)
    assert subprocess.check_output(["git", "-C", home, "status", "--porcelain", "-uall"]) == b""


def test_nothing_is_changed_without_a_backup_or_over_another_programs_save(tmp_path, home):
    path = tmp_path / "mcp.json"
    path.write_text("{}")

    def racing(document):
        path.write_text('{"theirs": 1}')
        document["ours"] = 1

    with pytest.raises(ConfigError, match="another program"):
        edit_document(path, racing)
    backups = home / ".local/share/meshtui/backups"
    backups.rename(home / "moved")
    backups.touch()
    with pytest.raises(ConfigError, match="backup could not be made"):
        edit_document(path, adding("s"))
    assert path.read_text() == '{"theirs": 1}'


def test_utf_16_as_powershell_saves_it_becomes_utf_8(tmp_path):
    path = tmp_path / "mcp.json"
    path.write_bytes(codecs.BOM_UTF16_LE + '{"é": 1}\r\n'.encode("utf-16-le"))
    edit_document(path, lambda document: document.update(a=2))
    assert path.read_bytes() == '{"é": 1, "a": 2}\r\n'.encode()
