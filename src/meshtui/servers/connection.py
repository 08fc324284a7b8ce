"""One server's life: started on demand, owned by one task, and started again after it dies."""

import asyncio
import importlib
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from meshtui.errors import MeshError, ServerError
from meshtui.events import Events, Notice, ServerChanged, ToolsChanged
from meshtui.servers.cache import ToolListCache
from meshtui.servers.dialing import Dialer, first_cause
from meshtui.servers.faults import ConnectionLostError, SessionLostError
from meshtui.servers.handshake import ServerInfo
from meshtui.servers.interaction import Interaction, Person
from meshtui.servers.peer import RequestOptions
from meshtui.servers.session import Session
from meshtui.servers.tap import Frame, Tap
from meshtui.text import clip
from meshtui.values import JsonObject
from meshtui.workspace.config import ServerConfig
from meshtui.workspace.launch import Launch, resolve_launch
from meshtui.workspace.masking import Masker

State = Literal["disabled", "unaccepted", "stopped", "starting", "ready", "failed"]

MAX_BACKOFF_SECONDS = 30


@dataclass
class Surroundings:
    """What all the connections of one process share."""

    root: Path
    events: Events
    mask: Masker
    cache: ToolListCache
    record: Callable[[Frame], None]
    is_accepted: Callable[[str, ServerConfig], bool]
    person: Person | None = None
    """Set by a host that can ask someone, before the servers start."""


class Connection:
    def __init__(self, server_id: str, config: ServerConfig, around: Surroundings, provided: Any = None) -> None:
        self.id = server_id
        self.config = config
        self.tap = Tap(server_id, around.record)
        self.error: str | None = None
        """Why it failed, masked."""
        self.warnings: list[str] = []
        """What was odd about it since it started."""
        self.info: ServerInfo | None = None
        self.starting_since = 0.0
        """On the monotonic clock."""
        self.server_object = provided
        """The SDK server behind an inline, OpenAPI or provided server."""
        self.is_provided = provided is not None
        self._around = around
        self._state: State = "stopped"
        self._tools: list[JsonObject] | None = None
        self._definitions: dict[str, JsonObject] = {}
        self._session: Session | None = None
        self._tasks: list[asyncio.Task[None]] = []
        self._closed = False
        self._stop = asyncio.Event()
        self._settled = asyncio.Event()
        self._tools_fresh = asyncio.Event()
        self._failures = 0
        self._retry_at = 0.0
        self._unreported: list[str] = []
        self.launch = self._resolve()

    @property
    def state(self) -> State:
        if not self.config.enabled:
            return "disabled"
        if self._state == "stopped" and not self.is_provided and not self._around.is_accepted(self.id, self.config):
            return "unaccepted"
        return self._state

    @property
    def tools(self) -> list[JsonObject] | None:
        """The live list once it is ready, and before that the cached one, if any."""
        if self._tools is None and not self.is_provided:
            self._tools = self._around.cache.tools(self.id, self.config)
        return self._tools

    @property
    def is_settled(self) -> bool:
        """Whether `ready` would return without waiting."""
        return self._state == "ready" and self._tools_fresh.is_set() and self._is_alive()

    def stderr(self, lines: int = 20) -> list[str]:
        return [clip(self._around.mask(line), 500) for line in self.tap.stderr_lines(lines)]

    def take_news(self) -> list[str]:
        """What a caller should be told and no caller has been, such as a loss of the server's state."""
        news, self._unreported = self._unreported, []
        return news

    def configure(self, config: ServerConfig) -> None:
        """Take new settings, and restart only if they need it."""
        old, self.config = self.config, config
        if _restart_key(old) == _restart_key(config):
            if self._session:
                self._session.config = config
            return
        if old.launch_digest != config.launch_digest:
            self._tools = None
        self.launch = self._resolve()
        self.halt()
        self._around.events.emit(ToolsChanged(self.id))

    def start(self) -> None:
        if self.state in ("stopped", "failed") and not self._closed:
            self.error, self.warnings, self.starting_since = None, [], time.monotonic()
            self._stop, self._settled = asyncio.Event(), asyncio.Event()
            self._tasks = [task for task in self._tasks if not task.done()]
            self._tasks.append(asyncio.create_task(self._own(self._tasks[:], self._stop), name=f"server {self.id}"))
            self._enter("starting")

    def restart(self) -> None:
        self.halt()
        self.start()

    def halt(self) -> None:
        """Begin to stop. The next use starts it again."""
        if self._state == "starting":
            self._tasks[-1].cancel()
        self._stop.set()
        self._session, self.error, self._failures = None, None, 0
        self._enter("stopped")

    async def close(self) -> None:
        """Stop for good, and wait until nothing of the server is left."""
        self._closed = True
        self.halt()
        if self._tasks:
            await asyncio.wait(self._tasks)

    async def ready(self) -> Session:
        """The session, once the server is up and its tool list is current.

        Raises:
            ServerError: It is disabled, not accepted, or could not start.
        """
        if self._state == "ready" and not self._is_alive():
            await asyncio.sleep(0)
        while self.state in ("stopped", "starting") or (self.state == "failed" and time.monotonic() >= self._retry_at):
            self.start()
            await self._settled.wait()
            if self._state == "failed" or self._closed:
                break
        if self._session is None:
            raise ServerError(self._unavailable())
        session = self._session
        await self._tools_fresh.wait()
        return session

    async def request(
        self, method: str, params: JsonObject, options: RequestOptions | None = None, *, tool: JsonObject | None = None
    ) -> JsonObject:
        """Send one request. `tool` is the definition that a `tools/call` was checked against."""
        session = await self.ready()
        try:
            try:
                return await self._request(session, method, params, options, tool)
            except SessionLostError:
                # The one safe resend: a server that knows no such session has not acted.
                if session is self._session:
                    self._tell("forgot its session. A new one was opened, so its state was lost.")
                    self.restart()
                return await self._request(await self.ready(), method, params, options, tool)
        except ServerError as error:
            error.args = (self._explain(error, with_stderr=isinstance(error, ConnectionLostError)),)
            raise

    async def _request(
        self, session: Session, method: str, params: JsonObject, options: RequestOptions | None, tool: JsonObject | None
    ) -> JsonObject:
        if tool is not None and self._definitions.get(tool["name"]) != tool:
            raise ServerError(f"changed the definition of {tool['name']} just now, so the call was not sent.")
        schema = tool.get("inputSchema") if tool else None
        result = await session.request(method, params, options, input_schema=schema)
        self._failures = 0
        return result

    def _resolve(self) -> Launch:
        launch = resolve_launch(self.id, self.config, self._around.root)
        self._around.mask.add_server(self.config, launch)
        return launch

    def _is_alive(self) -> bool:
        return self._session is not None and not self._session.peer.ended.is_set()

    async def _own(self, previous: list[asyncio.Task[None]], stop: asyncio.Event) -> None:
        if previous:
            await asyncio.wait(previous)
        try:
            async with asyncio.timeout(self.config.startup_timeout) as startup:
                dialer = await self._dialer()
                async with dialer.connect() as session:
                    await self._serve(session, dialer, startup, stop)
        except Exception as error:
            if not stop.is_set():
                self._fail(first_cause(error))

    async def _dialer(self) -> Dialer:
        self.tap.reset()
        self.launch = launch = self._resolve()
        if launch.problem:
            raise ServerError(launch.problem)
        transport = self.config.transport
        if transport not in ("stdio", "websocket"):
            # Loading the SDK on the loop would freeze a screen for a second.
            await asyncio.to_thread(importlib.import_module, "mcp")
        if transport in ("inline", "openapi") and not self.is_provided:
            from meshtui.inline.loading import load_server

            self.server_object = await load_server(launch)
        interaction = Interaction(launch, self.tap, self._around.person, self._tell)
        dies_on_probe = self._around.cache.dies_on_probe(self.id, self.config)
        return Dialer(self.config, launch, self.tap, interaction, self._warn, self.server_object, dies_on_probe)

    async def _serve(self, session: Session, dialer: Dialer, startup: asyncio.Timeout, stop: asyncio.Event) -> None:
        stale = asyncio.Event()
        fresh = self._tools_fresh = asyncio.Event()

        def on_notification(method: str, params: JsonObject) -> None:
            if method == "notifications/tools/list_changed":
                fresh.clear()
                stale.set()

        async def follow_changes() -> None:
            while True:
                await stale.wait()
                stale.clear()
                try:
                    self._set_tools(await session.list_all("tools/list"), dialer)
                except ServerError as error:
                    session.peer.closed(f"changed its tools, and could not list them: {error}")
                fresh.set()

        async def subscribe() -> None:
            with suppress(ServerError):
                await session.subscribe()

        session.peer.on_notification = on_notification
        tasks: list[asyncio.Task[Any]] = [asyncio.create_task(subscribe())]
        try:
            tools = await session.list_all("tools/list")
            startup.reschedule(None)
            self._session, self.info = session, session.info
            self._set_tools(tools, dialer)
            if not stale.is_set():
                fresh.set()
            self._enter("ready")
            ends = [asyncio.create_task(event.wait()) for event in (stop, session.peer.ended)]
            tasks += [asyncio.create_task(follow_changes()), *ends]
            await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
            if not stop.is_set():
                self._unreported.append(
                    f"{self.id}: {session.peer.end_reason} and was restarted, so its state was lost."
                )
                self._fail(ServerError(f"{session.peer.end_reason}. It will start again on its next use."))
                stop.set()
        finally:
            fresh.set()
            for task in tasks:
                task.cancel()

    def _set_tools(self, tools: list[JsonObject], dialer: Dialer) -> None:
        changed = tools != self.tools
        if changed:
            self._tools = tools
        if not self.is_provided and (changed or dialer.dies_on_probe):
            self._around.cache.save(self.id, self.config, tools, dies_on_probe=dialer.dies_on_probe)
        self._definitions = {tool["name"]: tool for tool in self._tools or ()}
        if changed:
            self._around.events.emit(ToolsChanged(self.id))

    def _enter(self, state: State) -> None:
        self._state = state
        if state != "starting":
            self._settled.set()
        self._around.events.emit(ServerChanged(self.id))

    def _fail(self, error: Exception) -> None:
        if isinstance(error, TimeoutError):
            error = ServerError(
                f"did not finish starting within {self.config.startup_timeout:g} s.\n"
                f"  If it is only slow, raise startup_timeout under [servers.{self.id}]."
            )
        elif not isinstance(error, MeshError):
            error = ServerError(f"{type(error).__name__}: {error}")
        # A server that had been working gets its first restart at once.
        free_retries = 1 if self._state == "ready" else 0
        self._failures += 1
        delay = 0 if self._failures <= free_retries else min(2.0 ** min(self._failures - 2, 10), MAX_BACKOFF_SECONDS)
        self._session, self._retry_at = None, time.monotonic() + delay
        self.error = self._explain(error, with_stderr=True)
        self.tap.note(self.error, is_error=True)
        self._enter("failed")

    def _explain(self, error: Exception, *, with_stderr: bool) -> str:
        headline, *advice = str(error).removeprefix(f"{self.id}: ").split("\n")
        evidence = [f"  stderr: {line}" for line in self.stderr(5)] if with_stderr else []
        return self._around.mask("\n".join([f"{self.id}: {headline}", *evidence, *advice]))

    def _unavailable(self) -> str:
        if self.state == "disabled":
            return f"{self.id}: is disabled.\n  Set enabled = true under [servers.{self.id}]."
        if self.state == "unaccepted":
            return (
                f"{self.id}: has new launch settings that the user has not accepted.\n"
                "  The user can review them in `meshtui`, or accept them with `meshtui --trust servers`."
            )
        return self.error or f"{self.id}: has stopped."

    def _warn(self, text: str) -> None:
        if text not in self.warnings:
            self.warnings.append(text)
            self.tap.note(text)
            self._around.events.emit(Notice(f"{self.id}: {text}", "warning"))

    def _tell(self, text: str) -> None:
        self.tap.note(text)
        self._unreported = [*self._unreported[-9:], f"{self.id}: {text}"]


def _restart_key(config: ServerConfig) -> object:
    return (config.launch_digest, config.enabled, config.protocol, config.log_level)
