"""Work whose size someone else chooses, done where the event loop does not wait for it.

A thread is enough for Python code, which gives up the GIL every few milliseconds. It is not enough for one long call
into C, such as `ast.parse`, or for millions of objects that the garbage collector must then scan. Those get a process.
"""

import asyncio
import gc
import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from threading import Timer
from typing import Any, TypeVar

from meshtui.errors import MeshError

T = TypeVar("T")

PROCESS_SECONDS = 60

_HELPER = "import sys; sys.path.append(sys.argv[1]); from meshtui.offload import serve; serve()"


class HelperError(MeshError):
    """A helper process could not start, ended without an answer, or took too long."""


async def in_thread(queue: str, work: Callable[[], T]) -> T:
    """Each queue has one thread, because the loop waits longer for the GIL with every thread that is busy."""
    return await asyncio.get_running_loop().run_in_executor(_thread(queue), work)


async def in_process(work: Callable[[], T]) -> T:
    """`work` and its result must be picklable. Cancelling ends the process, and one process runs at a time.

    Raises:
        HelperError: There is no result. What `work` itself raises is raised as it is.
    """
    helper = _Helper()
    try:
        is_result, value = await in_thread("process", lambda: helper.ask(work))
    finally:
        helper.end()
    if not is_result:
        raise value
    result: T = value
    return result


def serve() -> None:
    """The helper process's side of `in_process`."""
    gc.disable()
    try:
        answer = (True, pickle.load(sys.stdin.buffer)())
    except Exception as error:
        answer = (False, error)
    # With PYTHONUNBUFFERED set, `sys.stdout` loses the rest of a write during which the process is stopped.
    with open(1, "wb", closefd=False) as output:
        pickle.dump(answer, output)
    # An ordinary exit would first free every object, one at a time.
    os._exit(0)


@cache
def _thread(queue: str) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(1, queue)


class _Helper:
    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._is_wanted = True

    def ask(self, work: Callable[[], object]) -> tuple[bool, Any]:
        # -P keeps the working folder, where an agent may be allowed to write, off the module path.
        command = [sys.executable, "-P", "-c", _HELPER, str(Path(__file__).parents[1])]
        pipe, limit = subprocess.PIPE, Timer(PROCESS_SECONDS, self.end)
        try:
            with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as self._process:
                assert self._process.stdin and self._process.stdout
                limit.start()
                if not self._is_wanted:
                    self.end()
                pickle.dump(work, self._process.stdin)
                self._process.stdin.close()
                # Read straight from the pipe, because each read lets other threads have the GIL.
                answer: tuple[bool, Any] = pickle.load(self._process.stdout)
                return answer
        except (OSError, EOFError, pickle.UnpicklingError) as error:
            cause = f"failed ({error})" if self._is_wanted else f"took longer than {PROCESS_SECONDS} s"
            raise HelperError(f"its helper process {cause}") from error
        finally:
            limit.cancel()

    def end(self) -> None:
        self._is_wanted = False
        if self._process:
            with suppress(OSError):
                self._process.kill()
