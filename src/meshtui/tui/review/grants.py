"""The pane of live grants."""

from collections.abc import Callable

from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content

from meshtui.events import ConfigChanged, RunChanged, StoreChanged
from meshtui.text import count
from meshtui.trust.grant import Grant, GrantsChanged
from meshtui.tui.connected import stylesheet
from meshtui.tui.tab import Pane
from meshtui.tui.widgets.dialogs import Confirm
from meshtui.tui.widgets.rows import Rows


class GrantsPane(Pane):
    """It shows only while a grant is live, and its parent then has the class `-grants`."""

    DEFAULT_CSS = stylesheet(__file__)
    TITLE = "Grants"
    HELP = (
        "Grants let an agent's calls through without asking, until their time, their count or their run ends. Each "
        "row has a grant's tool, its scope and latest target, how many calls it has covered, and what is left.\n\n"
        "Enter shows a grant in full. Each call that it covered is in the audit log, under the grant's id."
    )
    BINDINGS = [Binding("x", "revoke", "Revoke", id="grants.revoke", tooltip="End this grant now")]

    def __init__(self, give_up_focus: Callable[[], object]) -> None:
        super().__init__()
        self._give_up_focus = give_up_focus
        self.rows: Rows[Grant] = Rows(lambda grant: grant.id, self._draw, "", height=lambda grant: 3)
        self.display = False

    def compose(self) -> ComposeResult:
        yield self.rows

    def on_mount(self) -> None:
        self.refresh_on(self.reload, GrantsChanged, StoreChanged, RunChanged, ConfigChanged, every=0.1)
        self.set_interval(1, lambda: self.reload() if self.display else None)
        self.reload()

    def reload(self) -> None:
        live = self.mesh.grants.live()
        if not (live or self.display):
            return
        if not live and self.has_focus_within:
            self._give_up_focus()
        self.display = bool(live)
        if self.parent:
            self.parent.set_class(bool(live), "-grants")
        self.rows.show(live[::-1], select=live[-1].id if live and not self.has_focus_within else None)
        self.set_title(f"Grants {len(live)}")

    def on_rows_moved(self, event: Rows.Moved) -> None:
        event.stop()

    def on_rows_chosen(self, event: Rows.Chosen) -> None:
        async def show(grant: Grant) -> None:
            latest = [target or "(no target)" for target in grant.covered[::-1][:8]]
            covered = "".join(f"\n  {self.line(target, limit=56).plain}" for target in latest)
            text = f"{self.line(grant.scope, limit=400).plain}\n{grant.standing}"
            text += f"\n\nLatest calls:{covered}" if covered else ""
            if await self.app.push_screen_wait(Confirm(f"Grant {grant.id}", text, "Revoke")):
                await self._revoke(grant)

        event.stop()
        if grant := self.rows.selected:
            self.attempt(lambda: show(grant))

    def action_revoke(self) -> None:
        if grant := self.rows.selected:
            self.attempt(lambda: self._revoke(grant))

    async def _revoke(self, grant: Grant) -> None:
        ended = await self.mesh.grants.revoke(grant.id)
        self.app.notify(f"Revoked {ended.server}.{ended.tool}, after {count(ended.used, 'call')}.", timeout=3)

    def _draw(self, grant: Grant, width: int) -> Content:
        values = [_briefly(name, value) for item in grant.when.values() for name, value in item.matchers.items()]
        scope = self.line(" ".join(filter(None, values)) or "any arguments", "$text-primary")
        if grant.covered and grant.covered[-1]:
            scope = Content.assemble(
                scope, self.line(f"› {grant.covered[-1].rpartition('/')[2]}", "$text-muted").pad_left(1)
            )
        standing = self.line(grant.standing, "$text-warning" if grant.is_outdated else "$text-muted")
        return Content("\n").join([self.line(f"{grant.server}.{grant.tool}"), scope.pad_left(1), standing.pad_left(1)])


def _briefly(matcher: str, value: object) -> str:
    if isinstance(value, list):
        return (" " if matcher == "command" else "|").join(map(str, value))
    return {"under": f"{str(value).rstrip('/')}/", "max": f"≤{value}", "sql": "SELECT", "absent": ""}.get(
        matcher, str(value)
    )
