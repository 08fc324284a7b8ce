"""MCP requests on one connection, in whichever generation was agreed."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from meshtui.errors import ServerError
from meshtui.servers.errors import METHOD_NOT_FOUND, URL_ELICITATION_REQUIRED, HttpStatusError, RpcError
from meshtui.servers.limits import MAX_DEFINITION_DEPTH, MAX_INPUT_ROUNDS, MAX_LIST_ITEMS, MAX_PAGES, is_too_deep
from meshtui.servers.protocol.handshake import META, VERSION_HEADER, ServerInfo, envelope
from meshtui.servers.protocol.interaction import Interaction
from meshtui.servers.protocol.peer import Peer, RequestOptions
from meshtui.text import one_line
from meshtui.values import JsonObject, as_list, as_object, as_text
from meshtui.workspace.config.settings import ServerConfig

_LISTS = {
    "tools/list": ("tools", "name"),
    "prompts/list": ("prompts", "name"),
    "resources/list": ("resources", "uri"),
    "resources/templates/list": ("resourceTemplates", "uriTemplate"),
}
_NAMED_BY = {"tools/call": "name", "prompts/get": "name", "resources/read": "uri"}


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
        self._interaction = interaction
        self._warn = warn
        self._mirrors_headers = is_http and info.is_modern
        self._envelope = envelope(interaction.capabilities)
        if config.log_level:
            self._envelope[f"{META}logLevel"] = config.log_level

    async def request(
        self,
        method: str,
        params: JsonObject,
        options: RequestOptions | None = None,
        *,
        input_schema: JsonObject | None = None,
    ) -> JsonObject:
        """One request, within the server's time limits, with any input that it asks for on the way."""
        options = replace(
            options or RequestOptions(), idle_seconds=self.config.timeout, total_seconds=self.config.total_timeout
        )
        if not self.info.is_modern:
            try:
                return await self.peer.request(method, params, options)
            except RpcError as error:
                if error.code == URL_ELICITATION_REQUIRED:
                    for question in as_list(as_object(error.data).get("elicitations"))[:MAX_INPUT_ROUNDS]:
                        await self._interaction.answer("elicitation/create", as_object(question))
                    error.args = (f"{error}\n  Finish the step at that URL, and then call again.",)
                raise
        headers = self._headers(method, params, input_schema)
        logs = {f"{META}logLevel": "debug"} if options.wants_logs else {}
        params = {**params, "_meta": {**logs, **as_object(params.get("_meta")), **self._envelope}}
        answers: JsonObject = {}
        for _ in range(MAX_INPUT_ROUNDS):
            result = await self.peer.request(method, params | answers, options, headers)
            if result.get("resultType") != "input_required":
                return result
            answers = await self._gather_input(result)
        raise ServerError(f"asked for more input {MAX_INPUT_ROUNDS} times without finishing.")

    async def list_all(self, method: str) -> list[JsonObject]:
        """Every page of a list, without duplicates. Empty where the server does not offer it."""
        field, key = _LISTS[method]
        items: dict[str, JsonObject] = {}
        cursors: set[str] = set()
        params: JsonObject = {}
        for _ in range(MAX_PAGES):
            try:
                page = await self.request(method, params)
            except RpcError as error:
                is_outage = isinstance(error, HttpStatusError) and error.status not in (400, 404)
                is_undeclared = method.split("/")[0] not in self.info.capabilities and not is_outage
                if not cursors and (error.code == METHOD_NOT_FOUND or is_undeclared):
                    return []
                raise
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
        return self.info.is_modern and bool(as_object(self.info.capabilities.get("tools")).get("listChanged"))

    async def listen(self) -> None:
        """Lasts until the server ends the subscription."""
        params = {"notifications": {"toolsListChanged": True}, "_meta": self._envelope}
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

    async def _gather_input(self, result: JsonObject) -> JsonObject:
        answers = {key: result[key] for key in ("requestState",) if result.get(key) is not None}
        requests = as_object(result.get("inputRequests"))
        if not requests:
            await asyncio.sleep(0.1)
            return answers
        responses = {}
        for key, request in requests.items():
            fields = as_object(request)
            responses[key] = await self._interaction.answer(
                as_text(fields.get("method")), as_object(fields.get("params"))
            )
        return answers | {"inputResponses": responses}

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
