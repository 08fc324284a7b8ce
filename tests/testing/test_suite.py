import asyncio
import json
import subprocess
from xml.etree import ElementTree

import pytest

from meshtui import Mesh
from meshtui.errors import UnknownNameError, UsageError
from meshtui.mesh import Mesh as HostMesh
from meshtui.workspace.paths import Workspace
from tests.mocks.verbatim import FINE, answer
from tests.servers.broken import calling, declaring, verbatim
from tests.support import MESHTUI, scripted, until
from tests.testing.suites import add_test, expected_of, folder, verdicts

TOKEN = "tok-3f9a1c77e2b0"


@pytest.mark.long
def test_the_command_reports_each_test_in_name_order_and_accepts_only_new_results(project):
    assert project.cli("test").returncode == 2
    add_test(project, "c_asserts", "print('\\x1b[2J<&\\uffff')\nvalue = await mock.echo(n=1)\nassert value['n'] == 2\n")
    add_test(project, "b_differs", "# Echo.\nawait mock.echo(n=1, same='yes')", {"same": "yes", "n": 2})
    add_test(project, "a_passes", "await mock.echo(n=1, same='yes')", {"same": "yes", "n": 1.0})
    add_test(project, "d/unchecked", "await mock.echo(n=4)")
    add_test(project, ".#lock", "nonsense")

    done = project.cli("test", "--json", "--junit", "out/report.xml")
    results = json.loads(done.stdout)
    assert done.returncode == 1
    assert [(item["name"], item["status"]) for item in results] == [
        *[("a_passes", "passed"), ("b_differs", "failed"), ("c_asserts", "failed"), ("d/unchecked", "passed")]
    ]
    assert results[1]["message"].startswith("line 2: The result differs from b_differs.json.")
    assert '-  "n": 2,\n+  "n": 1,' in results[1]["message"]
    assert "line 3: AssertionError: assert 1 == 2\n3 | assert value['n'] == 2" in results[2]["message"]
    suite = ElementTree.parse(project.root / "out" / "report.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("4", "2")
    assert (suite[2].get("file"), suite[2].get("line")) == (".meshtui/tests/c_asserts.py", "3")
    assert "\\x1b[2J<&" in suite[2].find("failure").text

    done = project.cli("test", "--update")
    assert (done.returncode, done.stdout.splitlines()[-1]) == (1, "3 passed, 1 failed")
    assert "\x1b" not in done.stdout
    assert (expected_of(project, "b_differs")["n"], expected_of(project, "d/unchecked")) == (1, {"n": 4})
    assert not (folder(project) / "c_asserts.json").exists()
    assert project.cli("test", "b_differs", "d").returncode == 0


async def test_tests_are_chosen_by_name_glob_folder_or_file(project, mesh):
    for name in ("one", "two", "more/[three]"):
        add_test(project, name, "1")
    assert mesh.tests.names(["two", "o*"]) == ["one", "two"]
    assert mesh.tests.names([str(folder(project) / "two.json"), "more/"]) == ["more/[three]", "two"]
    assert mesh.tests.names([".meshtui/tests/more/[three].py"]) == ["more/[three]"]
    with pytest.raises(UnknownNameError, match="Did you mean two"):
        mesh.tests.names(["twoo"])


@pytest.mark.parametrize(
    ("code", "expected", "passes"),
    [
        ("True", 1, False),
        ("[0]", [False], False),
        ("1", None, False),
        ("assert True", None, True),
        ("assert True", 1, False),
        ("{'a': None}", {}, False),
        ("[1, 2]", [1], False),
        ("(1, 2.0)", [1, 2], True),
        ("{'password': 'first-value'}", {"password": "other-value"}, False),
        ("[{'password': 1234}, {'password': 'b'}]", [{"password": "•••"}, {"password": "b"}], True),
        ("{'gh_token': ['s3cr3tValue'], 'cookie': 'oat'}", {"gh_token": ["•••"], "cookie": "•••"}, False),
        ("{'gh_token': ['s3cr3tValue'], 'cookie': 'oat'}", {"gh_token": ["•••"], "cookie": "oat"}, True),
        ("'token = lexer.next()'", "token = •••", False),
        ("'db://me:first@host api_key=first-value1'", "db://me:•••@host api_key=•••", True),
    ],
)
async def test_a_result_is_compared_as_json(project, mesh, code, expected, passes):
    add_test(project, "it", code, expected)
    assert (await mesh.tests.run("it")).has_failed != passes


async def test_a_long_line_is_shown_where_it_differs(project, mesh):
    add_test(project, "it", "{'text': 'x' * 3000 + 'new' + 'y' * 3000}", {"text": "x" * 3000 + "old" + "y" * 3000})
    diff = (await mesh.tests.run("it")).diff
    assert ("xoldy" in diff, "xnewy" in diff, len(diff) < 2_000) == (True, True, True)


def test_an_interrupted_run_names_its_test_and_still_writes_the_report(project):
    add_test(project, "a", "1")
    add_test(project, "b", "await mock.bump(seconds=100)")
    command = [*MESHTUI, "-C", str(project.root), "test", "--junit", "report.xml"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        asyncio.run(until(lambda: project.writes))
        process.terminate()
        assert "FAILED  b\n    It was interrupted." in process.communicate()[0]
    assert ElementTree.parse(project.root / "report.xml").getroot().get("tests") == "2"


async def test_files_may_be_saved_as_windows_does_and_a_damaged_one_fails_only_its_test(project, mesh):
    add_test(project, "damaged", "1")
    (folder(project) / "damaged.json").write_text('{\n"a": }')
    (folder(project) / "latin.py").write_bytes(b"'\xe9'")
    (folder(project) / "windows.py").write_bytes("x = 'é'\r\n[x]\r\n".encode("utf-8-sig"))
    (folder(project) / "windows.json").write_bytes('[\r\n"é"]\r\n'.encode("utf-16"))
    found = await verdicts(mesh)
    assert "damaged.json, line 2: not JSON" in found["damaged"].message
    assert "latin.py, line 1: not UTF-8" in found["latin"].message
    assert not found["windows"].has_failed
    assert not (await mesh.tests.accept(found["damaged"])).has_failed
    assert expected_of(project, "damaged") == 1


async def test_a_failure_has_only_its_own_stderr_and_the_next_test_gets_a_server(project, mesh):
    add_test(project, "a", "await mock.crash()")
    add_test(project, "b", "await mock.echo(n=1)", {"n": 1})
    add_test(project, "c", "await mock.fail(message='no luck')")
    found = await verdicts(mesh)
    assert "it went wrong" in found["a"].stderr
    assert not found["b"].has_failed
    assert ("no luck" in found["c"].summary, found["c"].stderr) == (True, "")
    with pytest.raises(UsageError):
        await mesh.tests.accept(found["c"])


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize(
    ("script", "words"),
    [
        (declaring({"type": "integer"}, {"a": "one"}), "outputSchema"),
        (calling("debug print", answer(FINE)), "stdout"),
        ({"start": ["banner"]}, "stdout"),
    ],
)
async def test_what_official_clients_reject_fails_each_test_even_if_it_is_caught(project, script, words, strict):
    project.configure({"it": verbatim(script), "mock": scripted()})
    for name in "ab":
        add_test(project, name, "try:\n    await mesh.call('it', 'it')\nexcept Exception:\n    pass")
    add_test(project, "other", "await mock.echo()")
    async with HostMesh.for_host(Workspace(project.root), strict=strict) as mesh:
        await mesh.tools.settle(patience=None)
        found = await verdicts(mesh, update=True)
    assert [words in found[name].summary and found[name].has_failed for name in "ab"] == [True, True]
    assert not found["other"].has_failed


async def test_a_secret_is_neither_stored_nor_shown(project):
    project.configure({"mock": scripted() | {"env": {"API_KEY": TOKEN}, "tools": {"echo": "secret"}}})
    add_test(
        project, "known", "[await mock.env(name='API_KEY'), 'ghp_' + 'a' * 30, {'apiKey': 'x1' * 9, 'key': 'A-1'}]"
    )
    hidden = "value = await mock.echo(it='hid' + 'den')\nprint(value)\n"
    add_test(project, "ruled", hidden + "value", {"it": "other"})
    add_test(project, "ruled_asserts", hidden + "assert value == 1")
    add_test(project, "ruled_new", hidden + "value")
    async with Mesh.open(project.root) as mesh:
        found = await verdicts(mesh, update=True)
        assert not (await mesh.tests.run("known")).has_failed
    assert expected_of(project, "known") == ["•••", "•••", {"apiKey": "•••", "key": "A-1"}]
    assert [verdict.has_failed for verdict in found.values()] == [False, True, True, False]
    assert "hidden" not in repr(found) + "".join(path.read_text() for path in folder(project).iterdir())


async def test_a_test_that_writes_is_on_record_and_is_passed_over_among_reads(project, mesh):
    add_test(project, "reads", "await mock.slow(seconds=0.3)")
    add_test(project, "writes", "try:\n    await mock.bump(n=1)\nexcept PermissionError:\n    pass")
    assert not (await mesh.tests.run_unless_it_writes("reads")).has_failed
    assert await mesh.tests.run_unless_it_writes("writes") is None
    assert project.writes == []
    await verdicts(mesh)
    assert project.writes == [{"n": 1}]
    assert {run.title for run in mesh.history.recent(10)} == {"try:"}


async def test_a_contract_counts_as_a_test(project, tmp_path):
    def offer(*required):
        schema = {"type": "object", "properties": {"a": {"type": "string"}}, "required": list(required)}
        project.configure({"mock": scripted(tools=[{"name": "echo", "inputSchema": schema}])})

    offer()
    async with Mesh.open(project.root) as mesh:
        await mesh.contracts.update("mock")
    offer("a")
    async with Mesh.open(project.root) as mesh:
        [verdict] = (await verdicts(mesh)).values()
        assert (verdict.name, verdict.has_failed, verdict.diff[:14]) == ("contract:mock", True, "breaking: echo")
        await mesh.tests.accept(verdict)
        assert (await mesh.tests.run("contract:mock")).message == ""
