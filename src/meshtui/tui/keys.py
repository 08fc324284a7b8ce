"""The registry of actions, read from the BINDINGS of the app, the tabs and the panes.

Declare each as `Binding("a", "add", "Add", id="servers.add", tooltip="Add a server")`: the description goes in the
footer, the tooltip in the palette and in help, and the id is what a user rebinds.
"""

from collections.abc import Iterator

from msgspec import Struct
from textual.binding import Binding
from textual.dom import DOMNode

from meshtui.tui.tab import TAB_NAMES, Pane, Tab, tab_class


class Action(Struct, frozen=True):
    binding: Binding
    owner: type[DOMNode]
    tab: str | None
    """The name of the tab that has the action, or None if the action is the app's own."""

    @property
    def title(self) -> str:
        text = self.binding.tooltip or self.binding.description
        return f"{self.tab.capitalize()}: {text}" if self.tab else text


def actions_of(owner: type[DOMNode], tab: str | None = None) -> list[Action]:
    own = [cls for cls in owner.__mro__ if cls.__module__.startswith("meshtui.")]
    bindings = {
        item.id: item for cls in own for item in vars(cls).get("BINDINGS", ()) if isinstance(item, Binding) and item.id
    }
    return [Action(binding, owner, tab) for binding in bindings.values()]


def tab_actions() -> list[Action]:
    """The actions of every tab and pane. This imports all the tabs."""
    classes = {name: tab_class(name) for name in TAB_NAMES}
    panes = [pane for pane in _subclasses(Pane) if not pane.__subclasses__()]
    actions = []
    for name, tab in classes.items():
        owners: list[type[Tab | Pane]] = [
            tab,
            *(pane for pane in panes if pane.__module__.startswith(f"meshtui.tui.{name}.")),
        ]
        actions += [action for owner in owners for action in actions_of(owner, name)]
    return actions


def _subclasses(base: type[Pane]) -> Iterator[type[Pane]]:
    for subclass in base.__subclasses__():
        yield subclass
        yield from _subclasses(subclass)
