"""What a server's author sees in Explore."""

import json
import shutil
import sys

import pytest

from meshtui.mesh.calls import Story
from meshtui.servers.tap import Frame
from meshtui.tui.settings import settings_file
from meshtui.workspace.masking import Masker
from tests.mocks.verbatim import FINE, answer
from tests.servers.broken import BROKEN, calling, notification, result, verbatim
from tests.support import MOCKS, scripted, until
from tests.tui.driving import open_app, screen_text, see
from tests.tui.explore.exploring import KITCHEN, bump, call, explore, on_server, open_try, paste, saved, serve

FRAME = '  File "/home/someone/projects/shop/src/shop/handlers/orders.py", line 12, in list_orders'


@pytest.mark.long
async def test_stderr_logs_and_progress_are_shown_with_the_answer(project):
    progress = notification("notifications/progress", progressToken="ID", progress=1, total=2, message="half")
    log = notification("notifications/message", level="info", logger="db", data="[b]opened\x1b[2J")
    lines = calling(progress.replace('"ID"', "$ID"), log, answer(FINE), f"!{FRAME}")
    project.configure({"shop": verbatim(lines | {"start": ["!booting"]})})
    async with open_app(project.root) as pilot:
        view = await open_try(pilot, "it")
        await call(pilot)
        for text in ("fine", "progress 1/2 half", "info db: [b]opened\\x1b[2J", 'stderr     File "/home'):
            await see(pilot, text)
        assert ("booting" in screen_text(pilot.app), view.trial.outcome) == (False, "done")
        await pilot.press("tab")
        await see(pilot, FRAME)
        await pilot.press("shift+tab")
        await see(pilot, "All servers")


def test_a_secret_that_stderr_splits_in_two_is_masked():
    mask = Masker()
    mask.add(["sk-0123456789"])
    story = Story(mask)
    for kind, data in (("stderr", b"key sk-012"), ("junk", b"between"), ("stderr", b"3456789\n")):
        story._hear(Frame(0, "it", kind, data, len(data)))
    assert [entry.text for entry in story.entries()] == ["key •••", "between"]


async def test_a_verdict_says_what_official_clients_would_reject_and_a_key_shows_the_raw_result(project):
    project.configure({"shop": verbatim(BROKEN["isError is text"][0] | BROKEN["null cursor"][0])})
    async with open_app(project.root, size=(200, 36)) as pilot:
        await open_try(pilot, "it")
        await call(pilot)
        await see(pilot, "Official clients would reject this. result.isError must be a boolean")
        await see(pilot, "would stop earlier, at tools/list: result.nextCursor")
        await pilot.press("f6")
        await see(pilot, '"isError": "false"')


@pytest.mark.long
async def test_what_comes_beside_a_structured_result_is_shown(project):
    image = {"type": "image", "mimeType": "image/png", "data": "iVBORw0KGgo="}
    project.configure({"shop": verbatim(result({"structuredContent": {}, "content": [*FINE["content"], image]}))})
    async with open_app(project.root, size=(200, 36)) as pilot:
        await open_try(pilot, "it")
        trial = await call(pilot)
        await see(pilot, "not the text and image beside it")
        assert (trial.text, len(trial.media)) == ("{}\n\nfine", 1)


async def test_refused_arguments_can_be_sent_anyway_and_only_then(project):
    serve(project, bump({"n": {"type": "integer"}}))
    async with open_app(project.root) as pilot:
        view = await open_try(pilot, "bump")
        await pilot.press("x", "f7")
        assert view.trial is None
        await call(pilot)
        await see(pilot, "Send anyway")
        await pilot.press("f7")
        assert await until(lambda: project.writes) == [{"n": "x"}]


@pytest.mark.long
async def test_a_server_of_the_newer_generation_is_asked_for_the_calls_logs(project):
    project.configure({"kitchen": KITCHEN})
    async with open_app(project.root) as pilot:
        await open_try(pilot, "work")
        assert "log" in {entry.source for entry in (await call(pilot)).story.entries()}


async def test_a_traceback_is_read_unwrapped_on_the_whole_screen(project):
    crash = f"import sys; sys.exit({json.dumps(FRAME)})"
    project.configure({"shop": {"command": [sys.executable, "-c", crash]}})
    async with open_app(project.root) as pilot:
        await until(lambda: pilot.app.mesh.servers["shop"].state == "failed")
        await on_server(pilot, "shop")
        await see(pilot, 'orders.py", line 12, in list_orders')
        await pilot.press("E")
        await see(pilot, FRAME)
        await pilot.press("escape")
        await see(pilot, "All servers")


@pytest.mark.long
async def test_reload_on_save_is_offered_for_a_local_file_in_the_list_and_in_the_form(project):
    shutil.copy(MOCKS / "scripted.py", project.root / "server.py")
    project.configure({"shop": {"command": [sys.executable, "server.py"]}})
    async with open_app(project.root) as pilot:
        await on_server(pilot, "shop")
        await see(pilot, "Reload on save")
        await pilot.press("w")
        await until(lambda: saved(project)["shop"].get("watch") == ["server.py"])
        await pilot.press("a")
        await paste(pilot, "id", "second")
        await paste(pilot, "command", f"{sys.executable} server.py")
        await see(pilot, "ctrl+g reloads it whenever server.py is saved")
        await pilot.press("ctrl+g", "ctrl+s")
        await until(lambda: saved(project).get("second", {}).get("watch") == ["server.py"])


async def test_the_watch_key_does_not_accept_new_launch_settings(project):
    (project.root / "server.py").touch()
    project.configure({"shop": {"command": [sys.executable, "server.py"]}})
    async with open_app(project.root, trust=False) as pilot:
        await pilot.press("escape")
        await on_server(pilot, "shop")
        await pilot.press("w")
        assert (pilot.app.mesh.servers["shop"].state, "watch" in saved(project)["shop"]) == ("unaccepted", False)


async def test_the_cursor_stays_at_the_top_whichever_server_starts_first(project):
    project.configure({"a": scripted(delay=1), "b": scripted()})
    async with open_app(project.root) as pilot:
        rows = explore(pilot).tools.rows
        await until(lambda: len(rows.items) == 14)
        assert rows.index == 0


async def test_a_theme_is_applied_from_a_settings_file_that_is_made_later(project):
    async with open_app(project.root) as pilot:
        settings_file().parent.mkdir(parents=True)
        settings_file().write_text('theme = "paper"')
        await until(lambda: pilot.app.theme == "paper")


async def test_the_stderr_that_a_crash_quotes_is_not_wrapped_in_the_answer(project):
    crash = f"import sys; print({FRAME!r}, file=sys.stderr, flush=True); import runpy; sys.argv.pop(0); "
    crash += "runpy.run_path(sys.argv[0], run_name='__main__')"
    project.configure({"shop": {"command": [sys.executable, "-c", crash, str(MOCKS / "scripted.py")]}})
    async with open_app(project.root) as pilot:
        view = await open_try(pilot, "crash")
        await call(pilot)
        await until(lambda: view.trial.outcome == "failed")
        await until(lambda: view.query_one("#answer").log_width >= len(FRAME))
