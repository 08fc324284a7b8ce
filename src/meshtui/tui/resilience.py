"""An app in which an exception becomes a notice.

Textual's own answer to one is to stop the widget, exit, and print every local variable. It has no public hook to change
that, so this module uses four private names: `_handle_exception`, `_register_child`, `_dispatch_message` and
`_notifications`. pyproject.toml pins Textual for that reason.
"""

from collections.abc import Callable
from functools import partial
from inspect import isawaitable
from typing import Any, Generic, TypeVar

from textual import events
from textual.app import App
from textual.css.query import NoMatches
from textual.dom import DOMNode, NoScreen
from textual.geometry import Region
from textual.message import Message
from textual.notifications import Notify
from textual.strip import Strip
from textual.widget import MountError, Widget
from textual.worker import WorkerFailed

from meshtui.error_log import error_log

T = TypeVar("T")


class ResilientApp(App[T], Generic[T]):
    def __init__(self) -> None:
        super().__init__()
        self._last_unhandled: Exception | None = None
        self._guard_messages(self)

    async def run_async(self, **options: Any) -> T | None:
        """Raises the error that stopped the app, if it could not go on. By then the terminal is restored."""
        with error_log.shown_by(partial(self.notify, severity="error")):
            result = await super().run_async(**options)
        if self.return_code is None and self._last_unhandled:
            raise self._last_unhandled
        return result

    def report(self, error: BaseException) -> None:
        """Show an error as a notice. An unexpected one also goes to the log file, which the notice names."""
        while isinstance(error, WorkerFailed):
            error = error.error
        if isinstance(error, MountError | NoMatches | NoScreen) and self.return_code is not None:
            # The app was told to exit while it was still building a screen.
            return
        self.notify(error_log.explain(error), severity="error")

    def on_notify(self, event: Notify) -> None:
        """Drop an error that is still on the screen, so that a timer which repeats it does not pile it up."""
        new = event.notification
        if new.severity == "error" and any(old.message == new.message for old in self._notifications):
            event.prevent_default()

    def _handle_exception(self, error: Exception) -> None:
        """Textual calls this for a failed timer, worker or layout, and also when the app itself has had to stop."""
        self._last_unhandled = error
        self.report(error)

    def _register_child(self, parent: DOMNode, child: Widget, before: int | None, after: int | None) -> None:
        """Every screen and widget passes through here, including Textual's own, which no base class of ours reaches."""
        self._guard_messages(child)
        self._guard_drawing(child)
        super()._register_child(parent, child, before, after)

    def _guard_messages(self, node: DOMNode) -> None:
        dispatch = node._dispatch_message

        async def guarded_dispatch(message: Message) -> None:
            # An exception that reached the node's message loop would end it.
            try:
                await dispatch(message)
            except Exception as error:
                if node is self and isinstance(message, events.Compose):
                    # There is no screen on which to show a notice.
                    raise
                self.report(error)

        def guarded(schedule: Callable[..., object]) -> Callable[..., object]:
            # Textual runs these callbacks in batches, and drops the rest of a batch when one fails.
            return lambda callback, *args, **kwargs: schedule(self._call, partial(callback, *args, **kwargs))

        vars(node).update(
            _dispatch_message=guarded_dispatch,
            call_next=guarded(node.call_next),
            call_after_refresh=guarded(node.call_after_refresh),
        )

    def _guard_drawing(self, widget: Widget) -> None:
        """Leave a widget blank if it cannot be drawn. Otherwise no frame would be finished, and no notice seen."""
        render, render_lines = widget.render, widget.render_lines

        def guarded_render() -> object:
            try:
                return render()
            except Exception as error:
                self.report(error)
                return ""

        def guarded_render_lines(crop: Region) -> list[Strip]:
            try:
                return render_lines(crop)
            except Exception as error:
                self.report(error)
                return [Strip.blank(crop.width, widget.rich_style)] * crop.height

        vars(widget).update(render=guarded_render, render_lines=guarded_render_lines)

    async def _call(self, callback: Callable[[], object]) -> None:
        try:
            if isawaitable(result := callback()):
                await result
        except Exception as error:
            self.report(error)
