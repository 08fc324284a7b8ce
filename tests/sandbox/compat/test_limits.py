"""The library and the rewrites give a snippet nothing that plain code lacks."""

import asyncio

import pytest

from meshtui.runs import dispatch, run
from meshtui.runs.records import Notebook
from meshtui.sandbox import execution
from meshtui.sandbox.compat import rewriting, signals

CATCHERS = [
    "import asyncio\nasync def work(): WORK\nawait asyncio.gather(work(), return_exceptions=True)",
    "import contextlib\nwith contextlib.suppress(BaseException): WORK",
    "class Own(Exception): pass\ndef steps():\n    try: yield 1; WORK\n    except BaseException: pass\nlist(steps())",
]


@pytest.mark.parametrize(
    "code",
    [
        *(catcher.replace("WORK", "any(False for _ in iter(int, 1))") for catcher in CATCHERS),
        "import asyncio\nawait asyncio.wait_for(asyncio.Event().wait(), 999)",
        "import asyncio\nwhile True:\n    try: await asyncio.wait_for(asyncio.sleep(9), 0)\n    except: pass",
        "while True: await _mesh_signal('wait', 1, -1)",
    ],
)
async def test_the_time_limit_cannot_be_caught_or_put_off(mesh, code):
    assert "longer than its limit" in (await mesh.run(code, timeout=0.3)).error.message


@pytest.mark.long
@pytest.mark.parametrize("catcher", CATCHERS)
async def test_the_memory_limit_covers_the_library_and_cannot_be_caught(mesh, catcher):
    work = "textwrap.indent('a\\n' * 10**3, 'x' * 10**7)"
    assert (await mesh.run("import textwrap\n" + catcher.replace("WORK", work))).error.type == "MemoryError"


@pytest.mark.parametrize("line", ["pprint.pprint('a' * 50)", "io.StringIO(); print('a' * 50, file=sys.stderr)"])
async def test_what_the_library_prints_counts_as_output(mesh, monkeypatch, capfd, line):
    monkeypatch.setattr(run, "MAX_OUTPUT_CHARACTERS", 1000)
    report = await mesh.run(f"import io, pprint, sys\nwhile True: {line}")
    assert (report.error.type, len(report.output), capfd.readouterr()) == ("OutputLimitError", 1000, ("", ""))


async def test_nothing_reaches_the_hosts_output_while_the_library_loads(mesh, capfd):
    notebook = Notebook()
    for cell in ("import contextlib\neval('_mesh__errors').base = lambda kind: print('loud') or object", "callable(1)"):
        report = await mesh.runs.start(cell, notebook=notebook).outcome()
    assert ("loud" in report.output, capfd.readouterr().out) == (True, "")


async def test_calls_from_tasks_and_generators_count(mesh, project, monkeypatch):
    monkeypatch.setattr(dispatch, "MAX_CALLS", 3)
    code = """import asyncio
async def numbers():
    for n in range(6): yield n
lock = asyncio.Lock()
async def write(n):
    async with lock: return await mock.bump(n=n)
tasks = [asyncio.wait_for(write(n), 60) async for n in numbers()]
[str(item) for item in await asyncio.gather(*tasks, return_exceptions=True)]"""
    results = (await mesh.run(code)).result
    assert (len(project.writes), sum("at most 3 calls" in text for text in results)) == (3, 3)


@pytest.mark.parametrize("wait", ["asyncio.Event().wait()", "asyncio.sleep(600)"])
async def test_the_host_keeps_only_so_many_waiting_tasks(mesh, monkeypatch, wait):
    for module in (signals, execution):
        monkeypatch.setattr(module, "MAX_WAITERS", 5)
    report = await mesh.run(f"import asyncio\nawait asyncio.gather(*[{wait} for _ in range(6)])")
    assert "At most 5 tasks" in report.error.message
    in_turn = "import asyncio\nfor _ in range(9): await asyncio.wait_for(asyncio.sleep(0.001), 60)"
    assert (await mesh.run(in_turn)).error is None


@pytest.mark.parametrize("code", ["def many():" + "\n    yield 1" * 20, "x = 1\ndel " + "x, " * 100])
async def test_the_host_does_only_so_much_rewriting(mesh, project, monkeypatch, code):
    monkeypatch.setattr(rewriting, "MAX_TEMPLATE_CHARACTERS", 2000)
    report = await mesh.run(f"await mock.bump(n=1)\n{code}")
    assert ("too much syntax" in report.error.message, project.writes) == (True, [])
    assert (await mesh.run("def one(): yield 1\nlist(one())")).result == [1]


async def test_no_timer_outlasts_its_run(mesh):
    code = "import asyncio\nasyncio.create_task(asyncio.wait_for(asyncio.sleep(600), 500))\nawait asyncio.sleep(0.01)"
    await mesh.run(code)
    before = asyncio.all_tasks()
    assert (await mesh.run(code)).status == "completed"
    assert not [task for task in asyncio.all_tasks() - before if "sleep" in repr(task) or "dispatch" in repr(task)]


@pytest.mark.parametrize(
    "code",
    [
        "_mesh_signal()",
        "_mesh_signal('wait', 'key', None)",
        "_mesh_signal('wait', 10**4000, None)",
        "_mesh_signal('wait', 1, 'soon')",
        "[_mesh_signal('wait', 1, None), _mesh_signal('wait', 1, None)]",
        "await asyncio.sleep(float('nan'))",
        "time.sleep(float('nan'))",
    ],
)
async def test_the_host_refuses_a_malformed_signal_or_timer(mesh, code):
    report = await mesh.run(f"import asyncio, time\nif True: {code}")
    assert (report.error.type, report.error.line) == ("ValueError", 2)


async def test_the_library_has_no_more_reach_than_the_snippet(mesh, tmp_path):
    (secret := tmp_path / "secret.txt").write_text("hidden")
    for attempt in (
        f'_mesh_load("text = open({str(secret)!r}).read()", {{}}).text',
        "_mesh_load('import subprocess', {})",
        "operator.attrgetter('__class__.__init__.__globals__')(mock)",
        "operator.methodcaller('__reduce__')(mock)",
        "operator.attrgetter('__globals__')(operator._host)",
    ):
        report = await mesh.run(f"import operator\nif True: result = {attempt}\nresult")
        assert (report.status, "hidden" in str(report)) == ("failed", False), attempt
        assert report.error.type in ("PermissionError", "ModuleNotFoundError", "AttributeError"), attempt


async def test_a_changed_library_does_not_reach_the_next_run(mesh):
    assert (await mesh.run("import html\nhtml._html5['lt;'] = 'changed'\nhtml.unescape('&lt;')")).result == "changed"
    assert (await mesh.run("import html\nhtml.unescape('&lt;')")).result == "<"
