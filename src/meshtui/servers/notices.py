"""What meshtui has to say about one server: warnings, news for its next caller, and failures with their evidence."""

from meshtui.events import Events, Notice
from meshtui.servers.tap import Tap
from meshtui.text import clip, one_line
from meshtui.workspace.masking import Masker

_MAX_WARNINGS = 50
_MAX_FOR_CALLER = 10


class Notices:
    """Everything that comes out of it is masked."""

    def __init__(self, tap: Tap, events: Events, mask: Masker) -> None:
        self.warnings: list[str] = []
        self._server = tap.server
        self._tap = tap
        self._events = events
        self._mask = mask
        self._for_caller: list[str] = []
        tap.on_first_junk = self._warn_of_junk

    def warn(self, text: str) -> None:
        """A flaw of the server's, which is said once."""
        text = self._mask(text)
        if text not in self.warnings and len(self.warnings) < _MAX_WARNINGS:
            self.warnings.append(text)
            self._announce(text)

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

    def _announce(self, text: str) -> None:
        self._tap.note(text)
        self._events.emit(Notice(f"{self._server}: {text}", "warning"))

    def _warn_of_junk(self, line: str) -> None:
        sample = one_line(self._mask(line), 80)
        self.warn(f'wrote text that is not protocol, such as "{sample}". A server should log to stderr, not stdout.')
