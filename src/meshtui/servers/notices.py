"""What meshtui has to say about one server: warnings, news for its next caller, and failures with their evidence."""

from meshtui.events import Event, Events, Notice
from meshtui.servers.protocol.json_rules import MAX_FLAWS
from meshtui.servers.protocol.peer import Violations
from meshtui.servers.protocol.violations import JUNK
from meshtui.servers.tap import Tap
from meshtui.text import clip, one_line
from meshtui.workspace.masking import Masker

_MAX_WARNINGS = 50
_MAX_FOR_CALLER = 10
_VIOLATIONS_IN_A_WARNING = 3


class ViolationSeen(Event, frozen=True):
    """A server sent something that official clients would reject."""

    server: str
    sentences: list[str]
    """Masked."""


class Notices:
    """All that it says is masked."""

    def __init__(self, tap: Tap, events: Events, mask: Masker, *, is_strict: bool) -> None:
        self.warnings: list[str] = []
        self.violations: list[str] = []
        """The first things since its start that official clients would reject. Not masked."""
        self.start_violations: list[str] = []
        """Those that came before it was up, and so fail its start in strict mode. Masked."""
        self.fatal_violation: str | None = None
        """The first in an answer at its start, where an official client would have given up. Masked."""
        self.is_up = False
        self._is_strict = is_strict
        self._server = tap.server
        self._tap = tap
        self._events = events
        self._mask = mask
        self._for_caller: list[str] = []
        tap.on_first_junk = self._warn_of_junk

    def warn(self, text: str) -> None:
        """A flaw of the server's, which is said once."""
        if self._is_new(text := self._mask(text)):
            self._announce(text)

    def violated(self, found: Violations) -> None:
        violations, method = found.sentences, found.answered
        self.violations = list(dict.fromkeys([*self.violations, *violations]))[:MAX_FLAWS]
        self._events.emit(ViolationSeen(self._server, self._mask.value(violations)))
        if not self.is_up:
            self.start_violations = self._mask.value(self.violations)
        if method and not self.is_up:
            self.fatal_violation = self.fatal_violation or self._mask(f"{method}: {violations[0]}")
        # Junk has a warning of its own. In strict mode, a start or an answer fails with these very words.
        if violations == [JUNK] or (self._is_strict and (method or not self.is_up)):
            return
        more = len(violations) - _VIOLATIONS_IN_A_WARNING
        listed = " ".join(violations[:_VIOLATIONS_IN_A_WARNING]) + (" There is more." if more > 0 else "")
        leniency = "" if self._is_strict else " meshtui is lenient and reads what it can; --strict fails."
        what = f"an answer to {method}" if method else "a frame"
        text = self._mask(f"sent {what} that official clients reject: {listed}{leniency}")
        if self._is_new(text) and not found.is_watched:
            self.tell(text) if self.is_up else self._announce(text)

    def reset(self) -> None:
        self.warnings.clear()
        self.violations, self.start_violations, self.fatal_violation, self.is_up = [], [], None, False

    def tell(self, text: str) -> None:
        """Something that changes what a call means, so that the caller hears of it too."""
        text = self._mask(text)
        self._for_caller = [*self._for_caller, f"{self._server}: {text}"][-_MAX_FOR_CALLER:]
        self._announce(text)

    def drain_notices(self) -> list[str]:
        news, self._for_caller = self._for_caller, []
        return news

    def stderr(self, lines: int) -> list[str]:
        return [clip(self._mask(line), 500) for line in self._tap.stderr_lines(lines)]

    def explain(self, error: Exception, *, with_stderr: bool) -> str:
        headline, *advice = str(error).removeprefix(f"{self._server}: ").split("\n")
        evidence = [f"  stderr: {line}" for line in self.stderr(5)] if with_stderr else []
        return self._mask("\n".join([f"{self._server}: {headline}", *evidence, *advice]))

    def _is_new(self, warning: str) -> bool:
        """A warning that is new is also kept."""
        is_new = warning not in self.warnings and len(self.warnings) < _MAX_WARNINGS
        if is_new:
            self.warnings.append(warning)
        return is_new

    def _announce(self, text: str) -> None:
        self._tap.note(text)
        self._events.emit(Notice(f"{self._server}: {text}", "warning"))

    def _warn_of_junk(self, line: str) -> None:
        sample = one_line(self._mask(line), 80)
        self.warn(f'wrote text that is not protocol, such as "{sample}". A server should log to stderr, not stdout.')
