"""Brings search by meaning up in the background, and says why where it cannot."""

import asyncio
import concurrent.futures
import sqlite3
import threading
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from meshtui.catalog.search.database import database_path
from meshtui.catalog.search.documents import Document
from meshtui.catalog.search.model_files import (
    DEFAULT_MODEL,
    TOKENIZER,
    fetch,
    give_up,
    has_libraries,
    is_from_hub,
    is_offline,
    model_folder,
    was_given_up,
    weights_in,
)
from meshtui.errors import MeshError
from meshtui.events import Events, IndexProgress, Notice
from meshtui.extras import install_command
from meshtui.workspace.config.settings import SearchConfig
from meshtui.workspace.paths import Workspace

if TYPE_CHECKING:
    from meshtui.catalog.search.model import Model
    from meshtui.catalog.search.vectors import Vectors

ANSWER_SECONDS = 4.0
"""How long a short command waits for the first file of a model that nobody asked for."""
FETCH_SECONDS = 15.0
"""How much longer it waits for the rest."""


class SemanticSearch:
    """For one choice of mode and model. It imports and loads nothing until `prepare` is called."""

    def __init__(self, settings: SearchConfig, workspace: Workspace, events: Events) -> None:
        self.choice = (settings.mode, settings.model)
        self.problem = ""
        """Why the mode or model that the config asks for is not in use."""
        self.progress: IndexProgress | None = None
        self._workspace = workspace
        self._events = events
        self._name = settings.model or DEFAULT_MODEL
        self._is_off = settings.mode == "words"
        self._is_asked_for = settings.mode == "semantic" or settings.model is not None
        self._model: Model | None = None
        self._vectors: Vectors | None = None
        self._wanted: Mapping[int, Document] = {}
        self._task: asyncio.Task[None] | None = None
        self._fetching: asyncio.Future[None] | None = None
        self._has_waited = False
        self._stop = threading.Event()

    @property
    def has_begun(self) -> bool:
        return self._task is not None

    @property
    def is_fetching(self) -> bool:
        return self._fetching is not None and not self._fetching.done() and is_from_hub(self._folder)

    @cached_property
    def _folder(self) -> Path:
        return model_folder(self._name, self._workspace.root)

    def vectors(self, documents: Mapping[int, Document]) -> "Vectors | None":
        """None until every one of these documents has been read."""
        return self._vectors if self._vectors and self._vectors.documents is documents else None

    def prepare(self, documents: Mapping[int, Document], *, may_fetch: bool) -> "asyncio.Task[None] | None":
        """Start on these documents, and give the work that is under way, if any."""
        self._wanted = documents
        if self._task and not self._task.done():
            return self._task
        if self._is_off or self.problem or not documents or self.vectors(documents):
            return None
        if self._model is None:
            is_missing = weights_in(self._folder) is None
            if is_missing and (not may_fetch or (is_offline() and not self._is_asked_for)):
                return None
            if not has_libraries():
                if self._is_asked_for:
                    self._fail(f"its libraries are missing. Install them with: {install_command('semantic')}")
                return None
            if is_missing:
                self._start_fetching()
        self._task = asyncio.create_task(self._work(self._folder))
        return self._task

    async def prepare_and_wait(self, documents: Mapping[int, Document]) -> None:
        """For a short command, whose download would end with it. It waits to the end only if the config asks."""
        work = self.prepare(documents, may_fetch=self._is_asked_for or not was_given_up(self._folder))
        if self._fetching and self.is_fetching and not self._is_asked_for:
            if not self._has_waited:
                self._has_waited = True
                await self._wait_a_little(self._fetching)
            if self.is_fetching:
                return
        if work:
            await asyncio.wait([work])

    def advice(self, documents: Mapping[int, Document], *, is_unsure: bool) -> str:
        if self.problem and self._is_asked_for:
            return self.problem
        if self._is_off or self.vectors(documents) or not documents:
            return ""
        if self.is_fetching:
            return "Searched by words only, as the model is still downloading."
        if self._task and not self._task.done():
            done = f" ({self.progress.done:,} of {self.progress.total:,})" if self.progress else ""
            return f"Searched by words only, as the model is still reading the tools{done}."
        if not is_unsure:
            return ""
        if not has_libraries():
            return f"To search by meaning too, run: {install_command('semantic')}"
        return self.problem or "Searched by words only, as the model has not been downloaded."

    async def close(self) -> None:
        self._stop.set()
        if self._fetching:
            self._fetching.cancel()
        if self._task:
            await asyncio.wait([self._task])

    def _start_fetching(self) -> None:
        if is_from_hub(self._folder):
            size = " (23 MB)" if self._name == DEFAULT_MODEL else ""
            way_out = 'To do without it, set mode = "words" under [search].'
            self._events.emit(Notice(f"Downloading {self._name}{size} once, for search by meaning. {way_out}"))
        self._fetching = _abandonable(lambda: fetch(self._name, self._folder))

    async def _wait_a_little(self, fetching: asyncio.Future[None]) -> None:
        await asyncio.wait([fetching], timeout=ANSWER_SECONDS)
        if (self._folder / TOKENIZER).exists():
            await asyncio.wait([fetching], timeout=FETCH_SECONDS)
        if not fetching.done():
            give_up(self._folder)
            way_out = 'The TUI and the gateway download it in the background, and mode = "semantic" waits for it.'
            self._events.emit(Notice(f"The model has not arrived, so search goes on by words. {way_out}", "warning"))

    async def _work(self, folder: Path) -> None:
        loop = asyncio.get_running_loop()

        def report(done: int, total: int) -> None:
            if self._stop.is_set():
                raise InterruptedError
            loop.call_soon_threadsafe(self._advance, IndexProgress(done, total))

        try:
            if self._fetching:
                await self._fetching
            while not self._stop.is_set() and self.vectors(self._wanted) is None:
                self._vectors = await asyncio.to_thread(self._build, folder, self._wanted, report)
        except InterruptedError:
            pass
        except (MeshError, ImportError, sqlite3.Error) as error:
            self._fail(str(error))
            if not self._is_asked_for and weights_in(folder) is None:
                give_up(folder)
                self._events.emit(Notice(f"Search goes on by words. {error}", "warning"))
        finally:
            if last := self.progress:
                self.progress = None
                self._events.emit(IndexProgress(last.total, last.total))

    def _build(self, folder: Path, documents: Mapping[int, Document], report: Callable[[int, int], None]) -> "Vectors":
        from meshtui.catalog.search.model import Model
        from meshtui.catalog.search.vectors import build_vectors

        self._model = self._model or Model(folder, weights_in(folder) or folder / "model.onnx")
        return build_vectors(self._model, documents, database_path(self._workspace), report)

    def _advance(self, progress: IndexProgress) -> None:
        if progress.done == 0 and progress.total >= 200:
            self._events.emit(Notice(f"Indexing {progress.total:,} tools for search by meaning. This is done once."))
        self.progress = progress
        self._events.emit(progress)

    def _fail(self, reason: str) -> None:
        self.problem = f"Searched by words only. Search by meaning is not available: {reason}"


def _abandonable(work: Callable[[], None]) -> asyncio.Future[None]:
    """A download cannot be interrupted, and an executor's thread would keep the process alive until it ended."""
    future: concurrent.futures.Future[None] = concurrent.futures.Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            work()
            future.set_result(None)
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, name="meshtui-fetch", daemon=True).start()
    return asyncio.wrap_future(future)
