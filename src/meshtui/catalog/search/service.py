"""Search as the core uses it: kept in step with the catalogue, with all slow work on a thread of its own."""

import asyncio
import itertools
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import TypeVar

from meshtui.catalog.catalog import Catalog, ServerTools
from meshtui.catalog.search.database import database_path
from meshtui.catalog.search.documents import Document
from meshtui.catalog.search.found import Confidence, Found
from meshtui.catalog.search.hints import CANDIDATES, Hint, read_hint, reorder
from meshtui.catalog.search.log import MAX_REQUEST_CHARACTERS, CallEnded, DecisionLog, LoggedSearch, tool_key
from meshtui.catalog.search.ranking import Hit, Ranking, confidence, rank
from meshtui.catalog.search.semantic import SemanticSearch
from meshtui.catalog.search.word_index import WordIndex
from meshtui.catalog.search.words import Query
from meshtui.catalog.tool import Tool
from meshtui.events import ConfigChanged, Event, Events, NotesChanged, ServerChanged, ToolsChanged
from meshtui.workspace.config.source import ConfigSource
from meshtui.workspace.store import Store

T = TypeVar("T")

IDLE_SECONDS = 10.0
"""How long a host must go without a call before a model is loaded that no search has needed yet."""
SETTLE_SECONDS = 0.5
"""How long background indexing waits after a change, so that it does not compete with a host's start."""
PATIENCE_SECONDS = 1.5
"""How long a search waits for a model that only has to load."""
_TOOLS_PER_TURN = 500


class Search:
    def __init__(
        self,
        catalog: Catalog,
        source: ConfigSource,
        events: Events,
        notes: Callable[[Tool], str],
        mask: Callable[[str], str],
    ) -> None:
        self.always_log = False
        """Keeps the decision log whatever the config says."""
        self._catalog = catalog
        self._source = source
        self._events = events
        self._notes = notes
        self._mask = mask
        self._worker = ThreadPoolExecutor(1, thread_name_prefix="meshtui-search")
        self._log = DecisionLog(database_path(source.workspace), self._worker)
        self._semantic = SemanticSearch(source.current.search, source.workspace, events)
        self._hint: Hint | None = None
        self._documents: Mapping[int, Document] = {}
        self._indexed: dict[str, ServerTools | None] = {}
        self._stale = asyncio.Event()
        self._stale.set()
        self._updating: asyncio.Task[None] | None = None
        self._background: asyncio.Task[None] | None = None
        self._was_called = False
        for kind in (ToolsChanged, ServerChanged, ConfigChanged, NotesChanged):
            events.subscribe(kind, self._changed)
        events.subscribe(CallEnded, self._call_ended)

    def start(self) -> None:
        """For hosts that last: index in the background from now on, and use words until the model is ready."""
        self._background = self._background or asyncio.create_task(self._index_in_background())

    async def close(self) -> None:
        tasks = [task for task in (self._background, self._updating) if task]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, self._semantic.close(), return_exceptions=True)
        if self._updating or self._log.is_used:
            await self._in_worker(self._close_in_worker)
        self._worker.shutdown(wait=False)

    async def find(
        self,
        query: str,
        *,
        limit: int,
        keep: Callable[[Tool], bool],
        typing: bool = False,
        asker: str | None = None,
        request: str = "",
    ) -> Found:
        """`typing` matches the last word as a prefix. `asker` is the agent's name, or None for a person."""
        parsed = Query.parse(query, typing=typing)
        if not parsed.terms:
            return Found([], "low", "The query has no words. Say what the tool should do.")
        await self._catch_up()
        await self._await_semantic(typing)
        ranking = await self._in_worker(lambda: self._rank(parsed))
        hits = list(itertools.islice(ranking.hits(keep), max(limit, CANDIDATES)))
        best = {tool_key(hit.tool): hit for hit in hits[:CANDIDATES]}
        candidates = {key: round(hit.score / (hits[0].score or 1), 4) for key, hit in best.items()}
        if self._hint and hits and not hits[0].is_named:
            hits[:CANDIDATES] = [best[key] for key in reorder(self._hint, parsed.terms, candidates)]
        coverage = await self._in_worker(lambda: self._words.coverage(parsed, hits[0].row)) if hits else 0
        sureness = confidence(hits, coverage)
        tools = [hit.tool for hit in hits[: max(limit, 0)]]
        if self._is_logging:
            returned = [tool_key(tool) for tool in tools]
            wish = self._mask(request.strip())[:MAX_REQUEST_CHARACTERS].encode(errors="replace").decode() or None
            # Masked before it is cut, and again once it is normalised, which may be what spells a secret out.
            asked = self._mask(Query.parse(self._mask(query)).text)
            search = LoggedSearch(time.time(), asker, asked, sureness, returned, candidates, wish)
            self._log.searched(search, typing=typing)
        return Found(tools, sureness, self._advice(hits, sureness, ranking, asker))

    def described(self, tool: Tool, asker: str | None) -> None:
        """Told when someone reads a tool's API."""
        if self._is_logging:
            self._log.step("described", tool, asker)

    def was_found(self, tool: Tool, agent: str) -> bool:
        """Whether a recent search returned this tool, which collection mode demands before an agent calls it."""
        return self._log.was_returned(tool, agent)

    def called(self, tool: Tool, asker: str | None) -> None:
        """Told of each call that the gate has not refused."""
        self._was_called = True
        if self._is_logging:
            self._log.step("called", tool, asker)

    @property
    def _is_logging(self) -> bool:
        settings = self._source.current.search
        return self.always_log or settings.log or settings.collect

    def _call_ended(self, call: CallEnded) -> None:
        if self._is_logging:
            self._log.ended(call)

    def _changed(self, event: Event) -> None:
        if isinstance(event, NotesChanged):
            self._indexed = dict.fromkeys(self._indexed)
        self._stale.set()

    async def _index_in_background(self) -> None:
        while True:
            try:
                async with asyncio.timeout(IDLE_SECONDS):
                    await self._stale.wait()
                is_idle = False
                await asyncio.sleep(SETTLE_SECONDS)
            except TimeoutError:
                is_idle, self._was_called = not self._was_called, False
            await self._catch_up()
            if is_idle or self._semantic.has_begun:
                self._semantic.prepare(self._documents, may_fetch=False)

    async def _catch_up(self) -> None:
        # Shielded, because each keystroke cancels the search before it, and that must not undo the indexing.
        if self._updating and not self._updating.done():
            await asyncio.shield(self._updating)
        elif self._stale.is_set():
            self._updating = asyncio.create_task(self._update())
            await asyncio.shield(self._updating)

    async def _update(self) -> None:
        while self._stale.is_set():
            self._stale.clear()
            settings = self._source.current.search
            if self._semantic.choice != (settings.mode, settings.model):
                await self._semantic.close()
                self._semantic = SemanticSearch(settings, self._source.workspace, self._events)
            for server in dict.fromkeys([*self._catalog.server_names.python, *self._indexed]):
                await self._update_server(server)

    async def _update_server(self, server: str) -> None:
        if server not in self._catalog.server_names.python:
            self._indexed.pop(server, None)
            await self._replace(server, [])
        elif self._indexed.get(server) is not (tools := self._catalog.server(server)):
            self._indexed[server] = tools
            documents: list[Document] = []
            for tool in tools.by_wire_name.values():
                documents.append(Document(tool, self._notes(tool)))
                if len(documents) % _TOOLS_PER_TURN == 0:
                    await asyncio.sleep(0)
                    if server not in self._catalog.server_names.python:
                        return
            await self._replace(server, documents)

    async def _replace(self, server: str, documents: list[Document]) -> None:
        self._documents = await self._in_worker(lambda: self._words.replace(server, documents))

    async def _await_semantic(self, typing: bool) -> None:
        if self._background is None:
            await self._semantic.prepare_and_wait(self._documents)
            return
        work = self._semantic.prepare(self._documents, may_fetch=True)
        if work and not typing and self._semantic.progress is None and not self._semantic.is_fetching:
            await asyncio.wait([work], timeout=PATIENCE_SECONDS)

    def _advice(self, hits: list[Hit], sureness: Confidence, ranking: Ranking, asker: str | None) -> str:
        next_step = ""
        if sureness == "low":
            servers = " or ".join(dict.fromkeys(hit.tool.server for hit in hits[:3]))
            next_step = (
                f"{'These may not be what you want' if hits else 'No tool matches'}. Try other words for the action "
                f"and its object, one task at a time, or list the tools of {servers or 'a server'}."
            )
        # An agent cannot change the config, so it is not told how.
        is_unsure = sureness == "low" and asker is None
        weakness = self._semantic.advice(ranking.documents, is_unsure=is_unsure)
        return " ".join(filter(None, [next_step, weakness, self._log.problem]))

    async def _in_worker(self, work: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._worker, work)

    # What follows runs on the worker's thread.

    @cached_property
    def _words(self) -> WordIndex:
        return WordIndex()

    def _rank(self, query: Query) -> Ranking:
        self._log.in_worker(self._refresh_hint)
        documents = self._words.documents
        return rank(query, documents, self._words.scores(query), self._semantic.vectors(documents))

    def _refresh_hint(self, store: Store) -> None:
        if store.changed_elsewhere() or self._hint is None:
            self._hint = read_hint(store)

    def _close_in_worker(self) -> None:
        self._words.close()
        self._log.close_in_worker()
