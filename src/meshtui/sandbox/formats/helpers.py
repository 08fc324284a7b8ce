"""The host's side of the helper processes. None is started before a snippet needs one."""

import asyncio
import datetime
import io
import pickle
import sys
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from meshtui.sandbox.steps import Limits, SnippetError

_COMMAND = "import sys; sys.path.append(sys.argv[1]); from meshtui.sandbox.formats.worker import serve; serve()"
_WATCH_SECONDS = 0.02
_KEPT_BYTES = 64 * 2**20
"""A helper that has grown past this is not used again."""
_MAX_IDLE = 2
_DATA = (tuple, complex, SimpleNamespace, datetime.date, datetime.datetime, datetime.timedelta, datetime.timezone)
"""Beside strings, numbers and the builtin containers."""


class Helpers:
    """A call has a helper to itself, and leaves nothing in it that a later call depends on."""

    def __init__(self) -> None:
        self._idle: list[_Helper] = []

    async def compute(self, request: tuple[object, ...], limits: Limits) -> object:
        """The answer for the front. Cancelling ends the helper. Raises SnippetError if the run cannot go on."""
        data = io.BytesIO()
        try:
            _Pickler(data).dump((request, limits.seconds, limits.memory_mb))
        except RecursionError as error:
            raise SnippetError("ValueError", "The value is nested too deeply for a library function.") from error
        helper, is_kept = await self._take(), False
        try:
            answer = await helper.ask(data.getvalue(), limits.memory_mb)
            is_kept = len(self._idle) < _MAX_IDLE and helper.is_small
        finally:
            if is_kept:
                self._idle.append(helper)
            else:
                await helper.end()
        return answer

    async def close(self) -> None:
        while self._idle:
            await self._idle.pop().end()

    async def _take(self) -> "_Helper":
        while self._idle:
            if (helper := self._idle.pop()).process.returncode is None:
                return helper
        pipe = asyncio.subprocess.PIPE
        try:
            # -P keeps the working folder, where an agent may be allowed to write, off the module path.
            process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-c", _COMMAND, str(Path(__file__).parents[3])),
                stdin=pipe,
                stdout=pipe,
                stderr=asyncio.subprocess.DEVNULL,
                start_new_session=True,
            )
        except OSError as error:
            raise SnippetError("SandboxError", f"The helper process for libraries cannot start: {error}") from error
        return _Helper(process)


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """All else goes as a namespace of its attributes, so that a library is given nothing that it could call."""
        if type(value) in _DATA or any(value is kind for kind in _DATA):
            return NotImplemented
        if isinstance(value, tuple):
            return tuple, (list(value),)
        return SimpleNamespace, (), dict(getattr(value, "attributes", {}))


class _Helper:
    def __init__(self, process: asyncio.subprocess.Process) -> None:
        self.process = process
        self.is_small = True
        self._pid = 0
        self._watch: asyncio.TimerHandle | None = None
        self._is_over = False

    async def ask(self, request: bytes, memory_mb: int) -> object:
        stdin, stdout = self.process.stdin, self.process.stdout
        assert stdin and stdout
        try:
            stdin.write(len(request).to_bytes(8) + request)
            # On Windows the process that was started may be only a launcher, so the helper tells its own id.
            self._pid = self._pid or int.from_bytes(await stdout.readexactly(8))
            self._watch = asyncio.get_running_loop().call_later(_WATCH_SECONDS, self._measure, memory_mb)
            size = int.from_bytes(await stdout.readexactly(8))
            answer = pickle.loads(await stdout.readexactly(size))
        except (OSError, EOFError) as error:
            if not self._is_over:
                raise SnippetError("SandboxError", "The helper process for libraries ended with no answer.") from error
            answer = None
        finally:
            if self._watch:
                self._watch.cancel()
        if answer is None or self._is_over:
            raise SnippetError("MemoryError", f"A library call needs more than the run's limit of {memory_mb} MB.")
        return answer

    async def end(self) -> None:
        self._kill()
        assert self.process.stdin and self.process.stdout
        self.process.stdin.close()
        # The process counts as ended only once its output has been read to the end.
        await self.process.stdout.read()
        await self.process.wait()

    def _kill(self) -> None:
        with suppress(ProcessLookupError):
            self.process.kill()

    def _measure(self, memory_mb: int) -> None:
        """Only Linux has a limit that a process can set for its own memory, so the host watches it."""
        import psutil

        with suppress(psutil.Error):
            used = psutil.Process(self._pid).memory_info().rss
            self.is_small = self.is_small and used < _KEPT_BYTES
            # The allowance is for Python itself and the libraries.
            if used > (memory_mb + 32) * 2**20:
                self._is_over = True
                self._kill()
        self._watch = asyncio.get_running_loop().call_later(_WATCH_SECONDS, self._measure, memory_mb)
