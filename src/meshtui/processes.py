"""Ending a child process together with everything that it has started."""

import os
import signal
import sys
from contextlib import suppress


class ProcessTree:
    """A child that was started with `start_new_session=True`, and its descendants at this moment.

    Make it before asking the child to exit: a descendant that has left the process group can be found only through its
    living parent.
    """

    def __init__(self, pid: int, *, has_exited: bool) -> None:
        import psutil

        self._group = pid
        self._members: list[psutil.Process] = []
        # The id of a child that has exited may already belong to another process.
        if not has_exited:
            with suppress(psutil.Error):
                leader = psutil.Process(pid)
                self._members = [leader, *leader.children(recursive=True)]

    def terminate(self) -> None:
        self._end(force=False)

    def kill(self) -> None:
        self._end(force=True)

    def _end(self, *, force: bool) -> None:
        import psutil

        if sys.platform != "win32":
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._group, signal.SIGKILL if force else signal.SIGTERM)
        for process in self._members:
            with suppress(psutil.Error):
                process.kill() if force else process.terminate()
