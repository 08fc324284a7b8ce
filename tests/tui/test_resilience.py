import logging
import os
import subprocess
import sys
from contextlib import suppress

import pytest
from textual.binding import Binding
from textual.message import Message
from textual.widgets import Static

from meshtui.error_log import error_log, log_file
from meshtui.errors import MeshError
from meshtui.tui.activity.tab import ActivityTab
from meshtui.tui.app import Workbench
from meshtui.tui.resilience import ResilientApp
from tests.support import until
from tests.tui.driving import open_app, see

TOKEN = "tok-0123456789abcdef"


def fail(*arguments):
    private = "a local " + "variable"
    raise RuntimeError(f"broke with {TOKEN} after {len(private)}")


async def fail_later():
    fail()


def refuse(*arguments):
    raise MeshError("The disk is full.")


def notices(app):
    return [notice.message for notice in app._notifications]


class Faulty(Static, can_focus=True):
    BINDINGS = [Binding("f6", "fail"), Binding("f7", "fail", priority=True)]
    DEFAULT_CSS = "Faulty { dock: top; height: auto; }"

    class Poked(Message):
        pass

    action_fail = on_faulty_poked = fail


FAILURES = {
    "action": lambda widget: widget.app.simulate_key("f6"),
    "priority action": lambda widget: widget.app.simulate_key("f7"),
    "handler": lambda widget: widget.post_message(Faulty.Poked()),
    "callback": lambda widget: widget.call_later(fail),
    "screen's callback": lambda widget: widget.screen.call_later(fail),
    "timer": lambda widget: widget.set_timer(0.01, fail),
    "interval": lambda widget: widget.set_interval(0.05, fail),
    "worker": lambda widget: widget.run_worker(fail_later),
    "thread": lambda widget: widget.run_worker(fail, thread=True),
}


@pytest.mark.long
@pytest.mark.parametrize("place", FAILURES)
async def test_an_unexpected_error_is_a_notice_and_the_widget_lives_on(project, place):
    async with open_app(project.root, may_fail=True) as pilot:
        app, widget = pilot.app, Faulty()
        app.mesh.mask.add([TOKEN])
        await app.screen.mount(widget)
        app.screen.set_focus(widget)
        FAILURES[place](widget)
        await see(pilot, "Unexpected error: RuntimeError: broke with •••")
        assert str(log_file()) in notices(app)[0]
        widget.call_later(widget.update, "still answering")
        await see(pilot, "still answering")
        await pilot.press("f1")
        await see(pilot, "Everywhere")
    logged = log_file().read_text()
    assert ("in fail" in logged, TOKEN in logged, "a local variable" in logged) == (True, False, False)


@pytest.mark.long
@pytest.mark.parametrize("method", ["on_mount", "compose", "render", "render_line"])
async def test_a_widget_that_cannot_be_built_or_drawn_leaves_the_screen_working(project, method):
    async with open_app(project.root, may_fail=True) as pilot:
        widget = type("Broken", (Faulty,), {method: lambda self, *rest: fail()})("text")
        await pilot.app.screen.mount(widget)
        await pilot.pause()
        await see(pilot, "Unexpected error: RuntimeError")
        widget.call_later((answers := []).append, True)
        await until(lambda: answers)


@pytest.mark.parametrize("schedule", ["call_next", "call_after_refresh"])
async def test_a_failed_callback_does_not_take_the_next_one_with_it(project, schedule):
    async with open_app(project.root) as pilot:
        getattr(pilot.app.screen, schedule)(refuse)
        getattr(pilot.app.screen, schedule)((done := []).append, True)
        await until(lambda: done)


async def test_an_expected_error_that_a_timer_repeats_is_one_plain_notice(project):
    async with open_app(project.root) as pilot:
        ticks = []
        timer = pilot.app.screen.set_interval(0.01, lambda: refuse(ticks.append(1)))
        await until(lambda: len(ticks) > 5)
        timer.stop()
        await pilot.pause()
        assert notices(pilot.app) == ["The disk is full."]


async def test_the_app_starts_when_its_state_cannot_be_read(project, monkeypatch):
    monkeypatch.setattr(Workbench, "count_proposals", refuse)
    async with open_app(project.root) as pilot:
        await see(pilot, "R mock.echo")
        assert notices(pilot.app) == ["The disk is full."]


async def test_a_first_tab_that_cannot_read_its_state_has_the_focus_and_the_servers_start(project, monkeypatch):
    monkeypatch.setattr(ActivityTab, "enter", refuse)
    monkeypatch.setattr("meshtui.tui.app.TAB_NAMES", ("activity",))
    async with open_app(project.root) as pilot:
        await see(pilot, "1/1 up")
        await until(lambda: pilot.app.query_one(ActivityTab).has_focus_within)


async def test_a_logged_error_is_a_notice_and_nothing_reaches_the_terminal(capfd):
    logger = logging.Logger("meshtui.part")
    logger.addHandler(error_log)

    async def drive(pilot):
        logger.warning("Only for the file")
        logger.error("Housekeeping failed")
        await pilot.pause()
        pilot.app.exit(notices(pilot.app))

    shown = await ResilientApp().run_async(headless=True, auto_pilot=drive)
    assert shown == [f"Housekeeping failed\nThe details are in {log_file()}"]
    assert ("Only for the file" in log_file().read_text(), capfd.readouterr().err) == (True, "")


async def test_an_app_that_cannot_start_exits_with_a_short_message(project):
    pty = pytest.importorskip("pty")
    code = """
import os, meshtui.cli, meshtui.tui.app
def fail(self):
    self.mesh.mask.add([token := os.environ["GIVEN"]])
    raise RuntimeError(token)
meshtui.tui.app.Workbench.get_default_screen = fail
meshtui.cli.main()
"""
    terminal, child = pty.openpty()
    os.set_blocking(terminal, False)
    environment = os.environ | {"GIVEN": TOKEN}
    command = [sys.executable, "-c", code]
    app = subprocess.Popen(command, cwd=project.root, env=environment, stdin=child, stdout=child, stderr=child)
    drawn = bytearray()

    def has_said_why():
        with suppress(BlockingIOError):
            drawn.extend(os.read(terminal, 2**20))
        return b"errors.log" in drawn

    try:
        await until(has_said_why)
        await until(lambda: app.poll() is not None)
    finally:
        app.kill()
        os.close(child)
        os.close(terminal)
    assert (app.returncode, "RuntimeError: •••" in drawn.decode(), TOKEN in drawn.decode()) == (1, True, False)
