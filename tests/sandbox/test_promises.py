import asyncio

import pytest

from meshtui import Mesh, function_tools
from tests.support import until


async def test_a_snippet_reaches_no_file_and_no_variable(mesh, tmp_path, monkeypatch):
    monkeypatch.setenv("PRIVATE", "hidden")
    (existing := tmp_path / "existing.txt").write_text("hidden")
    for code in (
        f"open({str(existing)!r}).read()",
        f"from pathlib import Path\nPath({str(tmp_path / 'new.txt')!r}).write_text('a')",
        f"import os\nos.listdir({str(tmp_path)!r})",
        f"import os\nos.remove({str(existing)!r})",
        "import os\nos.getenv('PRIVATE')",
        "import os\nos.environ['PRIVATE']",
    ):
        report = await mesh.run(code)
        assert (report.status, "hidden" in str(report)) == ("failed", False), code
    assert (existing.exists(), (tmp_path / "new.txt").exists()) == (True, False)


@pytest.mark.parametrize("module", ["socket", "subprocess", "urllib.request", "ctypes"])
async def test_no_module_leads_out_even_where_the_check_cannot_see(mesh, module):
    assert (await mesh.run(f"exec('import {module}')")).error.type == "ModuleNotFoundError"


async def test_gathered_calls_are_all_in_flight_at_once():
    barrier = asyncio.Barrier(5)

    async def meet() -> int:
        return await barrier.wait()

    async with Mesh([function_tools("hall", [meet])]) as mesh:
        for options in ("", ", return_exceptions=True"):
            report = await mesh.run(f"import asyncio\nawait asyncio.gather(*(hall.meet() for _ in range(5)){options})")
            assert sorted(report.result) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("rest", ["await mock.slow(seconds=600)", "while True: pass", "import time; time.sleep(600)"])
async def test_print_is_seen_while_the_snippet_runs_and_a_cancel_stops_it(mesh, project, rest):
    printed = []
    run = mesh.runs.start(f"print('started')\n{rest}\nawait mock.bump(n=1)", timeout=600, on_output=printed.append)
    await until(lambda: "".join(printed) == "started\n")
    mesh.history.cancel(run.record.id)
    assert ((await run.outcome()).status, project.writes) == ("cancelled", [])
    assert (await mesh.run("1 + 1")).result == 2


async def test_a_call_that_is_never_awaited_is_not_sent_and_is_pointed_out(mesh, project):
    report = await mesh.run("mock.bump(n=1)\nawait mock.echo()")
    assert project.writes == []
    assert report.warnings == ["line 1: bump() was never awaited, so it was not sent. Put await before it."]


async def test_a_call_that_lacks_its_await_is_not_proposed_after_a_resumption_either(mesh, project):
    report = await mesh.as_agent("tester").run("await mock.bump(n=1)\nlost = mock.bump(n=2)\nawait mock.echo()")
    await mesh.proposals.approve(report.proposals[0]["id"])
    final = await mesh.get_run(report.run_id, None)
    assert (final.status, len(final.proposals), project.writes) == ("completed", 1, [{"n": 1}])


async def test_a_tool_error_keeps_the_line_of_its_call(mesh):
    assert (await mesh.run("try:\n    await mock.fail()\nexcept KeyError:\n    pass")).error.line == 2
