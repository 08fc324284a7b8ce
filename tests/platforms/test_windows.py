"""What only Windows does. `make windows` runs these under Wine."""

import json
import os
import shutil
import subprocess
import sys
import threading
import tomllib
from pathlib import Path

import psutil
import pytest

from meshtui import Mesh, ToolError
from meshtui.errors import ConfigError, ServerError
from meshtui.workspace import files
from tests.gateway.clients import RawGateway
from tests.support import MOCKS
from tests.tap.taps import PIPES, eventually, is_gone, python, tapped

pytestmark = pytest.mark.skipif(sys.platform != "win32", reason="needs Windows")

AWKWARD = [
    "postgres://u:p^w@h/db?a=1&b=2",
    "",
    "two words",
    '{"a": "b&c", "d": "\\""}',
    'a"&echo cut>cut&"',
    "C:\\My Docs\\",
    "(a)|<b>",
    "!PATH!",
    "a,b;c=d",
    "é日本",
    "*",
]
SHOW = "import json, sys; print(json.dumps(sys.argv[1:]), flush=True)"
SERVER = f"""
import json, os, runpy, sys
os.environ["ARGUMENTS"], sys.argv[1:] = json.dumps(sys.argv[1:]), []
runpy.run_path({str(MOCKS / "scripted.py")!r})
"""
WITH_A_CHILD = """
import subprocess, sys, time
print(subprocess.Popen([sys.executable, "-S", "-c", "import time; time.sleep(600)"]).pid, flush=True)
"""


@pytest.fixture
def launcher(tmp_path, monkeypatch):
    """Puts `launch.cmd` on PATH, in a folder with an awkward name. It runs this Python code."""
    folder = tmp_path / "Tools (x86) & more"
    folder.mkdir()
    monkeypatch.setenv("PATH", f"{folder};{os.environ['PATH']}")

    def make(code, before=""):
        (tmp_path / "main.py").write_text(code, encoding="utf-8")
        (folder / "launch.cmd").write_text(f'@echo off\n{before}"{sys.executable}" -S "{tmp_path / "main.py"}" %*\n')
        # npm puts a script for Unix shells beside each launcher.
        (folder / "launch").write_text("#!/bin/sh\n")

    return make


async def call(project, settings, tool, **arguments):
    project.configure({"it": settings})
    async with Mesh.open(project.root) as mesh:
        return await mesh.call("it", tool, arguments)


def through_tap(project, *command, **options):
    return subprocess.run(tapped(project, *command), input=b"", capture_output=True, check=False, **options)


def test_the_installed_command_takes_its_arguments_as_typed(project, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "the-real-token")
    words = ["server", "%GITHUB_TOKEN%", "$GITHUB_TOKEN", "~/m.py", ".mesh*"]
    add = [shutil.which("meshtui"), "add", "gh", "--env", "TOKEN=${GITHUB_TOKEN}", "--", *words]
    subprocess.run(add, cwd=project.root, input=b"", capture_output=True, check=True)
    added = tomllib.loads(project.config_file.read_text())["servers"]["gh"]
    assert (added["env"], added["command"]) == ({"TOKEN": "${GITHUB_TOKEN}"}, words)


async def test_a_server_behind_a_launcher_gets_its_arguments_exactly(project, launcher):
    launcher(SERVER)
    assert await call(project, {"command": ["launch", *AWKWARD]}, "env", name="ARGUMENTS") == AWKWARD


@pytest.mark.parametrize(
    ("before", "command"),
    [
        ("", ["launch", "x", "%PATH%hidden"]),
        ("", ["launch", "x", "hidden\nline"]),
        ("setlocal EnableDelayedExpansion\n", ["launch", "x", "hidden!"]),
        ("call ", ["launch", "x", "hidden^"]),
        ("", ["cmd", "/c", "launch", "h?a=1&hidden=2"]),
        ("", ["launch", "hidden" * 2000]),
    ],
    ids=["percent", "newline", "delayed", "call", "cmd", "long"],
)
async def test_an_argument_that_cmd_would_change_is_refused_and_not_shown(project, launcher, before, command):
    launcher(SERVER, before)
    with pytest.raises(ServerError, match=rf"argument {len(command) - 1} holds|over cmd.exe's limit") as caught:
        await call(project, {"command": command}, "echo")
    assert "hidden" not in str(caught.value)


def test_the_tap_passes_arguments_and_the_status_through_a_launcher_or_refuses(project, launcher):
    launcher(f"{SHOW}; sys.exit(7)")
    done = through_tap(project, "launch", *AWKWARD)
    assert (json.loads(done.stdout), done.returncode) == (AWKWARD, 7)
    refused = through_tap(project, "launch", "50%")
    assert (refused.returncode, refused.stdout, b"argument 1 holds '%'" in refused.stderr) == (126, b"", True)


@pytest.mark.skipif(not shutil.which("npx"), reason="needs Node")
def test_npx_gets_even_a_percent_sign(project):
    words = [*AWKWARD, "p%40ss%PATH%"]
    script = Path(shutil.which("npx")).parent / "node_modules/npm/bin/npx-cli.js"
    # Node loads this before npx, so that the test sees what npx is given, and fetches nothing.
    (project.root / "show.js").write_text("console.log(JSON.stringify(process.argv.slice(1))); process.exit()")
    done = through_tap(project, "npx", *words, cwd=project.root, env=os.environ | {"NODE_OPTIONS": "-r ./show.js"})
    assert json.loads(done.stdout) == [str(script), *words]


async def test_a_shell_command_reaches_a_launcher_as_typed(project, launcher):
    launcher(SHOW)
    done = await call(project, {"inline": "shell"}, "run", command=f'launch "{AWKWARD[0]}" --dir="C:\\My Docs"\n')
    assert json.loads(done["stdout"]) == [AWKWARD[0], "--dir=C:\\My Docs"]


async def test_the_shell_is_told_not_to_look_for_programs_in_its_folder(project):
    # Wine's cmd.exe does not obey this variable, so its effect cannot be tested there.
    done = await call(project, {"inline": "shell"}, "run", command="echo %NoDefaultCurrentDirectoryInExePath%")
    assert done["stdout"].strip() == "1"


async def test_a_shell_command_of_several_lines_is_refused(project):
    with pytest.raises(ToolError, match="only the first line"):
        await call(project, {"inline": "shell"}, "run", command="echo a\necho b")


async def test_nothing_outlives_a_shell_command(project, launcher):
    launcher(WITH_A_CHILD)
    child = int((await call(project, {"inline": "shell"}, "run", command="launch"))["stdout"])
    eventually(lambda: not psutil.pid_exists(child))


async def test_a_program_is_found_by_a_path_with_no_suffix_and_never_in_the_current_folder(project, monkeypatch):
    monkeypatch.chdir(project.root)
    (project.root / "python.cmd").write_text("@exit 1")
    for program in (sys.executable.removesuffix(".exe").replace("\\", "/"), "python"):
        assert await call(project, {"command": [program, *project.mock["command"][1:]]}, "echo", a=1) == {"a": 1}


async def test_a_server_gets_the_systems_folders_and_names_match_in_any_case(project, monkeypatch):
    monkeypatch.setenv("MY_SETTING", "passed")
    env = {"Temp": "C:\\mine", "COPY": "${ProgramFiles}"}
    project.configure({"it": project.mock | {"env": env, "pass_env": ["My_*"]}})
    wanted = {name: os.environ[name] for name in ("PROGRAMDATA", "PROGRAMFILES(X86)", "PROGRAMW6432", "WINDIR")}
    wanted |= {"TEMP": "C:\\mine", "COPY": os.environ["PROGRAMFILES"], "MY_SETTING": "passed"}
    async with Mesh.open(project.root) as mesh:
        assert {name: await mesh.call("it", "env", {"name": name}) for name in wanted} == wanted


def test_nothing_outlives_a_killed_gateway(project, launcher):
    launcher(f"{WITH_A_CHILD}\n{SERVER}\ntime.sleep(600)")
    project.configure({"it": {"command": ["launch"]}})
    project.cli("--trust", "servers")
    with RawGateway(project.root) as gateway:
        assert "completed" in gateway.call("execute-code", code="await it.echo()")
        family = psutil.Process(gateway.process.pid).children(recursive=True)
        assert len(family) >= 3, "cmd.exe, the server and its child"
        gateway.process.kill()
        eventually(lambda: all(map(is_gone, family)))


def test_nothing_outlives_a_killed_tap(project):
    with subprocess.Popen(tapped(project, *python(f"{WITH_A_CHILD}time.sleep(600)")), **PIPES) as tap:
        child = psutil.Process(int(tap.stdout.readline()))
        family = [child, child.parent()]
        tap.kill()
        eventually(lambda: all(map(is_gone, family)))


def test_a_file_that_is_open_elsewhere_is_replaced_once_it_is_closed(tmp_path, monkeypatch):
    path = tmp_path / "config.toml"
    path.write_text("old")
    with path.open() as reader:
        with pytest.raises(ConfigError, match="another program has it open"):
            files.write_text(path, "new")
        assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
        monkeypatch.setattr(files, "REPLACE_SECONDS", 60)
        threading.Timer(0.2, reader.close).start()
        files.write_text(path, "new")
    assert path.read_text() == "new"
