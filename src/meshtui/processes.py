"""Ending a child process together with everything that it has started."""

import os
import signal
import sys
from contextlib import suppress

if sys.platform == "win32":
    # Loaded here and not in `Job`: if this process is killed before a child has joined its job, that child stays.
    import psutil
    import win32api
    import win32con
    import win32job

    JOB_FLAGS = win32con.CREATE_SUSPENDED | win32con.CREATE_NO_WINDOW
else:
    JOB_FLAGS = 0


class Job:
    """What Windows has in place of a process group. Elsewhere it does nothing.

    Start the child with `creationflags=JOB_FLAGS`, so that it has no console window and waits to join the job. It and
    all that it starts then end when the job is closed, or when this process dies in any way.
    """

    def __init__(self, pid: int) -> None:
        self._handle: int | None = None
        if sys.platform == "win32":
            try:
                job = win32job.CreateJobObject(None, "")
                limits = win32job.QueryInformationJobObject(job, win32job.JobObjectExtendedLimitInformation)
                limits["BasicLimitInformation"]["LimitFlags"] |= win32job.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
                win32job.SetInformationJobObject(job, win32job.JobObjectExtendedLimitInformation, limits)
                rights = win32con.PROCESS_SET_QUOTA | win32con.PROCESS_TERMINATE
                win32job.AssignProcessToJobObject(job, win32api.OpenProcess(rights, False, pid))
                self._handle = job.Detach()
            except win32api.error:
                # A client may run meshtui in a job that allows none inside it. The child then belongs to that one.
                pass
            psutil.Process(pid).resume()

    def close(self) -> None:
        if sys.platform == "win32" and self._handle is not None:
            handle, self._handle = self._handle, None
            win32api.CloseHandle(handle)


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
