import os
import shlex
import signal
from contextlib import contextmanager, suppress

import psutil
import pytest

from meshtui.error_log import log_file
from tests.support import MESHTUI, until

pty = pytest.importorskip("pty")

ENTERS, LEAVES = b"\x1b[?1049h", b"\x1b[?1049l"


class Terminal:
    def __init__(self, descriptor):
        self.descriptor, self._unread = descriptor, b""

    def type(self, text):
        os.write(self.descriptor, text.encode())

    async def see(self, text):
        """Wait for this, after all that was seen before."""

        def has_come():
            with suppress(BlockingIOError):
                self._unread += os.read(self.descriptor, 2**20)
            return text in self._unread

        await until(has_come)
        self._unread = self._unread.partition(text)[2]


@contextmanager
def in_a_terminal(command):
    ours, theirs = pty.openpty()
    os.set_blocking(ours, False)
    process = psutil.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, start_new_session=True)
    os.close(theirs)
    try:
        yield process, Terminal(ours)
    finally:
        if process.poll() is None:
            for member in [*process.children(recursive=True), process]:
                member.kill()


@pytest.mark.long
@pytest.mark.parametrize(
    ("moment", "is_signalled"),
    [(ENTERS, True), (ENTERS, False), (b"1/1 up", True), (b"1/1 up", False)],
    ids=["at the first byte", "at the first byte, with no signal", "later", "later, with no signal"],
)
async def test_closing_the_terminal_ends_the_app_and_its_servers(project, moment, is_signalled):
    with in_a_terminal([*MESHTUI, "-C", str(project.root), "--trust"]) as (app, terminal):
        await terminal.see(moment)
        servers = app.children(recursive=True)
        os.close(terminal.descriptor)
        if is_signalled:
            app.send_signal(signal.SIGHUP)
        await until(lambda: app.poll() is not None)
    assert servers or moment == ENTERS
    assert [server for server in servers if server.is_running()] == []
    assert not log_file().exists(), log_file().read_text()


async def test_ctrl_z_stops_the_whole_job_until_fg(project):
    # Opening the terminal by its name makes it the shell's own. The inner `sh` stands for `make run` or `uv run`.
    shell = ["sh", "-c", 'exec bash --norc --noprofile -i <>"$(tty)"']
    app = shlex.join([*MESHTUI, "-C", str(project.root), "--trust"])
    with in_a_terminal(shell) as (_, terminal):
        terminal.type(f"set -b; sh -c {shlex.quote(f'{app}; echo status=$?')}\n")
        await terminal.see(b"1/1 up")
        terminal.type("\x1a")
        await terminal.see(LEAVES)
        await terminal.see(b"Stopped")
        terminal.type("bg\n")
        await terminal.see(b"Stopped")
        terminal.type("fg\n")
        await terminal.see(ENTERS)
        await terminal.see(b"1/1 up")
        terminal.type("\x11")
        await terminal.see(b"status=0")
        os.close(terminal.descriptor)
