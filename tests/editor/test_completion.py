import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from meshtui import Mesh
from meshtui.editor.cursor import locate
from meshtui.editor.diagnostics import diagnose
from meshtui.editor.language_server import LanguageServerError
from meshtui.editor.variables import Variables
from tests.editor.shop import SERVERS
from tests.support import until

FOUND = "found = await tracker.list_issues()\n"


@pytest.fixture
async def mesh(project):
    project.configure(SERVERS)
    async with Mesh.open(project.root) as opened:
        await opened.tools.settle(None, patience=None)
        yield opened


@pytest.fixture
def variables():
    return Variables()


@pytest.fixture
async def completer(mesh, variables):
    made = mesh.editor.completer(variables)
    yield made
    await made.inference.close()


async def offered(completer, marked):
    return await completer.complete(marked.replace("|", ""), marked.index("|"))


async def labels(completer, marked):
    return [item.label for item in await offered(completer, marked)]


def checkers():
    return [child for child in psutil.Process().children() if child.name() == "ty"]


async def test_the_catalogue_completes_calls_without_the_type_checker(completer):
    expected = {
        "time_|": ["time_server"],
        "tracker.|": ["list_issues", "edit_issue"],
        "tracker.iss|": ["list_issues", "edit_issue"],
        "list_is|": ["tracker.list_issues"],
        "tracker.edit_issue(|)": ["number", "edits"],
        "tracker.listIssues(limit=len([1, 2]),\n    |": ["state", "all"],
        "tracker.list_issues(all=|)": ["True", "False"],
        "tracker.list_issues(state='c|')": ["closed"],
        "tracker.edit_issue(edits=[{'old': '),', |": ["mode"],
        'tracker.edit_issue(edits=[{"mode": "|': ["once", "all"],
        'tracker.list_issues({"state": "o|': ["open", "closed"],
        'mesh.call("time", "|': ["now"],
        "# tracker.|": [],
        "print('tracker.|": [],
        "x = 1.|": [],
        "x = |": [],
    }
    assert {marked: await labels(completer, marked) for marked in expected} == expected
    assert not checkers()


async def test_a_taken_completion_leaves_valid_code(completer):
    expected = {
        "x = tracker.li|": "x = await tracker.list_issues(|)",
        "await tracker.li|": "await tracker.list_issues(|)",
        "asyncio.gather(\n    tracker.li|": "asyncio.gather(\n    tracker.list_issues(|)",
        "await tracker.ed|xx(number=1)": "await tracker.edit_issue|(number=1)",
        "mock.ech|": "await mock.echo()|",
        'tracker.list_issues(state="sa|")': 'tracker.list_issues(state="say \\"hi\\""|)',
        "time_server.now(zone='Asia/|)": "time_server.now(zone='Asia/Tokyo'|)",
        FOUND + "found[|]": FOUND + 'found["issues"|]',
        FOUND + 'found["i|': FOUND + 'found["issues"]|',
    }
    for marked, result in expected.items():
        code, first = marked.replace("|", ""), (await offered(completer, marked))[0]
        assert f"{code[: first.start]}{first.text}|{first.after}{code[first.end :]}" == result


async def test_result_keys_follow_the_value(completer):
    for marked in (
        FOUND + 'found["issues"][0]["|',
        FOUND + 'for issue in found["issues"]:\n    print("😀", issue.get("|',
        FOUND + 'for issue in found["issues"]:\n    print(f"{issue[\'|',
        FOUND + '[issue["|"] for issue in found["issues"]]',
        'import asyncio\na, b = await asyncio.gather(mock.echo(), tracker.editIssue(number=1))\nb["|',
    ):
        assert await labels(completer, marked) == ["number", "title"], marked
    assert await labels(completer, FOUND + 'found["issues"][0]["title"].upp|') == ["upper", "isupper"]
    assert await labels(completer, FOUND + '[issue["t|') == ["title"]


async def test_variables_of_earlier_runs_are_completed(mesh, completer, variables):
    await mesh.runs.start(FOUND, notebook=variables.notebook).outcome()
    variables.note(FOUND)
    assert await labels(completer, "fou|") == ["found"]
    assert await labels(completer, 'found["|') == ["issues"]


async def test_learned_result_keys_are_completed(mesh, completer):
    marked = 'x = await mock.echo()\nx["|'
    assert await labels(completer, marked) == []
    await mesh.call("mock", "echo", {"colour": "red"})
    await until(lambda: "colour" in mesh.tools.stub_file("mock"))
    assert await labels(completer, marked) == ["colour"]


async def test_the_type_checker_is_started_again_after_it_dies(completer):
    assert await labels(completer, FOUND + 'found["|') == ["issues"]
    checkers()[0].kill()
    await until(lambda: not checkers())
    try:
        found = await labels(completer, FOUND + 'found["|')
    except LanguageServerError:
        found = await labels(completer, FOUND + 'found["|')
    assert found == ["issues"]
    await completer.inference.close()
    assert not checkers()


async def test_the_call_under_the_cursor_is_found(completer):
    expected = {
        "await tra|cker.list_issues()": ("tracker.list_issues", None),
        "tracker.list_issues(limit=len(x|))": ("tracker.list_issues", "limit"),
        "tracker.list_issues(limit=await mock.echo(|))": ("mock.echo", None),
        "|x = await mock.echo()": ("mock.echo", None),
        "x = 1|\nmock.echo()": None,
    }
    for marked, wanted in expected.items():
        site = completer.call_at(marked.replace("|", ""), marked.index("|"))
        assert (site and (site.tool.name, site.keyword)) == wanted, marked


async def test_diagnostics_add_advice_on_tools_and_nothing_else(mesh, completer):
    code = 'x = await tracker.list_issues(state="opne")\nx["isues"]\nawait mock.ecoh()\nreturn int([])'
    *_, findings = [found async for found in diagnose(mesh.tools.checker(code), code, completer.inference)]
    assert [(item.line, item.severity) for item in findings] == [(1, "warning"), (2, "warning"), (3, "error")]
    assert "opne" in findings[0].message
    assert "echo" in findings[2].message


@given(st.text("ab.()[]{}'\"\\f#=:, \n1", max_size=40))
def test_any_unfinished_code_has_a_cursor(code):
    cursor = locate(code, len(code))
    assert code[cursor.start :] == cursor.word
