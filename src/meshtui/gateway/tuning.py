"""Interpreter settings for a process that does nothing but pass calls on."""

import asyncio
import ctypes
import gc
import threading
from collections.abc import Callable
from contextvars import Context


def tune_for_calls() -> None:
    """Call this on the loop, once the gateway has started. What is loaded by then stays, so the collector skips it."""
    gc.freeze()
    _shorten_wake_ups(asyncio.get_running_loop())


def _shorten_wake_ups(loop: asyncio.AbstractEventLoop) -> None:
    """Monty goes through `call_soon_threadsafe` three times in each call, once from a native thread of its own.

    Together these two shortcuts save about a tenth of a call's time.
    """
    wake, own_thread = loop.call_soon_threadsafe, threading.get_ident()
    known_threads: set[int] = set()

    def call_soon_threadsafe(
        callback: Callable[..., object], *args: object, context: Context | None = None
    ) -> asyncio.Handle:
        thread = threading.get_ident()
        if thread == own_thread:
            # The loop is at work, or a signal has come, which wakes it by itself.
            return loop.call_soon(callback, *args, context=context)
        if thread not in known_threads:
            # Python builds and frees a state for a native thread each time that it enters, unless one is kept for it.
            known_threads.add(thread)
            ctypes.pythonapi.PyGILState_Ensure()
        return wake(callback, *args, context=context)

    vars(loop).update(call_soon_threadsafe=call_soon_threadsafe)
