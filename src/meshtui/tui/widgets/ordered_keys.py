"""Applies editing keys in the order in which they were typed."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, ClassVar

from textual import events
from textual.binding import Binding, BindingType

if TYPE_CHECKING:
    from textual.widget import Widget as _Base
else:
    # Textual takes a class's CSS from its first widget base alone, so at run time the mixin must not be one.
    _Base = object


def actions_by_key(bindings: Iterable[BindingType]) -> dict[str, str]:
    return {binding.key: binding.action for binding in Binding.make_bindings(bindings)}


class OrderedKeys(_Base):
    """A mixin for an Input or a TextArea. List it before the Textual class.

    Textual inserts a letter at once, but runs a binding such as Backspace only after its key has bubbled up to the app.
    When keys arrive in one burst, as they do over SSH, later letters would overtake it.
    """

    EDITING_KEYS: ClassVar[dict[str, str]]
    """The action that each of the Textual class's own keys runs."""

    async def on_key(self, event: events.Key) -> None:
        if event.key in self.EDITING_KEYS and await self.app.run_action(self.EDITING_KEYS[event.key], self):
            event.stop()
