import json

import pytest

from meshtui import Mesh
from meshtui.runs.check import check
from meshtui.runs.run import Notebook
from tests.support import scripted


async def findings(mesh, code, known=()):
    await mesh.servers.settle()
    return check(code, mesh.core.services, mesh.identity, known)


MISTAKES = [
    ("x = (", "SyntaxError", "never closed"),
    ("import requests", "ModuleNotFoundError", "no module requests"),
    ("import mock", "ModuleNotFoundError", "needs no import"),
    ("from json import load_s", "ImportError", "Did you mean loads?"),
    ("import json; json.parse('1')", "AttributeError", "has no parse"),
    ("json.loads('1')", "NameError", "import json"),
    ("await mokc.echo()", "NameError", "Did you mean mock?"),
    ("await mock.ecoh()", "AttributeError", "Did you mean echo?"),
    ("async def later(): await mock.slow(secnds=1)", "TypeError", "Did you mean seconds?"),
    ("await mock.slow(1)", "TypeError", "mock.slow(seconds=...)"),
    ("await mock.echo()['a']", "TypeError", "(await mock.echo(...))"),
    ("await mesh.cal('mock', 'echo')", "AttributeError", "Did you mean call?"),
    ("await mock.echo(a=true)", "NameError", "Python writes True"),
    ('const a = await mock.echo({ text: "hi" });', "SyntaxError", 'result = await mock.echo(text="hi")'),
    ("console.log(1)", "NameError", "snippets are Python"),
    ("class Table(dict): pass", "NotImplementedError", "cannot subclass dict"),
    ("def talk(): reply = yield 1", "NotImplementedError", "cannot be sent values"),
    ('f"{"a" + await mock.ecoh()}"', "AttributeError", "Did you mean echo?"),
    ("[mock for mock in await mock.ecoh()]", "AttributeError", "Did you mean echo?"),
]


async def test_each_mistake_is_found_on_its_line_with_a_way_out(mesh):
    for code, kind, hint in MISTAKES:
        [found] = await findings(mesh, f"await mock.bump(n=1)\n{code}")
        assert (found.line, found.kind, found.severity) == (2, kind, "error"), code
        assert hint in found.message


WORKING = [
    "mock = 'text'\nmock.upper()",
    "def shout(mock): return mock.upper()\nshout('a')",
    "[mock.upper() for mock in 'ab']",
    "[(last := letter) for letter in 'ab']\nlast.upper()",
    "def setup():\n    global late\n    late = 'a'\nsetup()\nlate.upper()",
    "match {'a': 1}:\n    case {**rest}: rest.get('a')",
    "try:\n    import yaml\nexcept ImportError:\n    yaml = None",
    "try:\n    await mock.absent()\nexcept AttributeError:\n    pass",
    "from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    import pandas\ndef f(a: Missing) -> Other: pass",
    "from json import *\nloads('1')",
    "exec('made = [1]')\nmade.pop()",
    "if False:\n    print(undefined)",
    "row = {'a': ['x']}\nf\"{row[\"a\"]!r:>{len(\"abc\")}} {'\\n'.join(row['a'])}\"",
    "def first[T](items: list[T]) -> T: return items[0]",
    "await mock.slow(**{'seconds': 0})\nawait mock.slow({'seconds': 0})\nawait mock.echo(anything=1)",
    "call = mock.echo()\nawait call",
    "text = '''\nconst a = 1;\n```\n'''",
]


async def test_working_code_is_never_refused(mesh):
    for code in WORKING:
        assert [item for item in await findings(mesh, code) if item.severity == "error"] == [], code
        assert (await mesh.run(code)).error is None, code


async def test_a_missing_await_is_pointed_out(mesh):
    for code in ("mock.echo()", "rows = mock.echo()\nrows['a']", "print(mock.echo())", "async def go(): pass\ngo()"):
        [found] = await findings(mesh, code)
        assert (found.severity, "Put await before it" in found.message) == ("warning", True)


async def test_a_column_counts_characters_of_the_text_as_given(mesh):
    [found] = await findings(mesh, "```python\n    'é'; await mock.ecoh()\n```")
    assert (found.line, found.column) == (2, 16)
