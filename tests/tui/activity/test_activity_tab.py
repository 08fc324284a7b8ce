import json

import pytest

from tests.support import until
from tests.tui.driving import open_app, see


@pytest.mark.long
@pytest.mark.parametrize("size", [(120, 36), (80, 24)])
async def test_a_run_appears_with_its_code_calls_and_error(project, size):
    async with open_app(project.root, size=size) as pilot:
        await pilot.app.show_tab("activity")
        await see(pilot, "Nothing has run yet")
        await pilot.app.mesh.run("await mock.echo(a=1)")
        await see(pilot, "✓ completed")
        await pilot.app.mesh.as_agent("robot").run('print("so [/far]")\nawait mock.fail(message="no")', reason="A try")
        for text in ("robot: A try", "▶2", "1 call", "✗ failed", "ToolError", "so [/far]"):
            await see(pilot, text)


@pytest.mark.long
async def test_a_run_is_seen_while_it_goes_on_and_is_cancelled(project):
    async with open_app(project.root) as pilot:
        await pilot.app.show_tab("activity")
        run = pilot.app.mesh.as_agent("robot").runs.start("await mock.slow(seconds=200)", timeout=300)
        await see(pilot, "◌ running")
        await pilot.press("x")
        await see(pilot, "Stop the run?")
        await pilot.press("y")
        await see(pilot, "- cancelled")
        assert run.record.status == "cancelled"


@pytest.mark.long
async def test_the_audit_log_is_filtered_and_exported(project, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    async with open_app(project.root) as pilot:
        mesh = pilot.app.mesh
        await mesh.as_agent("robot").run("await mock.bump(n=41)")
        await mesh.proposals.reject(mesh.proposals.pending_ids()[0], "too big")
        tab = await pilot.app.show_tab("activity")
        tab.audit.enter()
        await pilot.press("slash", *"big", "enter")
        await see(pilot, '"outcome": "too big"')
        assert [entry.event for entry in tab.audit.rows.items] == ["rejected"]
        await pilot.press("w")
        await see(pilot, "Save as")
        await pilot.press("enter")
        await until((tmp_path / "audit.jsonl").exists)
        events = [json.loads(line)["event"] for line in (tmp_path / "audit.jsonl").read_text().splitlines()]
        assert events[-2:] == ["proposed", "rejected"]


@pytest.mark.parametrize(("size", "words"), [((120, 36), "3 writes "), ((80, 24), "3 W ")])
async def test_a_run_shows_its_count_of_writes(project, size, words):
    project.configure(rules={"bump": "allow"})
    async with open_app(project.root, size=size) as pilot:
        tab = await pilot.app.show_tab("activity")
        await pilot.app.mesh.as_agent("robot").run("await mock.echo()\nfor n in range(3):\n    await mock.bump(n=n)")
        await until(lambda: any(words in tab.runs.rows.render_line(y).text for y in range(2)))
