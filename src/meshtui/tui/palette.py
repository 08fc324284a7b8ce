"""The command palette: every action, of every tab."""

from functools import partial
from typing import Protocol, cast

from textual.command import DiscoveryHit, Hit, Hits, Provider
from textual.content import Content

from meshtui.tui.keys import Action, actions_of, tab_actions
from meshtui.tui.shell import Shell


class Performer(Shell, Protocol):
    async def perform(self, action: Action) -> None: ...


class Actions(Provider):
    @property
    def _workbench(self) -> Performer:
        return cast("Performer", self.app)

    async def startup(self) -> None:
        current = self._workbench.current_tab
        actions = [*actions_of(type(self.app)), *tab_actions()]
        self._actions = sorted(actions, key=lambda action: (action.tab != current, action.tab is not None))

    async def discover(self) -> Hits:
        for action in self._actions:
            yield DiscoveryHit(self._label(action, Content(action.title)), partial(self._workbench.perform, action))

    async def search(self, query: str) -> Hits:
        matcher = self.matcher(query)
        for action in self._actions:
            if (score := matcher.match(action.title)) > 0:
                yield Hit(
                    score,
                    self._label(action, matcher.highlight(action.title)),
                    partial(self._workbench.perform, action),
                )

    def _label(self, action: Action, title: Content) -> Content:
        return Content.assemble(title, (f"  {self._workbench.keys_for(action.binding)}", "$text-muted"))
