import json
import re
import shlex
import subprocess
import sys

import pytest
from typer.main import get_command
from typer.testing import CliRunner

from meshtui.cli.app import app
from tests.mocks import verbatim
from tests.support import MESHTUI, scripted


def data(done, status=0):
    assert done.returncode == status, done.stderr
    return json.loads(done.stdout)


def meshtui(folder, *arguments, **options):
    return subprocess.run([*MESHTUI, *arguments], cwd=folder, capture_output=True, text=True, check=False, **options)


def test_help_lists_every_command_once_with_a_whole_summary(project):
    listed = project.cli("--help").stdout.partition("Start:")[2]
    assert sorted(re.findall(r"^  (\S+)", listed, re.MULTILINE)) == sorted(get_command(app).commands)
    assert "..." not in listed


def test_help_loads_none_of_the_core():
    code = "import sys, meshtui.cli.app; print(list({'pydantic', 'asyncio', 'rich', 'mcp'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


def test_the_shell_is_offered_the_commands(tmp_path, monkeypatch):
    for name, value in {"_MESHTUI_COMPLETE": "complete_bash", "COMP_WORDS": "meshtui do", "COMP_CWORD": "1"}.items():
        monkeypatch.setenv(name, value)
    assert meshtui(tmp_path).stdout.split() == ["doctor"]


@pytest.mark.long
def test_a_server_is_added_listed_and_removed(tmp_path):
    assert meshtui(tmp_path, "add", "my-shop", "--env", "A=b=c", "--", *scripted()["command"]).returncode == 0
    assert data(meshtui(tmp_path, "servers", "--json")) == [
        {"id": "my-shop", "transport": "stdio", "enabled": True, "status": "ready", "tools": 7, "error": None}
    ]
    assert data(meshtui(tmp_path, "call", "myShop", "env", "name=A", "--json")) == "b=c"
    assert meshtui(tmp_path, "add", "my-shop", "--url", "http://127.0.0.1:1/mcp").returncode == 2
    assert meshtui(tmp_path, "remove", "my-shop").returncode == 0
    assert data(meshtui(tmp_path, "servers", "--json")) == []


def test_one_server_is_tried_with_no_workspace_and_nothing_is_left(tmp_path):
    done = meshtui(
        tmp_path, "--stdio", shlex.join(scripted()["command"]), "run", "-c", "await server.echo(a=1)", "--json"
    )
    assert data(done)["result"] == {"a": 1}
    assert list(tmp_path.iterdir()) == []


@pytest.mark.long
def test_a_missing_variable_stops_only_its_own_server(project):
    project.configure({"mock": project.mock, "other": project.mock | {"env": {"KEY": "${NOT_SET_ANYWHERE}"}}})
    mock, other = data(project.cli("servers", "--json"))
    assert (mock["status"], other["status"]) == ("ready", "failed")
    assert "NOT_SET_ANYWHERE" in other["error"]
    found = data(project.cli("tools", "slow", "--limit", "1", "--json"))
    assert found == [
        {"server": "mock", "tool": "slow", "name": "mock.slow", "summary": "The slow tool.", "access": "read"}
    ]


def test_the_schema_decides_the_type_of_each_value(project):
    done = project.cli("call", "mock", "bump", "tag=00420", "n=9007199254740993", "--args", '{"seconds": 0}', "--json")
    assert data(done) == {"tag": "00420", "n": 9007199254740993, "seconds": 0}


def test_stubs_are_written_as_files_that_compile(project, tmp_path):
    assert project.cli("api", "--out", str(tmp_path / "stubs")).returncode == 0
    text = (tmp_path / "stubs" / "mock.pyi").read_text()
    compile(text, "mock.pyi", "exec")
    assert "async def bump(" in text


def test_a_saved_snippet_runs_by_name_with_inputs(project):
    folder = project.root / ".meshtui" / "snippets"
    folder.mkdir()
    (folder / "pair.py").write_bytes("\ufeffprint('é')\r\n[n + 1, code]\r\n".encode())
    report = data(project.cli("run", "pair", "--input", "n=2", "--input", "code=007", "--json"))
    assert (report["result"], report["output"]) == ([3, "007"], "é\n")


def test_an_agents_write_exits_with_3(project):
    report = data(project.cli("run", "-", "--as-agent", "script", "--json", input="await mock.bump(n=1)"), status=3)
    assert (report["status"], project.writes) == ("pending", [])


@pytest.mark.long
@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["call", "mock", "fail", "message=\x1b[2Jno"], 1, "mock.fail: \\x1b[2Jno"),
        (["call", "mock", "bump", "n=many"], 2, "'many' is not"),
        (["call", "mock", "bumb"], 2, "Did you mean bump?"),
        (["call", "mock", "echo", "--args", "[1]"], 2, "must be a JSON object"),
        (["run", "-c", "\n1 / 0"], 1, "line 2: ZeroDivisionError"),
        (["run", "nowhere.py"], 2, "neither a file nor a snippet"),
        (["run", "-c", "1", "--timeout", "0"], 2, "more than 0 seconds"),
        (["api", "mock.nothing"], 2, "No tool is named mock.nothing"),
        ([], 2, "needs a terminal"),
    ],
)
def test_a_failure_has_its_status_and_a_message_with_no_traceback(project, arguments, status, message):
    done = project.cli(*arguments)
    assert (done.returncode, message in done.stderr, "Traceback" in done.stderr) == (status, True, False), done.stderr


def test_a_result_keeps_its_own_spaces_and_icons_but_nothing_that_hides(project):
    done = project.cli("run", "-c", "'\\u3000\\xa0\\xa0a\\ue0b0\\u200b'")
    assert done.stdout == "\u3000\xa0\xa0a\ue0b0\\u200b\n"


def test_no_usage_has_braces_doubled_brackets_or_python_types():
    helps = {name: CliRunner().invoke(app, [name, "-h"]).output for name in get_command(app).commands}
    assert [name for name, text in helps.items() if re.search(r"\{[\w.]+\}|\[\[|<(str|list|int|path|file)", text)] == []
    assert "add [OPTIONS] ID [-- COMMAND...]\n" in helps["add"]
    assert "skip [OPTIONS] ID...\n" in helps["skip"]


@pytest.mark.long
def test_a_failed_call_shows_the_end_of_its_stderr_unless_it_has_a_secret(project):
    token, failure = "9f8e7d6c5b4a", verbatim.answer({"content": [{"type": "text", "text": "no"}], "isError": True})

    def call(*pairs, reply=failure, rule="read"):
        lines = ["!oldest", *["!a frame"] * 100, f"!KeyError: {token}", reply]
        script = json.dumps({"start": ["!starting", "~0.2"], "tools/call": lines})
        command = [sys.executable, "-S", verbatim.__file__, script]
        project.configure({"shop": {"command": command, "env": {"API_TOKEN": token}, "tools": {"it": rule}}})
        return project.cli("call", "shop", "it", *pairs)

    failed = call()
    assert (failed.returncode, failed.stdout) == (1, "")
    assert failed.stderr.splitlines()[1:] == [*["  a frame"] * 99, "  KeyError: •••", "shop.it: no"]
    assert call(reply=verbatim.answer(verbatim.FINE)).stderr == ""
    for quiet in (call(rule="secret"), call(rule="deny"), call("--unchecked", f"key={token}")):
        assert (quiet.returncode, "a frame" in quiet.stderr) == (1, False)
