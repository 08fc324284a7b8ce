"""One server's life: started on demand, owned by one task, and started again after it dies."""

import asyncio
import importlib
import math
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from meshtui.errors import MeshError, ServerError
from meshtui.events import ServerChanged, ToolsChanged
from meshtui.servers.connect import Connector
from meshtui.servers.context import ConnectionContext
from meshtui.servers.errors import (
    ConnectionLostError,
    SessionLostError,
    SessionRejectedError,
    SignInRequiredError,
    UnreachableError,
    describe_violations,
    first_cause,
)
from meshtui.servers.notices import Notices
from meshtui.servers.protocol.handshake import ServerInfo
from meshtui.servers.protocol.interaction import Interaction
from meshtui.servers.protocol.peer import RequestOptions
from meshtui.servers.protocol.session import Session
from meshtui.servers.protocol.tool_list import ToolList
from meshtui.servers.tap import Tap
from meshtui.values import JsonObject
from meshtui.workspace.config.launch import Launch, resolve_launch
from meshtui.workspace.config.settings import ServerConfig

if TYPE_CHECKING:
    from meshtui.servers.auth.credentials import Credentials

T = TypeVar("T")

State = Literal["disabled", "unaccepted", "stopped", "starting", "ready", "failed"]

MAX_BACKOFF_SECONDS = 30
_DRAIN_SECONDS = 5
_RENEWAL_SECONDS = 3


class Connection:
    def __init__(self, server_id: str, config: ServerConfig, context: ConnectionContext, provided: Any = None) -> None:
        self.id = server_id
        self.config = config
        self.tap = Tap(server_id, context.record)
        self.error: str | None = None
        """Why it failed, masked."""
        self.needs_sign_in = False
        self.info: ServerInfo | None = None
        self.starting_since = 0.0
        """On the monotonic clock."""
        self.server_object = provided
        """The SDK server behind an inline, OpenAPI or provided server."""
        self.is_provided = provided is not None
        self._context = context
        self._state: State = "stopped"
        self._tools: list[JsonObject] | None = None
        self._definitions: dict[str, JsonObject] = {}
        self._session: Session | None = None
        self._tasks: list[asyncio.Task[None]] = []
        self._closed = False
        self._stop = asyncio.Event()
        self._settled = asyncio.Event()
        self._tool_list: ToolList | None = None
        self._has_been_used = False
        self._failures = 0
        self._retry_at = 0.0
        self._last_end: str | None = None
        self._notices = Notices(self.tap, context.events, context.mask, is_strict=context.is_strict)
        self.launch = self._pinned_launch()

    @property
    def state(self) -> State:
        if not self.config.enabled:
            return "disabled"
        if self._state == "stopped" and not self.is_provided and not self._context.is_accepted(self.id, self.config):
            return "unaccepted"
        return self._state

    @property
    def tools(self) -> list[JsonObject] | None:
        """The live list once it is ready, and before that the cached one, if any."""
        if self._tools is None and not self.is_provided:
            self._tools = self._context.cache.tools(self.id, self.config)
        return self._tools

    @property
    def is_settled(self) -> bool:
        """Whether `ready` would return without waiting."""
        tools = self._tool_list
        return self._state == "ready" and tools is not None and tools.current.is_set() and not tools.is_expired

    @property
    def reports_changes_apart(self) -> bool:
        """Whether a change of its tools is reported over HTTP, where a call's answer can overtake the report."""
        return bool(self.config.url and self.info and self.info.reports_tool_changes)

    @property
    def warnings(self) -> list[str]:
        """What was odd about it since it started."""
        return self._notices.warnings

    @property
    def fatal_violation(self) -> str | None:
        """What would have made an official client give up on it at its start."""
        return self._notices.fatal_violation

    @property
    def start_violations(self) -> list[str]:
        return self._notices.start_violations

    def stderr(self, lines: int = 20) -> list[str]:
        return self._notices.stderr(lines)

    def drain_notices(self) -> list[str]:
        """What a caller should be told and no caller has been, such as a loss of the server's state."""
        return self._notices.drain_notices()

    def why_unavailable(self) -> str:
        if self.state == "disabled":
            return f"{self.id}: is disabled.\n  Set enabled = true under [servers.{self.id}]."
        if self.state == "unaccepted":
            return (
                f"{self.id}: has new launch settings that the user has not accepted.\n"
                "  The user can review them in `meshtui`, or accept them with `meshtui --trust servers`."
            )
        if self._failures > 1 and (wait := self._retry_at - time.monotonic()) > 0:
            return f"{self.error}\n  It keeps failing, and is not tried again for {math.ceil(wait)} s."
        return self.error or f"{self.id}: has stopped."

    def credentials(self) -> "Credentials":
        """For an HTTP or SSE server. Loads the SDK."""
        from meshtui.servers.auth.credentials import Credentials

        if self.launch.problem:
            raise ServerError(self.launch.problem)
        return Credentials(self.launch, self.tap, self._context.mask, self._context.login_command(self.id, self.config))

    def configure(self, config: ServerConfig) -> None:
        """Take new settings, and restart only if they need it."""
        old, self.config = self.config, config
        if _restart_key(old) == _restart_key(config):
            if self._session:
                self._session.config = config
            elif self._state == "failed" and config.startup_timeout != old.startup_timeout:
                self.halt()
            return
        if old.launch_digest != config.launch_digest:
            self._tools, self.launch = None, self._pinned_launch()
        self.halt()
        self._context.events.emit(ToolsChanged(self.id))

    def start(self) -> None:
        if self.state in ("stopped", "failed") and not self._closed:
            self.error, self.needs_sign_in, self.starting_since = None, False, time.monotonic()
            self._notices.reset()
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
        if self._session and self._tool_list and self._tool_list.is_expired:
            self._tool_list.renew()
        return await self._current_session()

    async def renew_tools(self) -> None:
        """For browsing: if the tool list has expired, wait a short while for a new one."""
        if self._session:
            with suppress(ServerError, TimeoutError):
                await asyncio.wait_for(self.ready(), _RENEWAL_SECONDS)

    def declare_capabilities(self) -> None:
        """An older server hears of them only as it starts. It is restarted for that only if it has nothing to lose."""
        if self._session and not self._session.has_declared_all and not self._has_been_used:
            self.tap.note("is started again, to be told that an agent's client can answer its questions")
            self.restart()

    async def request(
        self, method: str, params: JsonObject, options: RequestOptions | None = None, *, tool: JsonObject | None = None
    ) -> JsonObject:
        """Send one request. `tool` is the definition that a `tools/call` was checked against."""

        def send(session: Session) -> Awaitable[JsonObject]:
            if tool is not None and self._definitions.get(tool["name"]) != tool:
                raise ServerError(f"changed the definition of {tool['name']} just now, so the call was not sent.")
            return session.request(method, params, options, tool=tool)

        return await self._use(send)

    async def list_all(self, method: str) -> list[JsonObject]:
        """Every page of a list."""
        return await self._use(lambda session: session.list_all(method))

    def invalidate_tools(self) -> None:
        """Make the next `ready` wait for a new list. Not every server reports that its tools have changed."""
        if self._session and self._tool_list:
            self._tool_list.invalidate()

    def count_as_down(self) -> None:
        """For a URL that takes no connection. A server that is shutting down may still answer the calls under way."""
        if self._session and self._session.peer.is_idle:
            self._session.peer.closed("stopped taking connections")

    async def _current_session(self) -> Session:
        while True:
            if self.state == "stopped" or (self.state == "failed" and time.monotonic() >= self._retry_at):
                self.start()
            if self._state == "starting":
                await self._settled.wait()
            if (session := self._session) and self._tool_list:
                await self._tool_list.current.wait()
                if session is self._session:
                    return session
            if self._closed or self.state in ("failed", "disabled", "unaccepted"):
                raise (SignInRequiredError if self.needs_sign_in else ServerError)(self.why_unavailable())

    async def _use(self, work: Callable[[Session], Awaitable[T]]) -> T:
        # The call has just been checked against the tool list, which need not be renewed between that and its sending.
        session = await self._current_session()
        self._has_been_used = True
        try:
            try:
                result = await work(session)
            except SessionLostError:
                # The one safe resend: a server that knows no such session has not acted.
                await self._abandon(session)
                session = await self.ready()
                self._has_been_used = True
                result = await work(session)
        except ServerError as error:
            if isinstance(error, SessionRejectedError):
                await self._abandon(session)
            elif isinstance(error, UnreachableError):
                self.count_as_down()
            self.needs_sign_in |= isinstance(error, SignInRequiredError)
            error.args = (self._notices.explain(error, with_stderr=isinstance(error, ConnectionLostError)),)
            raise
        self._failures = 0
        return result

    async def _abandon(self, session: Session) -> None:
        # Calls that are under way will be refused alike. Cut off, they would not know that they had no effect.
        await session.peer.drain(_DRAIN_SECONDS)
        if session is self._session:
            self._last_end = "forgot its session"
            self.halt()

    def _resolve(self) -> Launch:
        launch = resolve_launch(self.id, self.config, self._context.root)
        self._context.mask.add_server(self.config, launch)
        return launch

    def _pinned_launch(self) -> Launch:
        return self._context.launches.setdefault((self.id, self.config.launch_digest), self._resolve())

    def _launch_to_start(self) -> Launch:
        """The values that this process began with, until the person has accepted those that are in the files now."""
        fresh, advice = self._resolve(), ""
        if fresh.stored_values == self.launch.stored_values or self._context.may_use_values(self.config, fresh):
            self.launch = self._context.launches[self.id, self.config.launch_digest] = fresh
        else:
            advice = "The user can accept the new ones with `meshtui --trust servers`."
            self._notices.warn(f"has new values in its env_file or secrets, and keeps the old ones. {advice}")
        if self.launch.problem:
            raise ServerError(
                f"{self.launch.problem}\n  Its values have changed. {advice}" if advice else self.launch.problem
            )
        return self.launch

    async def _own(self, previous: list[asyncio.Task[None]], stop: asyncio.Event) -> None:
        if previous:
            await asyncio.wait(previous)
        startup = asyncio.timeout(self.config.startup_timeout)
        try:
            async with startup:
                connector = await self._connector()
                async with connector.connect() as session:
                    await session.set_log_level()
                    publish = partial(self._set_tools, connector=connector)
                    tools = ToolList(session, publish, is_on_screen=self._context.person is not None)
                    async with tools.followed():
                        startup.reschedule(None)
                        self._serve(session, tools, stop)
                        await stop.wait()
        except Exception as error:
            if not stop.is_set():
                self._fail(self._too_slow() if startup.expired() else first_cause(error))

    async def _connector(self) -> Connector:
        self.tap.reset()
        launch = self._launch_to_start()
        if self.config.transport in ("inline", "openapi") and not self.is_provided:
            # Loading the SDK on the loop would freeze a screen for a second.
            await asyncio.to_thread(importlib.import_module, "mcp")
            from meshtui.inline.loading import load_server

            self.server_object = await load_server(launch)
        return Connector(
            self.config,
            launch,
            self.tap,
            Interaction(launch, self._context.person, self._context.agents, self._context.mask, self._notices.tell),
            self._notices,
            self.credentials,
            self.server_object,
            self._context.cache.dies_on_probe(self.id, self.config),
        )

    def _serve(self, session: Session, tools: ToolList, stop: asyncio.Event) -> None:
        def report_end() -> None:
            if not stop.is_set():
                stop.set()
                self._last_end = session.peer.end_reason
                again = "is tried" if self.config.url else "will start"
                self._fail(ServerError(f"{session.peer.end_reason}. It {again} again on its next use."))

        if session.peer.ended.is_set():
            raise ServerError(f"{session.peer.end_reason}.")
        # A start is judged as a whole, so that its error names every violation, also one that came between requests.
        if self._context.is_strict and self._notices.violations:
            raise ServerError(describe_violations(self._notices.violations))
        session.peer.is_strict, self._notices.is_up = self._context.is_strict, True
        session.peer.on_closed = report_end
        session.config = self.config
        self._session, self.info, self._tool_list, self._has_been_used = session, session.info, tools, False
        if self._last_end:
            self._notices.tell(f"{self._last_end} and was restarted, so its state was lost.")
            self._last_end = None
        self._enter("ready")
        self.declare_capabilities()

    def _set_tools(self, tools: list[JsonObject], connector: Connector) -> None:
        changed = tools != self.tools
        if changed:
            self._tools = tools
        if not self.is_provided and (changed or connector.dies_on_probe):
            self._context.cache.save(self.id, self.config, tools, dies_on_probe=connector.dies_on_probe)
        self._definitions = {tool["name"]: tool for tool in self._tools or ()}
        if changed:
            self._context.events.emit(ToolsChanged(self.id))

    def _enter(self, state: State) -> None:
        self._state = state
        if state != "starting":
            self._settled.set()
        self._context.events.emit(ServerChanged(self.id))

    def _too_slow(self) -> ServerError:
        return ServerError(
            f"did not finish starting within {self.config.startup_timeout:g} s.\n"
            f"  If it is only slow, raise startup_timeout under [servers.{self.id}]."
        )

    def _fail(self, error: Exception) -> None:
        if not isinstance(error, MeshError):
            error = ServerError(f"{type(error).__name__}: {error}")
        self.needs_sign_in = isinstance(error, SignInRequiredError)
        self._failures = 0 if self.needs_sign_in else self._failures + 1
        # No wait after a sign-in, or for the first restart of a server that had been working.
        strikes = self._failures - (self._state == "ready")
        delay = min(2 ** min(strikes, 10), MAX_BACKOFF_SECONDS) if strikes > 0 else 0
        self._session, self._retry_at = None, time.monotonic() + delay
        self.error = self._notices.explain(error, with_stderr=True)
        self.tap.note(self.error, is_error=True)
        self._enter("failed")


def _restart_key(config: ServerConfig) -> object:
    return (config.launch_digest, config.enabled, config.protocol, config.log_level)
