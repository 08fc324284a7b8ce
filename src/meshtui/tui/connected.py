"""What any widget needs in order to show the core: the Mesh, safe text, events, and background work."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

from textual.content import Content
from textual.widget import Widget
from textual.worker import Worker

from meshtui.errors import MeshError
from meshtui.events import Event
from meshtui.text import one_line, visible

if TYPE_CHECKING:
    from meshtui.mesh import Mesh
    from meshtui.tui.shell import Shell

    _Base = Widget
else:
    # Textual takes a class's CSS from its first widget base alone, so at run time the mixin must not be one.
    _Base = object

E = TypeVar("E", bound=Event)


def stylesheet(module_file: str) -> str:
    """The `.tcss` beside a module, for `DEFAULT_CSS = stylesheet(__file__)`."""
    return Path(module_file).with_suffix(".tcss").read_text(encoding="utf-8")


class Connected(_Base):
    """A mixin: list it before the Textual class."""

    def __init_subclass__(cls, **options: Any) -> None:
        # Unscoped rules may start with the screen's `.-narrow` or `.-short`. Textual does not inherit this flag.
        cls.SCOPED_CSS = False
        super().__init_subclass__(**options)

    @property
    def workbench(self) -> "Shell":
        return cast("Shell", self.app)

    @property
    def mesh(self) -> "Mesh":
        return self.workbench.mesh

    def literal(self, text: str, style: str = "") -> Content:
        """Other people's text for any widget: masked, never markup, and with control characters spelled out."""
        return Content.styled(visible(self.mesh.mask(text)).expandtabs(4), style)

    def line(self, text: str, style: str = "", limit: int = 200) -> Content:
        """Like `literal`, as one short line."""
        return Content.styled(one_line(self.mesh.mask(text), limit), style)

    def listen(self, kind: type[E], listener: Callable[[E], object]) -> None:
        """Call `listener`, sync or async, on this widget's own queue with each such event, until it is unmounted."""
        self._until_unmounted(self.mesh.events.subscribe(kind, lambda event: self.call_later(listener, event)))

    def refresh_on(self, refresh: Callable[[], object], *kinds: type[Event], every: float = 0.05) -> None:
        """Call `refresh` after any of these events, but no more often than `every` seconds."""
        due = False

        def run() -> object:
            nonlocal due
            due = False
            return refresh()

        def schedule(event: Event) -> None:
            nonlocal due
            if not due and self.is_running:
                due = True
                self.call_later(self.set_timer, every, run)

        for kind in kinds:
            self._until_unmounted(self.mesh.events.subscribe(kind, schedule))

    def attempt(self, work: Callable[[], Awaitable[object]], *, group: str | None = None) -> Worker[None]:
        """Do work in a worker, where it may await dialogs. An expected failure becomes a notice.

        Newer work in the same `group` cancels older work.
        """

        async def run() -> None:
            try:
                await work()
            except MeshError as error:
                self.app.notify(str(error), severity="error")

        return self.run_worker(run, group=group or "default", exclusive=group is not None)

    def _until_unmounted(self, undo: Callable[[], None]) -> None:
        self.__dict__.setdefault("_subscriptions", []).append(undo)

    def on_unmount(self) -> None:
        for undo in self.__dict__.pop("_subscriptions", ()):
            undo()
