import asyncio
import gc
import os
import weakref

import pytest

from meshtui.calls.senders import LiveSender
from meshtui.runs.records import Notebook
from tests.support import until


async def test_a_failed_run_keeps_its_output_its_writes_and_its_line(mesh):
    report = await mesh.run("print('before')\nawait mock.bump(n=1)\nawait mock.fail(message='no')")
    assert report.to_json() == {
        "status": "failed",
        "runId": report.run_id,
        "output": "before\n",
        "error": {"type": "ToolError", "message": "mock.fail: no", "line": 3},
        "calls": 2,
        "writes": [{"server": "mock", "tool": "bump", "target": "n 1", "line": 2, "state": "applied"}],
    }


async def test_a_tool_error_can_be_caught(mesh):
    report = await mesh.run("try:\n    await mock.fail()\nexcept ToolError as error:\n    return str(error)")
    assert report.result == "mock.fail: failed"


@pytest.mark.parametrize(
    ("code", "kind", "timeout"),
    [
        ("while True: pass", "TimeoutError", 0.3),
        ("def again(): again()\nagain()", "RecursionError", 60),
        ("while True: print('x' * 1000)", "OutputLimitError", 60),
        ("'x' * 2**31", "MemoryError", 60),
    ],
)
async def test_a_runaway_snippet_is_stopped_and_the_next_one_runs(mesh, code, kind, timeout):
    assert (await mesh.run(code, timeout=timeout)).error.type == kind
    assert (await mesh.run("1 + 1")).result == 2


async def test_variables_last_in_a_notebook_until_it_is_reset(mesh):
    notebook = Notebook()

    async def run(code):
        return await mesh.runs.start(code, notebook=notebook).outcome()

    await run("first = await mock.echo(a=1)\nserver = mock\n1 / 0")
    assert (await run("[first, await server.echo(b=2)]")).result == [{"a": 1}, {"b": 2}]
    assert (await run("\nmissing")).error.line == 2
    notebook.reset()
    assert (await run("first")).error.type == "NameError"


@pytest.mark.parametrize(
    "code",
    [
        "await mock.echo(a=1)",
        "await mock.bump(n=1)",
        "await mock.fail()",
        "await mock.echo(a=1)\n1 / 0",
        "import time\ntime.sleep(600)",
    ],
)
async def test_a_run_that_has_ended_or_is_held_leaves_nothing_in_memory(mesh, code):
    run = mesh.as_agent("tester").runs.start(code, timeout=0.3 if "sleep" in code else None)
    await run.outcome()
    remains = weakref.ref(run._run)
    del run
    await until(lambda: gc.collect() >= 0 and remains() is None)


async def test_opening_the_sandbox_leaves_the_environment_as_it_was(mesh):
    before = dict(os.environ)
    assert (await mesh.run("1")).result == 1
    assert dict(os.environ) == before


async def test_a_name_of_the_snippets_own_is_not_taken_for_the_server(mesh):
    assert (await mesh.run("mock", inputs={"mock": 1})).result == 1
    assert (await mesh.run("first = await mock.echo(a=1)\nmock = 2\n[first, mock]")).result == [{"a": 1}, 2]


BESIDE_A_SLOW_CALL = """
import asyncio

async def quick():
    await {first}
    raise ValueError("the quick task went on")

async def slow():
    await mock.slow(seconds=600)

await asyncio.gather(quick(), slow())
"""


@pytest.mark.parametrize("first", ["mock.echo()", "asyncio.sleep(0.01)"])
async def test_a_slow_call_does_not_hold_up_another_task(mesh, first):
    assert (await mesh.run(BESIDE_A_SLOW_CALL.format(first=first))).error.message == "the quick task went on"


@pytest.mark.parametrize("fails", [False, True])
async def test_a_lone_call_gets_its_answer_in_whichever_turn_of_the_loop_that_comes(mesh, monkeypatch, fails):
    async def send(self, call, options):
        for _ in range(call.arguments["turns"]):
            await asyncio.sleep(0)
        return {"content": [{"type": "text", "text": f"after {call.arguments['turns']}"}], "isError": fails}

    monkeypatch.setattr(LiveSender, "send", send)
    code = """seen = []
for turns in range(8):
    try:
        seen.append(await mock.echo(turns=turns))
    except ToolError as error:
        seen.append(str(error))
seen"""
    assert (await mesh.run(code)).result == [f"{'mock.echo: ' * fails}after {turns}" for turns in range(8)]


async def test_a_call_that_outlives_its_run_has_an_end_on_record(mesh):
    started = mesh.runs.start("await mock.slow(seconds=600)")
    await until(lambda: started.record.calls and started.record.calls[0].arguments)
    mesh.history.cancel(started.record.id)
    await started.outcome()
    [call] = started.record.calls
    assert (call.state, call.result) == ("error", "The run ended before this call did.")
