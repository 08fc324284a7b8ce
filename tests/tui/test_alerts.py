"""The bell, the title and the desktop notice."""

import os
import re
import shlex
import shutil
import subprocess
from contextlib import suppress

import pytest

from meshtui.errors import ConfigError
from meshtui.tui import app as app_module
from meshtui.tui.alerts import Alerts
from meshtui.tui.settings import load_settings
from meshtui.tui.terminal import Terminal, TmuxClients
from meshtui.workspace.config.user import settings_file
from tests.support import MESHTUI, first_id, hold, sql, until
from tests.tui.driving import open_app

RESTORE = "\x1b[23;2t"
NOTICE = "\x1b]777;notify;meshtui;tester asks for mock.bump"


@pytest.fixture
def sent(monkeypatch):
    texts = []
    monkeypatch.setenv("TERM", "foot")
    monkeypatch.setattr(Alerts, "_write", lambda self, text: texts.append(text))
    return lambda: "".join(texts)


def set_settings(text):
    settings_file().parent.mkdir(parents=True, exist_ok=True)
    settings_file().write_text(text)


async def hold_and_count(app):
    before = app.waiting
    held = await hold(app.mesh)
    await until(lambda: app.waiting > before)
    return held


async def test_a_burst_rings_once_and_the_title_follows_the_count(project, sent, monkeypatch):
    monkeypatch.setattr("meshtui.approvals.notices.BURST_SECONDS", 600)
    async with open_app(project.root) as pilot:
        assert sent() == ""
        held = [await hold_and_count(pilot.app) for _ in range(2)]
        assert (sent().count("\a"), sent().count(NOTICE), sent().count("\x1b[22;2t")) == (1, 1, 1)
        assert re.findall(r"\x1b]2;(.*?)\x1b", sent()) == ["(1) meshtui · project", "(2) meshtui · project"]
        await pilot.app.mesh.proposals.reject_together([first_id(item) for item in held], "")
        await until(lambda: sent().endswith(RESTORE))
    assert sent().count(RESTORE) == 1


async def test_what_waited_before_is_only_counted_and_quitting_restores_the_title(project, mesh, sent):
    await hold(mesh)
    async with open_app(project.root):
        assert sent() == "\x1b[22;2t\x1b]2;(1) meshtui · project\x1b\\"
    assert sent().endswith(RESTORE)


async def test_someone_at_work_in_review_is_not_called(project, sent, monkeypatch):
    monkeypatch.setattr(app_module, "_PRESENT_SECONDS", 600)
    async with open_app(project.root) as pilot:
        await pilot.app.show_tab("review")
        await hold_and_count(pilot.app)
        sql(project, "UPDATE proposals SET created_at = created_at - 60")
        await pilot.press("down")
        await hold_and_count(pilot.app)
        assert sent().count("\a") == 1


@pytest.mark.parametrize("off", ["bell", "title", "desktop"])
async def test_each_can_be_turned_off(project, sent, off):
    set_settings(f"notify = []\n[notices]\n{off} = false\n")
    async with open_app(project.root) as pilot:
        await hold_and_count(pilot.app)
    signs = {"bell": "\a", "title": "\x1b]2;", "desktop": NOTICE}
    assert [name for name, sign in signs.items() if sign not in sent()] == [off]


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("[notices]\nbel = false", "Did you mean bell"),
        ('[notices]\nbell = "no"', "notices.bell: should be true or false"),
        ('[notices]\nnotify = ["x"]', "above the first table"),
        ("notices = false", "should be a table"),
        ('notify = "say hello"', "should be a list of words"),
    ],
)
def test_a_mistake_in_the_settings_is_named(text, error):
    set_settings(text)
    with pytest.raises(ConfigError, match=error):
        load_settings()


@pytest.mark.parametrize(
    ("names", "start"),
    [("xterm-kitty", "99;;"), ("xterm-256color WezTerm", "777;notify;meshtui;"), ("xterm-256color iTerm.app", "9;m")],
)
def test_text_cannot_leave_its_sequence(names, start):
    text = "4;1\a\x1b\\\x1b]52;c\x9c\x18\r\n\ud800" + "x" * 10_000
    terminal = Terminal(names, "before")
    for sequence, opening in ((terminal.desktop_notice(text), start), (terminal.retitle(text), "2;")):
        assert sequence.startswith(f"\x1b]{opening}")
        assert (sequence[1:-2].isprintable(), sequence[-2:], len(sequence) < 300) == (True, "\x1b\\", True)
    assert "4,1" in terminal.desktop_notice(text)


def test_the_linux_console_gets_no_sequence():
    assert Terminal("linux  ").retitle("x") + Terminal("linux  ").desktop_notice("x") == ""


@pytest.mark.skipif(not shutil.which("tmux"), reason="needs tmux")
async def test_all_three_reach_the_terminal_from_another_tmux_window(project, mesh, tmp_path_factory):
    tmux = ["tmux", "-u", "-f", os.devnull, "-S", str(tmp_path_factory.mktemp("tmux") / "s")]
    environment = {key: value for key, value in os.environ.items() if key != "TMUX"} | {"TERM": "xterm-256color"}
    terminal, child = os.openpty()
    os.set_blocking(terminal, False)
    drawn = bytearray()

    def has(text):
        with suppress(OSError):
            drawn.extend(os.read(terminal, 2**20))
        return text.encode() in drawn

    def ask(*words):
        subprocess.run([*tmux, *words], check=True, env=environment)

    command = [*tmux, "new-session", shlex.join([*MESHTUI, "-C", str(project.root), "--trust"])]
    with subprocess.Popen(command, stdin=child, stdout=child, stderr=child, env=environment) as client:
        try:
            await until(lambda: has("1/1 up"))
            ask("new-window", "echo elsewhere; cat")
            await until(lambda: has("elsewhere"))
            drawn.clear()
            await hold(mesh)
            for text in ("\a", "\x1b]2;(1) meshtui", "\x1b]9;meshtui: tester asks for mock.bump"):
                await until(lambda text=text: has(text))
            ask("send-keys", "-t", ":0", "C-q")
            await until(lambda: has(RESTORE))
        finally:
            ask("kill-server")
            client.kill()
            os.close(child)
            os.close(terminal)


def test_a_tmux_client_in_control_mode_is_not_written_to(tmp_path, monkeypatch):
    devices = [tmp_path / "plain", tmp_path / "control"]
    listing = "".join(f"{mode} {device} 1 xterm \n" for mode, device in enumerate(devices))
    monkeypatch.setattr(subprocess, "run", lambda *_, **__: subprocess.CompletedProcess([], 0, listing.encode()))
    for device in devices:
        device.touch()
    TmuxClients().show("title", "notice")
    assert [bool(device.read_text()) for device in devices] == [True, False]
