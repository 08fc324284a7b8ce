"""Where the TUI, the CLI and the gateway record unexpected errors: masked, without locals, in one private file."""

import logging
import os
import re
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs

from meshtui.errors import MeshError
from meshtui.text import clip, one_line, visible

MAX_FILE_BYTES = 2**20
REPEAT_SECONDS = 60
"""An error that a timer keeps raising is written and printed only this often."""
_MAX_ENTRY_CHARACTERS = 50_000
_MAX_MESSAGE_CHARACTERS = 2_000
_MAX_FRAMES = 40
_PYDANTIC_INPUT = re.compile(r"input_value=.*, (?=input_type=)")


def log_file() -> Path:
    """The log is outside the workspace, because the workspace's disk may be the one that is full."""
    return platformdirs.user_log_path("meshtui", appauthor=False) / "errors.log"


class ErrorLog(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.mask: Callable[[str], str] | None = None
        """A host sets this once its workspace is open. Until then, the text of an exception is left out."""
        self._show: Callable[[str], object] | None = None
        self._recent: dict[tuple[Path, str], tuple[float, str]] = {}

    def install(self) -> None:
        """Take over all that Python would print unmasked. Only a host calls this, never the Python API."""
        logging.getLogger().addHandler(self)
        logging.captureWarnings(True)
        logger = logging.getLogger(__name__)
        threading.excepthook = lambda failure: logger.error("A thread failed", exc_info=failure.exc_value)
        sys.unraisablehook = lambda failure: logger.warning("Cleaning up failed", exc_info=failure.exc_value)

    @contextmanager
    def shown_by(self, show: Callable[[str], object]) -> Iterator[None]:
        """Keep records off stderr for a while. Errors are passed to `show`, and warnings only go to the file."""
        self._show = show
        try:
            yield
        finally:
            self._show = None

    def explain(self, error: BaseException) -> str:
        """Give a short, masked message for the person. An unexpected error is also written to the file."""
        if isinstance(error, MeshError):
            return self._masked(str(error))
        return self._record("Unexpected error", error)[0]

    def emit(self, record: logging.LogRecord) -> None:
        # The SDK's client logs failures of servers, which also reach the caller as ordinary errors.
        if record.name.partition(".")[0] == "mcp" and not record.name.startswith("mcp.server"):
            return
        try:
            heading = record.getMessage()
        except Exception:
            heading = str(record.msg)
        if record.name == "asyncio":
            # The rest shows a callback's arguments, shortened so that a secret in them would no longer be recognised.
            heading = re.split(r"[(\n]", heading)[0]
        message, is_new = self._record(heading, record.exc_info[1] if record.exc_info else None)
        if self._show:
            if record.levelno >= logging.ERROR:
                self._show(message)
        elif is_new:
            with suppress(OSError, ValueError):
                print(message, file=sys.stderr)

    def _record(self, heading: str, error: BaseException | None) -> tuple[str, bool]:
        """Give the message for the person, and whether this is its first time in `REPEAT_SECONDS`."""
        heading = self._masked(heading)
        entry = "\n".join([heading, *self._trace(error, set())])
        path, now = log_file(), time.monotonic()
        self._recent = {key: seen for key, seen in self._recent.copy().items() if now - seen[0] < REPEAT_SECONDS}
        if seen := self._recent.get((path, entry)):
            return seen[1], False
        try:
            _append(path, visible(clip(entry, _MAX_ENTRY_CHARACTERS)))
            place = f"The details are in {path}"
        except OSError as failure:
            place = f"The details could not be written to {path}: {failure.strerror}."
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        summary = heading if error is None else f"{heading}: {self._headline(error)}"
        message = f"{one_line(summary, 400)}\n{place}"
        self._recent[path, entry] = now, message
        return message, True

    def _trace(self, error: BaseException | None, seen: set[int]) -> Iterator[str]:
        """Python's own format indents the messages in a group, which would hide a secret of several lines."""
        if error is None or id(error) in seen:
            return
        seen.add(id(error))
        yield self._masked("".join(traceback.format_tb(error.__traceback__, -_MAX_FRAMES))) + self._headline(error)
        earlier = error.__cause__ if error.__suppress_context__ else error.__context__
        for other in (*(error.exceptions if isinstance(error, BaseExceptionGroup) else ()), earlier):
            if other is not None:
                yield "Caused by:"
                yield from self._trace(other, seen)

    def _headline(self, error: BaseException) -> str:
        if self.mask or isinstance(error, MeshError | ImportError):
            try:
                text = str(error)
            except Exception:
                text = ""
        else:
            text = os.strerror(error.errno) if isinstance(error, OSError) and isinstance(error.errno, int) else ""
        # Pydantic cuts the middle out of a value that it quotes, so a secret there would no longer be recognised.
        text = clip(_PYDANTIC_INPUT.sub("", self._masked(text)), _MAX_MESSAGE_CHARACTERS)
        return f"{type(error).__name__}: {text}" if text else type(error).__name__

    def _masked(self, text: str) -> str:
        return self.mask(text) if self.mask else text


def _append(path: Path, entry: str) -> None:
    """Add an entry. A file that would pass its limit loses its older half first."""
    data = f"--- {time.strftime('%Y-%m-%d %H:%M:%S')} process {os.getpid()}\n{entry}\n".encode()
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with open(path, "a+b", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        if file.tell() + len(data) > MAX_FILE_BYTES:
            file.seek(-min(file.tell(), MAX_FILE_BYTES // 2), os.SEEK_END)
            data = file.read().partition(b"\n")[2] + data
            file.truncate(0)
        file.write(data)


error_log = ErrorLog()
"""There is one for the process, as there is one root logger."""
