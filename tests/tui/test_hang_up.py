import os
import signal
from contextlib import suppress

import psutil
import pytest

from tests.support import MESHTUI, until

pty = pytest.importorskip("pty")


async def test_closing_the_terminal_ends_the_app_and_its_servers(project):
    terminal, child = pty.openpty()
    os.set_blocking(terminal, False)
    command = [*MESHTUI, "-C", str(project.root), "--trust"]
    app = psutil.Popen(command, stdin=child, stdout=child, stderr=child, start_new_session=True)
    os.close(child)
    drawn = bytearray()

    def is_up():
        with suppress(BlockingIOError):
            drawn.extend(os.read(terminal, 2**20))
        return b"1/1 up" in drawn

    try:
        await until(is_up)
        servers = app.children(recursive=True)
        os.close(terminal)
        app.send_signal(signal.SIGHUP)
        await until(lambda: app.poll() is not None)
        assert servers
        assert [server for server in servers if server.is_running()] == []
    finally:
        if app.poll() is None:
            app.kill()
