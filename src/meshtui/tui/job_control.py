"""An app that behaves as a shell's job should: it suspends on ctrl+z, and ends when its terminal goes."""

import asyncio
import os
import signal
import sys
from contextlib import suppress
from typing import Any, Generic, TextIO, TypeVar, cast

from textual.actions import SkipAction
from textual.binding import Binding
from textual.driver import Driver

from meshtui.tui.key_order import KeyOrderApp

T = TypeVar("T")

_LOOK_SECONDS = 0.5
_UNDO_KEY = "ctrl+z"


class JobApp(KeyOrderApp[T], Generic[T]):
    BINDINGS = [
        Binding(_UNDO_KEY, "suspend_process", "Suspend to the shell", id="app.suspend", show=False, priority=True)
    ]

    async def run_async(self, **options: Any) -> T | None:
        if sys.platform == "win32" or options.get("headless"):
            return await super().run_async(**options)
        # These stay after the app has ended, so that a second signal does not cut short the stopping of the servers.
        for number in (signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, self.exit)
        watching = asyncio.create_task(self._exit_with_terminal())
        try:
            return await super().run_async(**options)
        finally:
            watching.cancel()

    def get_driver_class(self) -> type[Driver]:
        if sys.platform == "win32":
            return super().get_driver_class()
        from textual.drivers.linux_driver import LinuxDriver

        class ForgivingDriver(LinuxDriver):
            def __init__(self, *arguments: Any, **options: Any) -> None:
                super().__init__(*arguments, **options)
                self._file = cast(Any, _ForgivingOutput(cast(TextIO, self._file)))

        return ForgivingDriver

    def action_suspend_process(self) -> None:
        # Imported here, because the first screen has no editor and should not wait for one to load.
        from textual.widgets import Input, TextArea

        field = self.focused
        is_typing = isinstance(field, Input) or (isinstance(field, TextArea) and not field.read_only)
        if is_typing and self.last_key == _UNDO_KEY:
            raise SkipAction
        if sys.platform == "win32" or self.is_headless:
            self.notify("This terminal cannot suspend a program.")
        else:
            with self.suspend():
                _stop_until_foreground()

    async def _exit_with_terminal(self) -> None:
        """SIGHUP does not always come, as under `setsid`, and Textual would then read nothing for ever."""
        while os.isatty(0):
            await asyncio.sleep(_LOOK_SECONDS)
        self.exit()


class _ForgivingOutput:
    """Drops what a closed terminal cannot take.

    An error would end Textual's writing thread, and the app would then wait for ever for room in that thread's queue.
    """

    def __init__(self, file: TextIO) -> None:
        self._file = file

    def write(self, text: str) -> None:
        with suppress(OSError):
            self._file.write(text)

    def flush(self) -> None:
        with suppress(OSError):
            self._file.flush()

    def fileno(self) -> int:
        return self._file.fileno()


def _stop_until_foreground() -> None:
    """Stop the whole job, as the terminal would.

    Textual's own action stops this process alone, so under `make run` or `uv run` the shell would never get its
    terminal back. It also uses SIGSTOP, which stops a process even where there is no shell to continue it.
    """
    if sys.platform == "win32":
        return
    import termios

    handlers = {number: signal.signal(number, signal.SIG_DFL) for number in (signal.SIGTSTP, signal.SIGCONT)}
    try:
        os.killpg(0, signal.SIGTSTP)
        # After `bg`, the system stops the job again at this call, until `fg`.
        with suppress(termios.error):
            termios.tcdrain(0)
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
