"""MCP requests on one connection, in whichever generation was agreed."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from meshtui.errors import OutcomeUnknownError, ServerError
from meshtui.servers.errors import (
    METHOD_NOT_FOUND,
    URL_ELICITATION_REQUIRED,
    HttpStatusError,
    RejectedAnswerError,
    RpcError,
)
from meshtui.servers.limits import MAX_DEFINITION_DEPTH, MAX_INPUT_ROUNDS, MAX_LIST_ITEMS, MAX_PAGES, is_too_deep
from meshtui.servers.protocol.handshake import VERSION_HEADER, ServerInfo, envelope
from meshtui.servers.protocol.interaction import Interaction
from meshtui.servers.protocol.peer import Peer, RequestOptions
from meshtui.servers.protocol.questions import Suspects
from meshtui.servers.protocol.tasks import LegacyTask, ModernTask, must_run_as_task
from meshtui.servers.protocol.versions import META
from meshtui.text import clip, one_line
from meshtui.values import Json, JsonObject, as_list, as_object, as_text, compact
from meshtui.workspace.config.settings import ServerConfig

_LISTS = {
    "tools/list": ("tools", "name"),
    "prompts/list": ("prompts", "name"),
    "resources/list": ("resources", "uri"),
    "resources/templates/list": ("resourceTemplates", "uriTemplate"),
}
_NAMED_BY = {
    "tools/call": "name",
    "prompts/get": "name",
    "resources/read": "uri",
    **dict.fromkeys(("tasks/get", "tasks/update", "tasks/cancel"), "taskId"),
}
_COMPLETE = ("complete", None)
_MISSING_CAPABILITY = -32021
_NEED_SOMEONE = {"elicitation", "sampling"}
_FIRST_RETRY_SECONDS = 0.05
_LONGEST_RETRY_SECONDS = 0.5
_NOTHING_TO_RETRY_WITH = "A result that requires input must have inputRequests or requestState."


class Session:
    def __init__(
        self,
        peer: Peer,
        info: ServerInfo,
        config: ServerConfig,
        interaction: Interaction,
        warn: Callable[[str], None],
        *,
        is_http: bool,
    ) -> None:
        self.peer = peer
        self.info = info
        self.config = config
        self.tools_ttl: float | None = None
        """In seconds: how long the server said that its last tool list stays true, if it said."""
        self._interaction = interaction
        self._warn = warn
        self._mirrors_headers = is_http and info.is_modern
        self._envelopes: dict[frozenset[str], JsonObject] = {}

    @property
    def has_declared_all(self) -> bool:
        """Whether the server knows of every kind of question that can now be answered."""
        return self.info.is_modern or self.info.client_capabilities == self._interaction.capabilities()

    async def request(
        self, method: str, params: JsonObject, options: RequestOptions | None = None, *, tool: JsonObject | None = None
    ) -> JsonObject:
        """One request, within the server's time limits, with any input that it asks for and any task that it begins."""
        options = replace(
            options or RequestOptions(), idle_seconds=self.config.timeout, total_seconds=self.config.total_timeout
        )
        try:
            if self.info.is_modern:
                result = await self._send(method, params, options, tool)
                is_complete = result.get("resultType") in _COMPLETE
                return result if is_complete else await self._complete(result, method, params, options, tool)
            if tool and must_run_as_task(tool, self.info.capabilities):
                with self.peer.job(options) as job:
                    return await LegacyTask(self.peer.request, job).run(params)
            result = await self.peer.request(method, params, options)
            return await self._unasked_task(result, params, options) if tool and "content" not in result else result
        except RpcError as error:
            if error.code == URL_ELICITATION_REQUIRED and not self.info.is_modern:
                for question in as_list(as_object(error.data).get("elicitations"))[:MAX_INPUT_ROUNDS]:
                    await self._answer("elicitation/create", question, options)
                error.args = (f"{error}\n  Finish the step at that URL, and then call again.",)
            elif error.code == _MISSING_CAPABILITY and _NEED_SOMEONE & _required_capabilities(error):
                error.args = (f"{error}\n  It has a question, and nobody here can answer it. The TUI can.",)
            raise

    async def list_all(self, method: str) -> list[JsonObject]:
        """Every page of a list, without duplicates. Empty where the server does not offer it."""
        field, key = _LISTS[method]
        items: dict[str, JsonObject] = {}
        cursors: set[str] = set()
        params: JsonObject = {}
        lifetimes = []
        for _ in range(MAX_PAGES):
            try:
                page = await self.request(method, params)
            except RpcError as error:
                is_outage = isinstance(error, HttpStatusError) and error.status not in (400, 404)
                is_undeclared = method.split("/")[0] not in self.info.capabilities and not is_outage
                if not cursors and (error.code == METHOD_NOT_FOUND or is_undeclared):
                    return []
                raise
            if field == "tools" and isinstance(ttl := page.get("ttlMs"), int | float):
                lifetimes.append(min(ttl, 10**12) / 1000 if ttl > 0 else 0)
                self.tools_ttl = min(lifetimes)
            # An empty cursor is a valid one, but some servers mean by it that the list has ended.
            may_start_over = params.get("cursor") == ""
            for item in as_list(page.get(field)):
                name = as_text(as_object(item).get(key))
                if not name:
                    self._warn(f"listed one of its {field} without a {key}. It is left out.")
                elif items.setdefault(name, item) is not item and not may_start_over:
                    self._warn(f"listed some of its {field} twice. The first of each is kept.")
            if len(items) > MAX_LIST_ITEMS:
                raise ServerError(f"lists more than the limit of {MAX_LIST_ITEMS:,} {field}.")
            cursor = page.get("nextCursor")
            if not isinstance(cursor, str) or (may_start_over and cursor in cursors):
                return list(items.values())
            if cursor in cursors:
                self._warn(f"repeated a cursor while listing its {field}, so the list may be incomplete.")
                return list(items.values())
            cursors.add(cursor)
            params = {"cursor": cursor}
        raise ServerError(f"lists its {field} on more than the limit of {MAX_PAGES:,} pages.")

    async def list_tools(self) -> list[JsonObject]:
        """The tools that can be used. Each of the others is named in a warning."""
        usable = []
        for tool in await self.list_all("tools/list"):
            if flaw := self._flaw(tool):
                self._warn(f"its tool {one_line(tool['name'])} is left out: {flaw}.")
            else:
                usable.append(tool)
        return usable

    async def set_log_level(self) -> None:
        """The newer generation names the level in each request instead."""
        if self.config.log_level and not self.info.is_modern and "logging" in self.info.capabilities:
            with suppress(RpcError):
                await self.request("logging/setLevel", {"level": self.config.log_level})

    @property
    def reports_changes_on_request(self) -> bool:
        """Whether changes of the tool list need `listen`. The older generation reports them unasked."""
        return self.info.is_modern and self.info.reports_tool_changes

    async def listen(self) -> None:
        """Lasts until the server ends the subscription."""
        params = {"notifications": {"toolsListChanged": True}, "_meta": self._envelope(self._interaction.agents.modes)}
        headers = self._headers("subscriptions/listen", params, None)
        await self.peer.request("subscriptions/listen", params, RequestOptions(), headers)

    def _flaw(self, tool: JsonObject) -> str | None:
        if is_too_deep(tool):
            return f"its definition is nested deeper than the limit of {MAX_DEFINITION_DEPTH} levels"
        if not self._mirrors_headers:
            return None
        from mcp.shared.inbound import find_invalid_x_mcp_header

        reason = find_invalid_x_mcp_header(tool.get("inputSchema"))
        return reason and one_line(reason)

    def _send(
        self, method: str, params: JsonObject, options: RequestOptions, tool: JsonObject | None = None
    ) -> Awaitable[JsonObject]:
        """One request of the newer generation, which says anew each time what its caller can be asked."""
        headers = self._headers(method, params, tool.get("inputSchema") if tool else None)
        logs = {f"{META}logLevel": "debug"} if options.wants_logs else {}
        agents = self._interaction.agents
        own = self._envelope(agents.modes if method in _LISTS else agents.modes_for(options.origin))
        params = {**params, "_meta": {**logs, **as_object(params.get("_meta")), **own}}
        return self.peer.request(method, params, options, headers)

    def _envelope(self, modes: frozenset[str]) -> JsonObject:
        if modes not in self._envelopes:
            level = {f"{META}logLevel": self.config.log_level} if self.config.log_level else {}
            self._envelopes[modes] = envelope(self._interaction.capabilities(modes)) | level
        return self._envelopes[modes]

    async def _complete(
        self, result: JsonObject, method: str, params: JsonObject, options: RequestOptions, tool: JsonObject | None
    ) -> JsonObject:
        """Go on from a result that is not the last word."""
        answer_all = partial(self._answer_all, options=options)
        with self.peer.job(options) as job:
            options = replace(options, progress_token=job.token)
            rounds, pause = 0, _FIRST_RETRY_SECONDS
            while result.get("resultType") == "input_required":
                again = {key: result[key] for key in ("requestState",) if result.get(key) is not None}
                if requests := as_object(result.get("inputRequests")):
                    if (rounds := rounds + 1) > MAX_INPUT_ROUNDS:
                        raise ServerError(f"asked for more input {MAX_INPUT_ROUNDS} times without finishing.")
                    again["inputResponses"] = await answer_all(requests)
                    job.advance()
                elif again:
                    # It is at work, and wants to be asked again.
                    job.check_time()
                    await job.pause(pause)
                    pause = min(pause * 2, _LONGEST_RETRY_SECONDS)
                else:
                    raise RejectedAnswerError([_NOTHING_TO_RETRY_WITH], result)
                try:
                    result = await self._send(method, params | again, options, tool)
                except ServerError as error:
                    is_its_word = isinstance(error, RpcError) and error.code is not None
                    if requests or is_its_word or isinstance(error, OutcomeUnknownError):
                        raise
                    raise OutcomeUnknownError(f"began the work, and could not be asked again: {error}") from error
            if result.get("resultType") == "task" and method == "tools/call":
                return await ModernTask(self._send, job, answer_all).follow(result)
        return _if_complete(result)

    async def _unasked_task(self, result: JsonObject, params: JsonObject, options: RequestOptions) -> JsonObject:
        """On the older generation, an answer with no content would otherwise pass for an empty success."""
        if isinstance(result.get("task"), dict) and "task" not in params:
            with self.peer.job(options) as job:
                return await LegacyTask(self.peer.request, job).follow(result["task"])
        return _if_complete(result)

    async def _answer(self, method: Json, params: Json, options: RequestOptions) -> JsonObject:
        """For a question that came in the answer to a request."""
        suspects = Suspects([options.origin], is_confidential=options.private or bool(options.purpose))
        return await self._interaction.answer(as_text(method), as_object(params), suspects)

    async def _answer_all(self, requests: JsonObject, options: RequestOptions) -> JsonObject:
        return {
            key: await self._answer(as_object(request).get("method"), as_object(request).get("params"), options)
            for key, request in requests.items()
        }

    def _headers(self, method: str, params: JsonObject, input_schema: JsonObject | None) -> dict[str, str]:
        if not self._mirrors_headers:
            return {}
        from mcp.shared.inbound import encode_header_value, mcp_param_headers, x_mcp_header_map

        headers = {VERSION_HEADER: self.info.protocol, "mcp-method": method}
        if isinstance(name := params.get(_NAMED_BY.get(method, "")), str):
            headers["mcp-name"] = encode_header_value(name)
        if input_schema:
            headers |= mcp_param_headers(x_mcp_header_map(input_schema), as_object(params.get("arguments")))
        return headers


def _if_complete(result: JsonObject) -> JsonObject:
    if (kind := result.get("resultType")) not in _COMPLETE:
        raise RejectedAnswerError(
            [f"result.resultType is {clip(compact(kind), 100)}, which is not known here."], result
        )
    return result


def _required_capabilities(error: RpcError) -> set[str]:
    return set(as_object(as_object(error.data).get("requiredCapabilities")))
