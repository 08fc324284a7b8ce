"""Each matcher, asked as a rule that permits and as one that restricts."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from meshtui.trust.rules import rulebook
from meshtui.trust.rules.conditions import Arguments
from meshtui.workspace.config.launch import resolve_launch
from meshtui.workspace.config.rules import ArgumentRule
from meshtui.workspace.config.settings import ServerConfig

YES, NO, UNJUDGED = (True, True), (False, False), (False, True)
MISSING = object()


def server_at(root, **settings):
    config = ServerConfig(**(settings or {"inline": "filesystem"}))
    return rulebook.Rulebook(resolve_launch("s", config, Path(root).resolve()), config)


def books_of(condition, server):
    """One with an `allow` rule, and one with a `deny` rule."""
    rules = [[ArgumentRule(tool="t", when={"x": condition}, then=then)] for then in ("allow", "deny")]
    return [rulebook.Rulebook(server.launch, server.settings.model_copy(update={"rules": own})) for own in rules]


def ask(books, arguments):
    return tuple(book.strictest("t", Arguments(arguments, book.paths)) is not None for book in books)


def answers(condition, value, server=None, **others):
    """Whether an `allow` rule matches, and whether a `deny` rule does."""
    return ask(books_of(condition, server or server_at(".")), others if value is MISSING else {"x": value, **others})


@pytest.mark.parametrize(
    ("condition", "value", "expected"),
    [
        ({"equals": 1}, 1.0, YES),
        ({"equals": 1}, 2, NO),
        ({"equals": 1}, True, UNJUDGED),
        ({"equals": False}, 0, UNJUDGED),
        ({"equals": False}, False, YES),
        ({"equals": "1"}, 1, UNJUDGED),
        ({"equals": "a"}, MISSING, UNJUDGED),
        ({"equals": "a"}, None, UNJUDGED),
        ({"equals": {"a": [1]}}, {"a": [True]}, NO),
        ({"equals": ["a", "b"]}, ["a", "b"], YES),
        ({"equals": ["a", "b"]}, "a", UNJUDGED),
        ({"one_of": ["a", "b"]}, ["b", "a"], YES),
        ({"one_of": ["a", "b"]}, ["a", "c"], (False, True)),
        ({"one_of": ["a", "b"]}, ["c", "d"], NO),
        ({"one_of": ["a", "b"]}, [], UNJUDGED),
        ({"one_of": ["a", "b"]}, [["a"]], UNJUDGED),
        ({"one_of": ["a"]}, ["a"] * 1001, UNJUDGED),
        ({"max": 10}, 10, YES),
        ({"max": 0}, 0.5, NO),
        ({"max": 10}, True, UNJUDGED),
        ({"max": 10}, "3", UNJUDGED),
        ({"max": 10}, float("nan"), UNJUDGED),
        ({"max": 10, "one_of": [5, 50]}, 50, NO),
        ({"absent": True}, MISSING, YES),
        ({"absent": True}, "", NO),
    ],
)
def test_values_are_compared_as_json(condition, value, expected):
    assert answers(condition, value) == expected


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://EXAMPLE.com:8443/a?b=c", YES),
        ("https://example.com.other.test/", NO),
        ("https://www.example.com/", NO),
        ("https://other.test/example.com", NO),
        ("https://other.test\\@example.com/", UNJUDGED),
        ("https://other.test@example.com/", UNJUDGED),
        ("https://exam\tple.com/", UNJUDGED),
        ("https://example.com./", UNJUDGED),
        ("https://ｅxample.com/", UNJUDGED),
        ("https://example.com:x/", UNJUDGED),
        ("http://0xc0.0.2.1/", UNJUDGED),
        ("file://example.com/a", UNJUDGED),
        ("example.com", UNJUDGED),
    ],
)
def test_a_host_is_exactly_that_host(url, expected):
    assert answers({"host": "example.com"}, url) == expected


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("git status", YES),
        ("  git   'sta'\"tus\" --short -- 'a; b' *.py HEAD~1\n", YES),
        ("git statusx", NO),
        ("git", NO),
        ("git -C x status", NO),
        *((f"git status{rest}", UNJUDGED) for rest in (" && ls", "; ls", " | ls", " &", "\nls", "\rls", " > a", " <a")),
        *((f"git status {rest}", UNJUDGED) for rest in ("$(ls)", "`ls`", '"$(ls)"', "$HOME", "<(ls)", "'a", "\\; a")),
        ("git status # '\nls # '", UNJUDGED),
        ("PAGER=ls git status", UNJUDGED),
        ("(git status)", UNJUDGED),
        ("git s*", UNJUDGED),
        ("", UNJUDGED),
        (["git status"], UNJUDGED),
        ("git status " + "a" * 20_000, UNJUDGED),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_command_is_one_simple_command(command, expected):
    assert answers({"command": ["git", "status"]}, command) == expected


@pytest.mark.parametrize(
    ("others", "is_allowed"), [({"cwd": "a"}, False), ({"stdin": "a"}, False), ({"stdin": ""}, True)]
)
def test_a_command_is_not_allowed_with_a_folder_or_input_that_has_no_condition(others, is_allowed):
    assert answers({"command": ["ls"]}, "ls", **others) == (is_allowed, True)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("select * from t where a = 'x; delete' order by \"update\";", YES),
        ("-- first\nWITH x AS (SELECT 1) SELECT * FROM x UNION SELECT 2; -- done", YES),
        ("SELECT a::int, b->>'c', updated_at FROM t WHERE d ILIKE $1", YES),
        ("SELECT `a`, [b c], replace(d, '\\', '') FROM t", YES),
        ("DELETE FROM t", NO),
        ("SELECT 1; DELETE FROM t", UNJUDGED),
        ("SELECT 1; SELECT 2", UNJUDGED),
        ("DELETE FROM t; SELECT 2", UNJUDGED),
        ("WITH x AS (DELETE FROM t RETURNING *) SELECT * FROM x", UNJUDGED),
        ("WITH x AS (SELECT 1) DELETE FROM t", UNJUDGED),
        ("WITH x AS (SELECT 1) REPLACE INTO t SELECT * FROM x", UNJUDGED),
        ("SELECT * INTO u FROM t", UNJUDGED),
        ("SELECT * FROM t FOR SHARE", UNJUDGED),
        ("PRAGMA user_version = 3", UNJUDGED),
        ("EXPLAIN ANALYZE DELETE FROM t", UNJUDGED),
        ("SELECT 1 DELETE FROM t", UNJUDGED),
        ("SELECT 'a\\', '; DELETE FROM t; -- '", UNJUDGED),
        ("SELECT 1 --\r; VACUUM", UNJUDGED),
        ("SELECT 1 /* /* */ ; VACUUM; /* */ */", UNJUDGED),
        ("SELECT 1 /*! , sleep(9) */", UNJUDGED),
        ("SELECT FROM WHERE", UNJUDGED),
        ("", UNJUDGED),
        ("SELECT " + "(" * 5000 + "1" + ")" * 5000, UNJUDGED),
        ("SELECT " + "date(" * 30 + "1" + ")" * 30, UNJUDGED),
        ("SELECT " + "struct(" * 30 + "1" + ")" * 30, UNJUDGED),
        ("SELECT * FROM a" + "".join(f" JOIN t{n} ON t{n}.id = a.id" for n in range(40)), YES),
        (["SELECT 1"] * 21, UNJUDGED),
        ("SELECT * FROM a " + "JOIN b " * 40, UNJUDGED),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_select_is_one_statement_that_only_reads(text, expected):
    assert answers({"sql": "select"}, text) == expected


def test_the_sql_parser_is_not_imported_at_the_start():
    code = "import sys, meshtui.mesh.core, meshtui.cli.app; sys.exit('sqlglot' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.fixture
def tree(tmp_path):
    for name in ("docs/deep", "docs-old", "other"):
        (tmp_path / name).mkdir(parents=True)
    links = {"docs/out": "../other", "docs/new": "../other/new", "in": "docs/deep", "other/file": "../docs/a"}
    for name, target in (links | {"docs/loop": "loop", "docs/e\u0301": "../other"}).items():
        (tmp_path / name).symlink_to(target)
    return tmp_path.resolve()


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        *((path, YES) for path in ("docs/a", "./docs//not/yet/a..b~", "docs", "in/a", "{root}/docs/a")),
        *((path, NO) for path in ("docs-old/a", "docsa", "other/docs/a", ".", "/docs/a")),
        *((path, UNJUDGED) for path in ("docs/../a", "docs/deep/../a", "docs\\..\\a", "docs/%2e%2e/a", "~/docs")),
        *((path, UNJUDGED) for path in ("docs/out/a", "docs/new", "other/file", "docs/loop/a", "docs/\xe9/a")),
        *((path, UNJUDGED) for path in ("DOCS/a", "", "docs/a\0", " docs/a", "file://{root}/docs/a", "docs/" * 1000)),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_under_goes_by_whole_segments_and_by_where_links_lead(tree, path, expected):
    assert answers({"under": "docs"}, path.format(root=tree), server_at(tree)) == expected


@pytest.mark.parametrize(
    ("settings", "base"),
    [
        ({"inline": "shell", "cwd": "docs"}, "docs"),
        ({"command": ["npx", "-y", "some-server", "."]}, "."),
        ({"command": ["server", "--root=."], "cwd": "docs"}, "docs"),
        ({"command": ["server", "docs"]}, None),
        ({"command": ["server", ".", "other"]}, None),
        ({"command": ["server", "."], "roots": ["docs"]}, None),
        ({"command": ["server"]}, None),
        ({"inline": "own:server"}, None),
        ({"command": ["server", "docs"], "path_base": "docs"}, "docs"),
    ],
)
def test_the_base_is_assumed_only_where_there_is_no_doubt(tree, settings, base):
    assert server_at(tree, **settings).paths.base == (base and str(tree / base))


def test_with_no_base_a_relative_path_cannot_be_judged_and_a_relative_folder_excludes_nothing(tree, monkeypatch):
    monkeypatch.chdir(tree)
    server, folder = server_at(tree, command=["server"]), str(tree / "docs")
    assert answers({"under": folder}, "docs/a", server) == UNJUDGED
    assert answers({"under": folder}, str(tree / "other/a"), server) == NO
    assert answers({"under": "docs"}, str(tree / "docs/a"), server) == YES
    assert answers({"under": "docs"}, str(tree / "other/docs/a"), server) == UNJUDGED


def test_a_link_in_place_of_the_folder_opens_nothing_more_and_is_closed_too(tree, monkeypatch):
    monkeypatch.setattr(rulebook, "FOLDER_SECONDS", 0)
    books = books_of({"under": "later"}, server_at(tree))
    assert ask(books, {"x": "later/a"}) == YES
    (tree / "later").symlink_to("other")
    assert [ask(books, {"x": path}) for path in ("later/a", "other/a")] == [UNJUDGED] * 2


FOLDERS = ["d", "d/e", "dd", "e"]
LINKS = st.sampled_from(["l", "m", "d/l", "d/m", "d/e/l", "dd/l", "e/l"])
ENDINGS = st.lists(st.sampled_from(["new", "new", "e", "l", "m", ".", "..", ""]), max_size=2)
PATHS = st.builds(lambda start, rest: "/".join([start, *rest]), st.sampled_from(FOLDERS) | LINKS, ENDINGS)


@pytest.mark.long
@given(st.dictionaries(LINKS, PATHS, min_size=3), st.lists(PATHS, min_size=12, max_size=12))
def test_under_agrees_with_where_the_system_puts_a_file(links, paths):
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch, "x", "x").resolve()
        for folder in FOLDERS:
            (root / folder).mkdir(parents=True)
        for name, target in links.items():
            (root / name).symlink_to("../" * name.count("/") + target)
        for path in [*paths, *(f"{name}/new" for name in links)]:
            is_allowed, is_denied = answers({"under": "d"}, path, server_at(root))
            if not Path(os.path.realpath(root / path)).is_relative_to(root.parents[1]):
                continue
            try:
                with open(os.path.join(root, path), "w"):
                    pass
            except OSError:
                continue
            # Found by walking, so that the check shares no code with `realpath`.
            inside = [Path(top, name) for top, _, names in os.walk(root / "d") for name in names]
            is_inside = any(not file.is_symlink() and file.samefile(root / path) for file in inside)
            assert is_allowed <= is_inside <= is_denied
            if ".." not in path and not (root / path).is_symlink():
                assert is_allowed == is_inside
