"""A helper process. It answers one call at a time, and ends when its host does."""

import faulthandler
import os
import pickle
import sys
from queue import SimpleQueue
from threading import Thread
from typing import Any

from meshtui.sandbox.formats.functions import call, failure

MAX_ITEMS = 5_000_000
MAX_NESTING = 200
_ITEM_BYTES = 16


def serve() -> None:
    requests: SimpleQueue[bytes] = SimpleQueue()
    Thread(target=_read, args=(requests,), daemon=True).start()
    _write(os.getpid().to_bytes(8))
    while True:
        answer = pickle.dumps(_answer(requests.get()))
        faulthandler.cancel_dump_traceback_later()
        _write(len(answer).to_bytes(8) + answer)
        del answer


def _read(requests: SimpleQueue[bytes]) -> None:
    """It reads during a call too, to see the pipe close when the host dies."""
    while size := int.from_bytes(sys.stdin.buffer.read(8)):
        requests.put(sys.stdin.buffer.read(size))
    os._exit(0)


def _write(data: bytes) -> None:
    # With PYTHONUNBUFFERED set, `sys.stdout` loses the rest of a write during which the process is stopped.
    with open(1, "wb", closefd=False) as output:
        output.write(data)


def _answer(request: bytes) -> tuple[bool, object] | None:
    """Whether the call succeeded, with its value or its failure. None if it needs too much memory."""
    try:
        (name, given, named), seconds, memory_mb = pickle.loads(request)
        # The host's clock is the real limit. This needs no GIL, so it ends even a call into C that outlives the host.
        faulthandler.dump_traceback_later(min(seconds + 2, 10**6), exit=True)
        value = call(name, given, named)
        _check_size(value, memory_mb * 2**20)
    except MemoryError:
        return None
    except Exception as error:
        return False, failure(error)
    return True, value


def _check_size(value: object, room: int) -> None:
    """A part counts each time that it appears, since a few lines of YAML can name one list a billion times."""
    level: list[Any] = [value]
    items = 0
    for _ in range(MAX_NESTING):
        inner: list[Any] = []
        for part in level:
            if isinstance(part, str | bytes):
                # The sandbox cannot hold half of a surrogate pair, for which this raises.
                room -= len(part if isinstance(part, bytes) or part.isascii() else part.encode())
            elif isinstance(part, dict | list | tuple | set):
                items += len(part)
                room -= len(part) * _ITEM_BYTES
                inner += [*part, *part.values()] if isinstance(part, dict) else part
            if items > MAX_ITEMS or room < 0:
                raise MemoryError
        if not (level := inner):
            return
    raise ValueError(f"The value is nested more than {MAX_NESTING} levels deep, or holds itself.")
