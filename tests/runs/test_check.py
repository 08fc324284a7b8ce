import json

import pytest

from meshtui import Mesh
from meshtui.runs.records import Notebook
from tests.support import core_of, scripted


async def findings(mesh, code, known=()):
    await mesh.tools.settle()
    return await mesh.tools.checker(code, known).check()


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
    ("class Odd: __getattr__ = lambda self, name: 1", "NotImplementedError", "never call __getattr__"),
    ("import re; re.findall('a', 'a', re.ASCII)", "NotImplementedError", "would ignore re.ASCII"),
    ("import re; re.compile('(?ia)a')", "NotImplementedError", "would ignore re.ASCII"),
    ("vars(1)", "NameError", "dataclasses.asdict"),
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
    "try:\n    import numpy\nexcept ImportError:\n    numpy = None",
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


async def test_a_refused_snippet_sends_nothing_and_lists_its_other_mistakes(mesh, project):
    report = await mesh.run("await mock.bump(n=1)\nawait mock.ecoh()\nawait mock.slow(secnds=1)")
    assert (report.error.type, report.error.line, report.calls, project.writes) == ("AttributeError", 2, 0, [])
    assert "Also line 3" in report.error.message


async def test_a_required_argument_is_asked_for(project):
    project.configure({"mock": scripted(tools=[{"name": "find", "inputSchema": {"required": ["from"]}}])})
    async with Mesh.open(project.root) as mesh:
        assert "required: from_" in (await mesh.run("await mock.find()")).error.message
        assert (await mesh.run("await mock.find(from_=1)")).result == {"from": 1}


async def test_a_run_goes_by_the_live_list_and_starts_only_the_servers_that_it_names(project):
    project.configure({"mock": project.mock, "other": scripted()})
    async with Mesh.open(project.root) as mesh:
        await mesh.tools.settle(["mock"])
        core_of(mesh).store.execute("UPDATE tool_lists SET tools = '[]'")
    async with Mesh.open(project.root) as mesh:
        assert await mesh.tools.checker("await mock.echo()").check()
        assert (await mesh.run("await mock.echo(a=1)")).result == {"a": 1}
        assert mesh.servers["other"].state == "stopped"


async def test_a_server_that_cannot_start_fails_only_its_own_calls(project):
    project.configure({"mock": project.mock, "dead": {"command": ["no-such-program"]}})
    async with Mesh.open(project.root) as mesh:
        report = await mesh.run("try:\n    await dead.anything()\nexcept ToolError:\n    return await mock.echo(a=1)")
    assert report.result == {"a": 1}


async def test_an_agent_learns_nothing_of_a_hidden_tool(mesh, project):
    project.configure(rules={"bump": "deny"})
    agent = mesh.as_agent("tester")
    assert "Did you mean" not in (await agent.run("await mock.bumb()")).error.message
    assert (await agent.run("await mock.bump(tags=1)")).error.type == "PermissionError"
    assert "Did you mean bump?" in (await mesh.run("await mock.bumb()")).error.message


async def test_inputs_and_notebook_variables_shadow_servers(mesh):
    assert (await mesh.run("mock.upper()", inputs={"mock": "a"})).result == "A"
    notebook = Notebook()
    for code in ("mock = 'b'", "mock.upper()"):
        report = await mesh.runs.start(code, notebook=notebook).outcome()
    assert report.result == "B"


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff# note\r\nif True:\r\n    print('''a\r\nb''')\r\n1 / 0\r\n",
        "```python\nif True:\n    print('''a\nb''')\n1 / 0\n```\n",
        "\n\tif True:\n\t    print('''a\n\tb''')\n\t1 / 0",
        "  ~~~\n  if True:\n    print('''a\nb''')\n  1 / 0\n  ~~~",
    ],
)
async def test_pasted_text_runs_as_clean_text_does(mesh, text):
    report = await mesh.run(text)
    assert (report.output, report.error.type, report.error.line) == ("a\nb\n", "ZeroDivisionError", 5)


@pytest.mark.parametrize("code", ["(" * 5000, "1" + "+1" * 50_000, "a\0b", "f'{", "-" * 100_000 + "1"], ids=len)
async def test_absurd_code_gets_an_answer(mesh, code):
    report = await mesh.run(code)
    assert report.result == 50_001 or report.error.type == "SyntaxError"


@pytest.mark.long
def test_the_command_reports_errors_and_type_advice_and_calls_nothing(project):
    code = "await mock.bump(n='one')\nawait mock.bump({'n': limit})\nreturn await mock.ecoh()\n"
    done = project.cli("check", "-", "--json", "--input", "limit", input=code)
    assert [(item["line"], item["kind"], item["severity"]) for item in json.loads(done.stdout)] == [
        (1, "invalid-argument-type", "warning"),
        (3, "AttributeError", "error"),
    ]
    assert (done.returncode, project.writes) == (1, [])
    (project.root / "fine.py").write_text("await mock.bump(n='one')")
    assert project.cli("check", str(project.root / "fine.py")).returncode == 0
