"""Keeps track of what the person has had time to see, so that a key decides nothing else."""

from collections.abc import Callable, Hashable, Iterable
from time import monotonic

from textual.widget import Widget

_LOOK_SECONDS = 0.025
_LONGEST_STEP = 0.05
"""No more than this counts between two looks: a longer gap means that the process was busy or stopped."""


class Sight:
    """Something is seen once it has been in view, with nothing over it, for `patience` seconds without a break.

    It looks on a timer instead of listening for each kind of cover, so that a new kind of dialog needs no care.
    Make it once the widget is mounted.
    """

    def __init__(
        self, widget: Widget, in_view: Callable[[], Iterable[Hashable]], on_seen: Callable[[], object]
    ) -> None:
        """`in_view` names what the widget shows at the moment."""
        self.seen: set[Hashable] = set()
        self._widget = widget
        self._in_view = in_view
        self._on_seen = on_seen
        self._patience = 0.0
        self._seconds: dict[Hashable, float] = {}
        self._looked_at = monotonic()
        self._is_suspended = False
        self._timer = widget.set_interval(_LOOK_SECONDS, self.look, pause=True)
        widget.app.app_suspend_signal.subscribe(widget, lambda _: self._set_suspended(True), immediate=True)
        widget.app.app_resume_signal.subscribe(widget, lambda _: self._set_suspended(False), immediate=True)

    @property
    def is_uncovered(self) -> bool:
        widget, screen = self._widget, self._widget.screen
        return (
            screen.is_active
            and not self._is_suspended
            and screen.maximized in (None, *widget.ancestors_with_self)
            and all(node.display for node in widget.ancestors_with_self)
        )

    def start(self, patience: float) -> None:
        """Forget all that was seen, and watch."""
        self.seen, self._seconds, self._patience = set(), {}, patience
        self._timer.resume()

    def stop(self) -> None:
        """Watch no longer. What was seen stays seen."""
        self._timer.pause()

    def interrupt(self) -> None:
        """Start the wait again for all that is not seen yet."""
        self._seconds = {}

    def look(self) -> None:
        now = monotonic()
        step, self._looked_at = min(now - self._looked_at, _LONGEST_STEP), now
        unseen = set(self._in_view()) - self.seen if self.is_uncovered else set()
        self._seconds = {item: self._seconds[item] + step if item in self._seconds else 0.0 for item in unseen}
        if newly_seen := {item for item, seconds in self._seconds.items() if seconds >= self._patience}:
            self.seen |= newly_seen
            self._on_seen()

    def _set_suspended(self, is_suspended: bool) -> None:
        self._is_suspended = is_suspended
        self.interrupt()
