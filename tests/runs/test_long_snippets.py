"""A snippet means the same on the loop, in a thread and in a helper process, and its check is not quadratic."""

import ast
import asyncio
import os
import sys
import threading
import time
from functools import partial

import psutil
import pytest

from meshtui import offload
from meshtui.catalog.names import NameTable, server_name
from meshtui.runs.check import checker, language
from meshtui.runs.records import Notebook
from meshtui.sandbox import source
from tests.support import until

PADDING = {"loop": "", "thread": "#" * source.LOOP_CHARACTERS, "process": "#" * source.THREAD_CHARACTERS}


@pytest.fixture
def parsed_on(monkeypatch):
    """The threads of this process that have parsed a snippet which holds the word `marker`."""
    threads, real = set(), ast.parse

    def parse(text, *rest, **options):
        if "marker" in text:
            threads.add("loop" if threading.current_thread() is threading.main_thread() else "thread")
        return real(text, *rest, **options)

    monkeypatch.setattr(ast, "parse", parse)
    return threads


@pytest.mark.parametrize("place", PADDING)
async def test_a_snippet_runs_where_its_length_demands_with_its_own_lines(mesh, parsed_on, place):
    code = "def marker():\n    yield 'é'\nlast = [await mock.echo(a=a) for a in marker()]\nawait mock.fail()\n"
    notebook = Notebook()
    run = mesh.runs.start(code + PADDING[place], notebook=notebook)
    report = await run.outcome()
    assert ([call.line for call in run.record.calls], report.error.line) == ([3, 4], 4)
    assert parsed_on == {place} - {"process"}
    assert (await mesh.runs.start("last", notebook=notebook).outcome()).result == [{"a": "é"}]


@pytest.mark.parametrize("place", PADDING)
async def test_the_findings_are_the_same_everywhere(mesh, place):
    await mesh.tools.settle()
    code = "'é', await mock.slow(secnds=1)\ntry: await mock.absent()\nexcept AttributeError: mock.echo()\nnope\n"
    check = mesh.tools.checker(code + PADDING[place], ())
    assert [(item.line, item.column, item.kind, item.severity) for item in await check.check()] == [
        (1, 22, "TypeError", "error"),
        (2, 12, "AttributeError", "warning"),
        (3, 24, "MissingAwait", "warning"),
        (4, 1, "NameError", "error"),
    ]
    assert check.never_awaited == {(3, "echo")}


async def test_a_short_snippet_that_grows_in_rewriting_leaves_the_loop(mesh, parsed_on):
    report = await mesh.run("def marker():\n" + "    yield 1\n" * 50 + "sum(marker())")
    assert (report.result, parsed_on) == (50, {"loop", "thread"})


async def test_the_check_of_many_calls_lets_other_tasks_run(mesh, monkeypatch):
    monkeypatch.setattr(checker, "_TURN_SECONDS", -1)
    check = mesh.tools.checker("await mock.echo()", ())
    await check.check_language()
    ran = []
    asyncio.get_running_loop().call_soon(ran.append, True)
    await check.check_calls(["mock"])
    assert ran


def steps_to_read(code):
    steps = 0

    def count(*event):
        nonlocal steps
        steps += 1

    sys.setprofile(count)
    try:
        language.read(code, (), NameTable(["m"], server_name, "server"), ())
    finally:
        sys.setprofile(None)
    return steps


@pytest.mark.parametrize(
    "make",
    [
        lambda n: "x=m.get()\nlen(x)\n" * n,
        lambda n: "".join(f"async def f{i}(): pass\n" for i in range(n)),
        lambda n: "".join(f"name{i} = nome{i}\n" for i in range(n)),
        lambda n: "x = 1\nx" + ".a" * 4 * n,
        lambda n: f"class A({'object,' * n}):\n" + "    def f(self): pass\n" * n,
    ],
    ids=["calls with no await", "async functions", "unknown names", "a chain of attributes", "bases and methods"],
)
def test_four_times_the_code_takes_about_four_times_the_steps(make):
    steps_to_read(make(1))
    assert steps_to_read(make(96)) < 5 * steps_to_read(make(24))


def test_a_long_row_of_backticks_is_no_closing_fence():
    body = "\n" + "`" * 999_000 + "x"
    assert source.tidy(f"```{body}") == (body, 0)


def helpers():
    return [child for child in psutil.Process().children() if "meshtui.offload" in " ".join(child.cmdline())]


async def test_cancelling_ends_the_helper_process(monkeypatch):
    monkeypatch.setattr(offload, "PROCESS_SECONDS", 600)
    work = asyncio.create_task(offload.in_process(partial(time.sleep, 300)))
    [helper] = await until(helpers)
    work.cancel()
    await until(lambda: not helper.is_running())


async def test_a_helper_that_takes_too_long_refuses_the_snippet(mesh, project, monkeypatch):
    monkeypatch.setattr(offload, "PROCESS_SECONDS", 0)
    report = await mesh.run("await mock.bump(n=1)" + PADDING["process"])
    assert ("took longer than 0 s" in report.error.message, project.writes) == (True, [])


async def test_the_helper_imports_nothing_from_the_working_folder(tmp_path, monkeypatch):
    (tmp_path / "pickle.py").write_text("raise SystemExit")
    monkeypatch.chdir(tmp_path)
    assert await offload.in_process(os.getppid) == os.getpid()
