"""The processor time that one check of a value may use, and matching a server's patterns within it."""

import re
import time
from contextvars import ContextVar
from functools import cache
from typing import Any, Literal

from meshtui.catalog.schema import Schema

_STEPS_BETWEEN_READINGS = 64
"""The clock is read this seldom, so that a pause of the garbage collector cannot cut the check of a small value."""
_TURN_SECONDS = 0.005
_PAUSE_SECONDS = 0.0005
_MATCH_STEPS = 8
_MIN_MATCH_SECONDS = 0.005
_MAX_MATCH_SECONDS = 0.25
"""A match that backtracks takes memory for as long as it runs, at some hundreds of MB a second."""
_OVERRUN_SECONDS = 1e-6
"""How far `regex` may run past its timeout, for each character of the text."""
_COMPILE_SECONDS = 1e-5
"""How long compiling takes, for each character of the pattern."""
_MAX_PATTERN_SIZE = 20_000
_MAX_PATTERNS_KEPT = 128

_TOKEN = re.compile(r"(?s)\\.|\[\^?\]?(?:\\.|[^\]\\])*+\]?|\{(\d+)(?:,\d*)?\}|.")
_HIDES_STRUCTURE = re.compile(r"\(\?(?:#|[a-zA-Z]*x)|\[:\^?[a-z]+:\]")
_compiled: dict[str, Any] = {}


Where = Literal["trial", "loop", "thread"]
"""A trial is on the event loop too, but a thread will take over if it runs short."""


class OutOfTimeError(Exception):
    """The whole check must stop."""


class UndecidedError(Exception):
    """One keyword cannot be judged, but the check can go on."""


class Budget:
    def __init__(self, schema: Schema, seconds: float, where: Where) -> None:
        self.schema = schema
        self.doubts = 0
        """How many keywords could not be judged."""
        self.ran_short = False
        """Whether more time might have found more."""
        self._where = where
        self._seconds = seconds
        self._started: float | None = None
        """Reading this clock is a system call, so it starts with the first reading, which a small check never makes."""
        self._steps = 0
        self._paused_at = 0.0

    @property
    def used(self) -> float:
        now = time.thread_time()
        if self._started is None:
            self._started = now
        return now - self._started

    def has_used(self, seconds: float) -> bool:
        return self._started is not None and self.used > seconds

    def step(self, steps: int = 1) -> None:
        self._steps += steps
        if self._steps >= _STEPS_BETWEEN_READINGS:
            self._steps = 0
            if (used := self.used) > self._seconds:
                self.ran_short = True
                raise OutOfTimeError
            if self._where == "thread" and used > self._paused_at + _TURN_SECONDS:
                # Libraries that let go of the GIL for an instant keep the loop from ever timing out and demanding it.
                self._paused_at = used
                time.sleep(_PAUSE_SECONDS)

    def afford(self, seconds: float) -> None:
        """Ask before work that cannot be interrupted. Raises UndecidedError if it would take too long."""
        if seconds > 0.001 and seconds > self._seconds - self.used:
            self.ran_short = True
            raise UndecidedError

    def matches(self, pattern: str, text: str) -> bool:
        """Raises UndecidedError if that cannot be found out in time, and `re.error` for a malformed pattern."""
        self.step(_MATCH_STEPS)
        compiled = _compiled.get(pattern) or self._compile(pattern)
        if self._where != "thread":
            self.afford(len(text) * _OVERRUN_SECONDS)
        # One pattern gets only half of the time that is left, so that the other keywords are still checked.
        seconds = min(max((self._seconds - self.used) / 2, _MIN_MATCH_SECONDS), _MAX_MATCH_SECONDS)
        try:
            return compiled.search(text, timeout=seconds, concurrent=self._where == "thread") is not None
        except (TimeoutError, MemoryError):
            self.ran_short = True
            raise UndecidedError from None

    def _compile(self, pattern: str) -> Any:
        if self._where == "trial" and not _engine.cache_info().currsize:
            # Importing `regex` takes far longer than a trial may.
            self.ran_short = True
            raise UndecidedError
        used = self.used
        regex = _engine()
        # The import happens once in a process, and is not this check's doing.
        self._started = time.thread_time() - used
        self.afford(len(pattern) * _COMPILE_SECONDS)
        if len(pattern) > _MAX_PATTERN_SIZE or _unrolled_size(pattern) > _MAX_PATTERN_SIZE:
            raise UndecidedError
        # Syntax that only `regex` knows may mean something else to the server, so `re` must accept the pattern too.
        re.compile(pattern)
        try:
            compiled = regex.compile(pattern, regex.VERSION0, cache_pattern=False)
        except regex.error:
            raise UndecidedError from None
        if len(_compiled) >= _MAX_PATTERNS_KEPT:
            _compiled.clear()
        _compiled[pattern] = compiled
        self.step(_STEPS_BETWEEN_READINGS if len(pattern) > 100 else _MATCH_STEPS)
        return compiled


current: ContextVar[Budget] = ContextVar("current")
"""The budget of the check that is running. `jsonschema` has no way to pass it to a keyword."""


@cache
def _engine() -> Any:
    import regex

    return regex


def _unrolled_size(pattern: str) -> int:
    """`regex` compiles a copy for each required repeat, with no timeout: `(a{1000}){1000}` has a million parts."""
    if _HIDES_STRUCTURE.search(pattern):
        # Comments and POSIX classes can hide brackets, so any repeat may apply to the whole pattern.
        size = len(pattern) << pattern.count("+")
        for count in re.findall(r"\{([^,{}]*)", pattern):
            size *= int(re.sub(r"\D", "", count) or 0) + 1
        return size
    groups, last = [0], 0
    for token in _TOKEN.finditer(pattern):
        if token[0] == "(":
            groups.append(0)
            continue
        if token[0] == ")" and len(groups) > 1:
            last = groups.pop() + 1
        elif token[1] or token[0] == "+":
            last *= int(token[1] or 1)
        else:
            last = 1
        groups[-1] += last
    return sum(groups)
