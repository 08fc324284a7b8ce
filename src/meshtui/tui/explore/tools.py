"""The Tools pane: every server's tools, resources and prompts, searched as you type."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import ExitStack
from typing import NamedTuple
from weakref import WeakKeyDictionary

from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content
from textual.widgets import Static
from textual.worker import Worker, WorkerError

from meshtui.catalog.tool import Tool
from meshtui.errors import ServerError
from meshtui.events import ConfigChanged, IndexProgress, NotesChanged, ServerChanged, ToolsChanged
from meshtui.mesh.servers import ServerHandle
from meshtui.tui.explore.selection import Moved, Offering, identify
from meshtui.tui.explore.switch import Switch
from meshtui.tui.tab import Pane
from meshtui.tui.widgets.line_input import LineInput
from meshtui.tui.widgets.rows import Rows

KINDS = ("Tools", "Resources", "Prompts")
PATIENCE_SECONDS = 2
ECHO_SECONDS = 0.03
"""How long a typed letter may wait for its results, so that one frame draws both."""
PAGE = 60
"""How many rows are listed at first. Each one costs time on every keystroke."""
_MARKS = {
    "read": ("R", "$text-success"),
    "write": ("W", "$text-warning"),
    "allow": ("W", "$text-warning"),
    "secret": ("S", "$text-error"),
    "deny": ("D", "$text-error"),
}
_VERDICTS = {"wording": "$text-warning", "safe": "$text-success"}


class _Row(NamedTuple):
    key: str
    label: Content
    subject: Tool | Offering | None = None
    """None stands for the last row of a long list, which offers more."""


class ToolsPane(Pane):
    TITLE = "Tools"
    HELP = """The tools of all servers, or of the one chosen in the Servers pane. Search in your own words: names,
    descriptions, parameters and notes all count.

    R is a read and W a write, which needs your approval when an agent calls it. S returns a secret, and D is denied
    to agents. Your own calls are never held.

    Δ marks a tool whose definition has changed since you last accepted it. As `meshtui contract` would judge the
    change, it is red for breaking or unknown, yellow for wording and green for safe. c lists what changed."""
    BINDINGS = [
        # This has priority, so that it acts before the next key is routed and text typed ahead reaches the form.
        Binding("enter", "open", show=False, priority=True),
        Binding("down", "step(1)", show=False),
        Binding("up", "step(-1)", show=False),
        Binding("escape", "widen", "Show all servers, then clear the search", id="tools.clear", show=False),
        Binding("o", "next_kind", "Resources/prompts", id="tools.kind", tooltip="List tools, resources or prompts"),
    ]

    def __init__(self, open_view: Callable[[str], Awaitable[None]]) -> None:
        super().__init__()
        self._open = open_view
        self.rows = Rows[_Row](lambda row: row.key, lambda row, width: row.label, "")
        self.search = LineInput(placeholder="/ Search", compact=True)
        self.scope: str | None = None
        self.is_choice_in_use = False
        """Whether the person has gone on to the detail pane, which must then keep its subject."""
        self._kinds = Switch(self.show_kind, KINDS)
        self._hint = Static(classes="hint")
        self._hint_text: str | None = None
        self._limit = PAGE
        self._listing: Worker[None] | None = None
        self._held_frame = ExitStack()
        self._echo: asyncio.TimerHandle | None = None
        self._released_at = 0.0
        self._query = self._title = self._confidence = self._indexing = ""
        self._tools: list[Tool] | None = None
        self._changed: dict[str, set[str]] = {}
        self._worst: WeakKeyDictionary[Tool, tuple[str, str]] = WeakKeyDictionary()
        """The word and the style for the worst verdict on each changed tool."""
        self._offerings: dict[str, list[Offering]] = {}
        self._faults: dict[str, str] = {}

    def compose(self) -> ComposeResult:
        yield from (self._kinds, self.search, self.rows, self._hint)

    def on_mount(self) -> None:
        self.refresh_on(self._reload, ToolsChanged, ServerChanged, ConfigChanged, NotesChanged, every=0.1)
        self.listen(IndexProgress, self._show_indexing)
        self.watch(self.search, "value", self._follow_query, init=False)
        self._list(keep_cursor=False)

    @property
    def subject(self) -> Tool | Offering | None:
        return self.rows.selected.subject if self.rows.selected else None

    def enter(self) -> None:
        self.screen.set_focus(self.rows)

    def narrow_to(self, server_id: str | None) -> None:
        if server_id != self.scope:
            self.scope, self._tools = server_id, None
            self.search.placeholder = self.line(f"/ Search {server_id or ''}").plain
            self._list(keep_cursor=False)

    async def reveal(self, tool: Tool) -> None:
        """List the tools of its server, with the cursor on it."""
        self.search.value = self._query = ""
        self._kinds.show(KINDS, "Tools")
        self.narrow_to(tool.server)
        self.workers.cancel_group(self, "list")
        self._listing, self._tools = None, self.mesh.tools.all(tool.server)
        self._limit = self._tools.index(tool) + PAGE
        await self._list_tools("", keep_cursor=False)
        self.rows.action_go(self._tools.index(tool))

    def show_kind(self, kind: str) -> None:
        self._kinds.show(KINDS, kind)
        self._offerings.clear()
        self._faults.clear()
        self.screen.set_focus(self.rows)
        self._list(keep_cursor=False)

    def on_rows_moved(self) -> None:
        self.post_message(Moved())

    async def on_rows_chosen(self, event: Rows.Chosen) -> None:
        event.stop()
        await self.action_open()

    async def action_open(self) -> None:
        if self.screen.focused is self.search:
            # Letters that were typed ahead are still in the search field's queue.
            typed = asyncio.Event()
            self.search.call_later(typed.set)
            await typed.wait()
            self.enter()
            await self._catch_up()
            return
        if not await self._catch_up():
            return
        if self.subject:
            await self._open("Try")
        elif self.rows.items:
            self._limit *= 3
            self._list(keep_cursor=True)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        # While a server is chosen, Escape goes to the tab, which moves the Servers pane back to all servers.
        return action != "widen" or self.scope is None

    async def action_step(self, step: int) -> None:
        await self._catch_up()
        self.rows.action_step(step)

    def action_widen(self) -> None:
        self.search.value = ""
        self.screen.set_focus(self.rows)

    def action_next_kind(self) -> None:
        self.show_kind(self._kinds.neighbour(1))

    async def _catch_up(self) -> bool:
        """Wait for the answer to the last letter, which puts the cursor back at the top. False if it did not come."""
        self._follow_query()
        if self._listing and self._kinds.current == "Tools":
            try:
                await asyncio.wait_for(asyncio.shield(self._listing.wait()), PATIENCE_SECONDS)
            except (WorkerError, TimeoutError):
                return False
        return True

    def _show_indexing(self, progress: IndexProgress) -> None:
        self._indexing = f"indexing {progress.done:,} of {progress.total:,}" if progress.done < progress.total else ""
        self.border_subtitle = self._indexing or self._confidence
        if not self._indexing and self.search.value:
            self._list(keep_cursor=True)

    def _follow_query(self) -> None:
        if self.search.value == self._query:
            return
        # Drawing waits briefly for the results, but not twice in a row, or a held key would freeze the screen.
        if self._echo is None and time.monotonic() - self._released_at > 2 * ECHO_SECONDS:
            self._held_frame.enter_context(self.app.batch_update())
            self._echo = asyncio.get_running_loop().call_later(ECHO_SECONDS, self._release_frame)
        self._list(keep_cursor=False)

    def _release_frame(self) -> None:
        if self._echo:
            self._echo.cancel()
            self._echo, self._released_at = None, time.monotonic()
            self._held_frame.close()
            self.search.refresh()

    def _reload(self) -> None:
        self._tools, self._changed, self._offerings, self._faults = None, {}, {}, {}
        self._list(keep_cursor=True)

    def _list(self, *, keep_cursor: bool) -> None:
        if not keep_cursor:
            self._limit = PAGE
        if self.scope is not None and self.scope not in self.mesh.servers:
            self.scope = None
        find = self._list_tools if self._kinds.current == "Tools" else self._list_offerings
        self._query = self.search.value
        self._listing = self.attempt(lambda: find(self._query.strip(), keep_cursor), group="list")

    async def _list_tools(self, query: str, keep_cursor: bool) -> None:
        if self._tools is None:
            self._tools = self.mesh.tools.all(self.scope)
        tools, total = self._tools, len(self._tools)
        if not query:
            self._show(tools, total, "" if tools else self._why_empty(), keep_cursor)
            return
        found = await self.mesh.tools.search(query, server_id=self.scope, limit=self._limit + 1, typing=True)
        advice = found.advice or ("" if found.tools else "Nothing matches. Try other words.")
        if self.scope and not found.tools:
            advice = f"Nothing in {self.scope} matches. esc widens the search."
        confidence = f"{found.confidence} confidence" if found.confidence and found.tools else ""
        self._show(found.tools, total, advice, keep_cursor, confidence)

    async def _list_offerings(self, query: str, keep_cursor: bool) -> None:
        kind = self._kinds.current.lower()
        servers = [item for item in self.mesh.servers if self.scope in (None, item.id) and item.state == "ready"]
        waiting = {item.id for item in servers} - self._offerings.keys()

        def show() -> None:
            known = [item for server in servers for item in self._offerings.get(server.id, ())]
            words = query.casefold().split()
            texts = (f"{item.server} {item.address} {item.definition.get('name')} {item.description}" for item in known)
            items = [item for item, text in zip(known, texts, strict=True) if all(map(text.casefold().count, words))]
            empty = "Nothing matches." if known else f"No running server here offers {kind}. o lists something else."
            hint = f"Asking {', '.join(sorted(waiting))}…" if waiting else "" if items else empty
            self._show(items, len(known), "\n".join([*self._faults.values(), hint]).strip(), keep_cursor)

        async def fetch(connection: ServerHandle) -> None:
            from meshtui.tui.explore.manual_call import list_offerings

            try:
                self._offerings[connection.id] = await list_offerings(
                    self.mesh, connection.id, prompts=kind == "prompts"
                )
            except ServerError as error:
                self._offerings[connection.id], self._faults[connection.id] = [], str(error)
            waiting.discard(connection.id)
            show()

        show()
        await asyncio.gather(*(fetch(item) for item in servers if item.id in waiting))

    def _show(
        self, items: Sequence[Tool | Offering], total: int, hint: str, keep_cursor: bool, confidence: str = ""
    ) -> None:
        shown = items[: self._limit]
        rows = [_Row(identify(item), self._label(item), item) for item in shown]
        if len(items) > len(shown):
            # Its key changes as the list grows, so that the cursor stays behind on the first of the new rows.
            rows.append(_Row(f"after {len(shown)}", Content.styled(" … enter lists more", "italic $text-muted")))
        # Servers start in any order. A cursor that nobody has moved stays at the top, wherever their tools come in.
        keep_cursor = keep_cursor and (self.rows.index > 0 or self.is_choice_in_use)
        self.rows.show(rows, select=rows[0].key if rows and not keep_cursor else None)
        if not keep_cursor:
            self.rows.scroll_to(y=0, animate=False, immediate=True)
        number = f"{total:,}" if len(shown) == total else f"{len(shown):,} of {total:,}"
        if (title := f"{self._kinds.current} {number}") != self._title or confidence != self._confidence:
            self._title, self._confidence = title, confidence
            self.set_title(title, self._indexing or confidence)
        self.set_class(not rows, "-bare")
        if hint != self._hint_text:
            self._hint_text, self._hint.display = hint, bool(hint)
            self._hint.update(self.literal(hint))
        self._release_frame()
        self.post_message(Moved())
        if unjudged := [item for item in shown if isinstance(item, Tool) and self._lacks_verdict(item)]:
            self.attempt(lambda: self._judge(unjudged), group="verdicts")

    def _lacks_verdict(self, tool: Tool) -> bool:
        return tool.wire_name in self._changed[tool.server] and tool not in self._worst

    async def _judge(self, tools: list[Tool]) -> None:
        """The list is drawn first, since comparing a large schema takes a while."""
        for tool in tools:
            if change := self.mesh.definitions.change(tool):
                verdicts = await change.verdicts(self.mesh.mask.value)
                kind, fails = (verdicts[0].kind, verdicts[0].fails) if verdicts else ("safe", False)
                self._worst[tool] = (f" {kind}", "$text-error") if fails else ("", _VERDICTS[kind])
        labels = {identify(tool): self._label(tool) for tool in tools if tool.server in self.mesh.servers}
        self.rows.show([row._replace(label=labels.get(row.key, row.label)) for row in self.rows.items])

    def _label(self, item: Tool | Offering) -> Content:
        server = "" if self.scope else f"{item.server_name}." if isinstance(item, Tool) else item.server
        if isinstance(item, Offering):
            mark = ({"resource": "·", "template": "T", "prompt": "P"}[item.kind], "$text-accent")
            return Content.assemble(
                " ", mark, " ", self.line(server, "$text-muted"), " " * bool(server), self.line(item.address)
            )
        if item.server not in self._changed:
            self._changed[item.server] = self.mesh.definitions.changed_names(item.server)
        mark = _MARKS[self.mesh.tools.access(item)]
        label = Content.assemble(mark, " ", (server, "$text-muted"), self.line(item.function_name))
        if item.wire_name not in self._changed[item.server]:
            return Content.assemble(" ", label)
        word, style = self._worst.get(item, ("", ""))
        return Content.assemble(("Δ", f"bold {style}"), label, (word, style))

    def _why_empty(self) -> str:
        states = {item.state for item in self.mesh.servers if self.scope in (None, item.id)}
        if "starting" in states or "stopped" in states:
            return "Tools appear here as their servers start."
        if states == {"ready"}:
            return "No tools are offered. o lists resources and prompts."
        if self.scope:
            return "It is not running. The Servers pane says why."
        return (
            "No server is running. The Servers pane says why." if states else "Tools appear here once you add a server."
        )
