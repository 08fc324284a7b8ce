"""The list of frames, which follows the newest until the person moves away or pauses it."""

import asyncio
import re
import time

from msgspec.structs import replace
from textual.content import Content
from textual.message import Message

from meshtui.errors import MeshError
from meshtui.servers.traffic.log import AGENT_SOURCE, TAP_SOURCE, Exchange, TrafficFilter
from meshtui.tui.traffic.filtering import parse_filter
from meshtui.tui.traffic.summary import short_size
from meshtui.tui.widgets.rows import ListPane, Rows, spread
from meshtui.tui.widgets.time_format import duration

ROWS_SHOWN = 1_000
POLL_SECONDS = 0.2
_KINDS = {
    "stderr": ("stderr", "$text-warning"),
    "junk": ("not protocol", "$text-error"),
    "http": ("HTTP", "$text-secondary"),
    "note": ("meshtui", "$text-muted"),
}
_PARAMS = re.compile(r'"params": ?\{(.*?)(?:,? ?"_meta":.*|\}(?:, ?"(?:jsonrpc|id)": ?[^,{}]*)*\})?\s*$', re.DOTALL)
_CALL = re.compile(r'^"name": ?"([^"]*)"(?:, ?"arguments": ?)?')
_ROOMY = 100
_SOURCE_LETTERS = {"gateway": "G", TAP_SOURCE: "T", AGENT_SOURCE: "A", "preview": "P", "rehearsal": "R"}


class Frames(ListPane[Exchange]):
    TITLE = "Frames"
    HELP = (
        "What passed between servers and every meshtui process on this workspace, gateways included, and any other "
        "client that goes through `meshtui tap`. → is a request or notification to the server, and ← one from it. A "
        "request's row shows its answer: ✓, ✗, … if none has come, or – if the server only declined something "
        "optional, with its time and size. ⚠ marks a frame that breaks the protocol.\n\nThe filter takes server:ID, "
        "method:TEXT (also stderr, junk or note), tool:NAME, client:TEXT, source:tap (or gateway, tui, cli, "
        "preview, rehearsal), is:error, and any text in a frame. It searches all that is stored. Only source:agent "
        "shows what passed between a gateway and its agent."
    )
    EMPTY = "No traffic yet. It appears here as soon as a server starts or a tool is called."
    FILTER_HINT = "server:ID  method:TEXT  tool:NAME  client:TEXT  source:tap  is:error  text"

    class Updated(Message):
        pass

    def __init__(self) -> None:
        super().__init__()
        self.is_paused = False
        self.is_following = True
        self.cleared_through = 0
        self.newest = 0
        self._described = ("", "")
        self.marked: int | None = None
        """The request whose answer is to be compared."""
        self._loaded: tuple[TrafficFilter, int] | None = None
        self._shown_through = 0
        self._server_width = 6
        self._source_width = 7
        self._wake = asyncio.Event()

    @property
    def wanted(self) -> TrafficFilter:
        return replace(parse_filter(self.filter.value), after=self.cleared_through)

    def key(self, item: Exchange) -> int:
        return item.number

    def draw(self, item: Exchange, width: int) -> Content:
        moment = time.strftime("%H:%M:%S", time.localtime(item.at))
        if width >= _ROOMY:
            moment += f".{int(item.at % 1 * 1000):03}"
            source = self.line(_source_of(item), "$text-muted").truncate(self._source_width, ellipsis=True, pad=True)
        else:
            source = Content.styled(_SOURCE_LETTERS.get(item.source, " "), "$text-muted")
        server = self.line(item.server).truncate(self._server_width, ellipsis=True, pad=True)
        mark = ("◆", "$text-accent") if item.number == self.marked else " "
        left = Content.assemble((f"{moment} ", "$text-muted"), source, " ", server, " ", mark, self._subject(item))
        if item.is_error:
            sign = ("⚠" if item.violation else "✗", "bold $text-error")
        elif item.is_negotiation or (item.method == "server/discover" and item.answer_size is None):
            sign = ("–", "$text-muted")
        elif item.role == "request":
            sign = ("…", "$text-warning") if item.answer_size is None else ("✓", "$text-success")
        else:
            sign = (" ", "")
        size = short_size(item.size if item.answer_size is None else item.answer_size)
        took = "" if item.seconds is None else duration(item.seconds)
        return spread(left, Content.assemble(sign, (f" {took:>6} {size:>8}", "$text-muted")), width)

    def reload(self) -> None:
        self._wake.set()

    def follow(self) -> None:
        self.is_paused, self.is_following, self._loaded = False, True, None
        self.reload()

    def on_rows_moved(self, event: Rows.Moved) -> None:
        if event.is_at_end and not self.is_following and not self.is_paused:
            self.follow()
        self.is_following = event.is_at_end
        self.describe()

    async def poll(self) -> None:
        """Runs while the tab is shown. It polls, since other processes write traffic too."""
        while True:
            self._wake.clear()
            try:
                await self._load()
            except MeshError as error:
                self.rows.empty = self.line(str(error), limit=600).plain
                self.rows.show([])
            timer = asyncio.get_running_loop().call_later(POLL_SECONDS, self._wake.set)
            await self._wake.wait()
            timer.cancel()

    def describe(self) -> None:
        behind = f" · {self.newest - self._shown_through:,} newer frames" if self.newest > self._shown_through else ""
        if self.is_paused:
            state = Content.styled(f"paused{behind}", "bold $text-warning")
        else:
            state = Content("following" if self.is_following else f"End follows{behind}")
        shown = len(self.rows.items)
        title = f"Frames, last {shown:,}" if shown == ROWS_SHOWN else f"Frames {shown:,}"
        if (title, state.plain) != self._described:
            self._described = title, state.plain
            self.set_title(title, state)

    async def _load(self) -> None:
        log, wanted = self.mesh.traffic, self.wanted
        newest = self.newest = await asyncio.to_thread(log.newest)
        is_new_question = self._loaded is None or self._loaded[0] != wanted
        if is_new_question or (self._loaded != (wanted, newest) and not self.is_paused):
            items = await asyncio.to_thread(log.exchanges, wanted, ROWS_SHOWN)
            self._loaded, selected = (wanted, newest), self.rows.selected
            # The cursor's place is checked too, since the message that it has moved may still be in the queue.
            self.is_following = is_new_question or (self.is_following and self.rows.index >= len(self.rows.items) - 1)
            is_overtaken = selected is not None and bool(items) and selected.number < items[0].number
            if is_new_question or not (self.is_paused or (is_overtaken and not self.is_following)):
                self._shown_through = newest
                self._server_width = min(max((len(item.server) for item in items), default=0), 16)
                self._source_width = min(max([7, *(len(_source_of(item)) for item in items)]), 22)
                self.rows.show(items, select=items[-1].number if items and self.is_following else None)
                self.post_message(self.Updated())
        self.describe()

    def _subject(self, item: Exchange) -> Content:
        if item.kind in _KINDS:
            word, colour = _KINDS[item.kind]
            return Content.assemble("  ", (word, colour), " ", self.line(item.start, "$text-muted"))
        arrow = ("→ ", "$text-primary") if item.kind == "sent" else ("← ", "$text-success")
        params = found[1] if (found := _PARAMS.search(item.start)) else ""
        name = found[1] if (found := _CALL.match(params)) else item.tool or ""
        detail = _CALL.sub("", params) if item.start else "(not kept: a secret)"
        breach = (item.violation or "").partition("\n")[0]
        return Content.assemble(
            arrow,
            self.line(item.method or "answer"),
            " ",
            self.line(name, "bold $syntax-function"),
            " " if name else "",
            self.line(breach, "$text-error") if breach else self.line(detail, "$text-muted"),
        )


def _source_of(item: Exchange) -> str:
    return f"{item.source} {item.client}" if item.client else item.source
