"""MCP requests on one connection, in whichever generation was agreed."""

import asyncio
from collections.abc import Callable
from dataclasses import replace

from meshtui.errors import ServerError
from meshtui.servers.faults import METHOD_NOT_FOUND, RpcError
from meshtui.servers.handshake import META, VERSION_HEADER, ServerInfo, envelope
from meshtui.servers.interaction import Interaction
from meshtui.servers.peer import Peer, RequestOptions
from meshtui.values import JsonObject, as_list, as_object, as_text
from meshtui.workspace.config import ServerConfig

MAX_PAGES = 2_000
MAX_LIST_ITEMS = 50_000
MAX_INPUT_ROUNDS = 10

_LISTS = {
    "tools/list": ("tools", "name"),
    "prompts/list": ("prompts", "name"),
    "resources/list": ("resources", "uri"),
    "resources/templates/list": ("resourceTemplates", "uriTemplate"),
}
_NAMED_BY = {"tools/call": "name", "prompts/get": "name", "resources/read": "uri"}


class Session:
    def __init__(
        self, peer: Peer, info: ServerInfo, config: ServerConfig, interaction: Interaction, warn: Callable[[str], None]
    ) -> None:
        self.peer = peer
        self.info = info
        self.config = config
        self._interaction = interaction
        self._warn = warn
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
        limits = {"idle_seconds": self.config.timeout, "total_seconds": self.config.total_timeout}
        options = replace(options, **limits) if options else RequestOptions(**limits)  # type: ignore[arg-type]
        if not self.info.is_modern:
            return await self.peer.request(method, params, options)
        headers = self._headers(method, params, input_schema)
        params = {**params, "_meta": {**as_object(params.get("_meta")), **self._envelope}}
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
                if not cursors and (
                    error.code == METHOD_NOT_FOUND or method.split("/")[0] not in self.info.capabilities
                ):
                    return []
                raise
            for item in as_list(page.get(field)):
                name = as_text(as_object(item).get(key))
                if not name:
                    self._warn(f"listed one of its {field} without a {key}. It is left out.")
                elif items.setdefault(name, item) is not item:
                    self._warn(f"listed some of its {field} twice. The first of each is kept.")
            if len(items) > MAX_LIST_ITEMS:
                raise ServerError(f"lists more than the limit of {MAX_LIST_ITEMS:,} {field}.")
            cursor = page.get("nextCursor")
            if not isinstance(cursor, str):
                return list(items.values())
            if cursor in cursors:
                self._warn(f"repeated a cursor while listing its {field}, so the list may be incomplete.")
                return list(items.values())
            cursors.add(cursor)
            params = {"cursor": cursor}
        raise ServerError(f"lists its {field} on more than the limit of {MAX_PAGES:,} pages.")

    async def subscribe(self) -> None:
        """Ask for log messages and list changes. On the newer generation this lasts as long as the connection."""
        if not self.info.is_modern:
            if self.config.log_level and "logging" in self.info.capabilities:
                await self.request("logging/setLevel", {"level": self.config.log_level})
        elif as_object(self.info.capabilities.get("tools")).get("listChanged"):
            params = {"notifications": {"toolsListChanged": True}, "_meta": self._envelope}
            headers = self._headers("subscriptions/listen", params, None)
            await self.peer.request("subscriptions/listen", params, RequestOptions(), headers)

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
        if self.config.transport != "http":
            return {}
        from mcp.shared.inbound import encode_header_value, mcp_param_headers, x_mcp_header_map

        headers = {VERSION_HEADER: self.info.protocol, "mcp-method": method}
        if isinstance(name := params.get(_NAMED_BY.get(method, "")), str):
            headers["mcp-name"] = encode_header_value(name)
        if input_schema:
            headers |= mcp_param_headers(x_mcp_header_map(input_schema), as_object(params.get("arguments")))
        return headers
