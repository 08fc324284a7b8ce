"""The five tools on stdio, for both protocol generations.

Not through the SDK: a client starts a gateway for each session, and loading the SDK would take most of its start and
almost half of its memory. A test holds these answers equal to those of the SDK's server, which serves HTTP.
"""

import asyncio
import json
import logging
import time
from typing import Protocol

from meshtui.gateway.definitions import TOOLS
from meshtui.gateway.tools import AgentTools, instructions_for
from meshtui.mesh import Mesh
from meshtui.servers.errors import INVALID_REQUEST, METHOD_NOT_FOUND, UNSUPPORTED_PROTOCOL_VERSION, RpcError
from meshtui.servers.protocol.handshake import LEGACY_VERSIONS, META, MODERN_VERSION
from meshtui.tap.agent import AgentRecord
from meshtui.tap.chunks import Chunk
from meshtui.values import Json, JsonObject, as_object, as_text, without_surrogates
from meshtui.version import __version__

logger = logging.getLogger(__name__)

PARSE_ERROR = -32700
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603

_SERVER_INFO = {"name": "meshtui", "version": __version__}
_CAPABILITIES = {
    "prompts": {"listChanged": False},
    "resources": {"listChanged": False, "subscribe": False},
    "tools": {"listChanged": False},
}
# Some clients ask for the empty ones whatever a server declares, and report a refusal as a fault.
_LISTS: dict[str, JsonObject] = {
    "tools/list": {"tools": TOOLS},
    "prompts/list": {"prompts": []},
    "resources/list": {"resources": []},
    "resources/templates/list": {"resourceTemplates": []},
}
_NOT_CACHED = {"ttlMs": 0, "cacheScope": "private"}


class Output(Protocol):
    def write(self, text: str) -> None: ...


class StdioServer:
    def __init__(self, mesh: Mesh, output: Output, record: AgentRecord | None = None) -> None:
        self._mesh = mesh
        self._output = output
        self._record = record
        self._client = ""
        self._calls: dict[int | str, asyncio.Task[None]] = {}

    def receive(self, line: str) -> None:
        asked = Chunk(time.time(), "client", f"{line.rstrip()}\n".encode())
        try:
            message = without_surrogates(json.loads(line), line)
        except (ValueError, RecursionError):
            return self._refuse(asked, None, RpcError("The line is not JSON.", PARSE_ERROR))
        fields = as_object(message)
        request_id, method, params = fields.get("id"), fields.get("method"), as_object(fields.get("params"))
        if isinstance(method, str) and "id" not in fields:
            self._notified(method, params)
            return self._keep(asked)
        if "result" in fields or "error" in fields:
            return self._keep(asked)
        usable_id = request_id if isinstance(request_id, int | str) else None
        if not isinstance(method, str) or usable_id is None or usable_id in self._calls:
            return self._refuse(
                asked, usable_id, RpcError("A request needs a method, and an id of its own.", INVALID_REQUEST)
            )
        try:
            self._requested(asked, usable_id, method, params)
        except RpcError as error:
            self._refuse(asked, usable_id, error)
        return None

    async def close(self) -> None:
        """Stop the calls that nobody is left to hear the answer to."""
        if calls := list(self._calls.values()):
            for call in calls:
                call.cancel()
            await asyncio.wait(calls)

    def _notified(self, method: str, params: JsonObject) -> None:
        target = params.get("requestId")
        if method == "notifications/cancelled" and isinstance(target, int | str) and target in self._calls:
            self._calls[target].cancel()

    def _requested(self, asked: Chunk, request_id: int | str, method: str, params: JsonObject) -> None:
        meta = as_object(params.get("_meta"))
        modern = method != "initialize" and _is_modern(meta)
        if method != "tools/call":
            return self._keep(asked, self._answer(request_id, self._describe(method, params, modern), modern))
        name, arguments = params.get("name"), params.get("arguments")
        if not isinstance(name, str) or not isinstance(arguments, dict | None):
            raise RpcError("tools/call needs a name, and arguments that are an object.", INVALID_PARAMS)
        client = as_text(as_object(meta.get(f"{META}clientInfo")).get("name")) if modern else self._client
        call = self._calls[request_id] = asyncio.create_task(
            self._call(asked, request_id, client, name, arguments or {}, modern)
        )
        call.add_done_callback(lambda task: self._finished(asked, request_id))
        return None

    def _finished(self, asked: Chunk, request_id: int | str) -> None:
        if self._calls.pop(request_id).cancelled():
            # No report has said that its run is free of secrets.
            self._keep(asked, private=True)

    def _describe(self, method: str, params: JsonObject, modern: bool) -> JsonObject:
        if method in _LISTS:
            return _LISTS[method] | (_NOT_CACHED if modern else {})
        about = {"capabilities": _CAPABILITIES, "instructions": instructions_for(self._mesh)}
        if method == "server/discover" and modern:
            return {**about, **_NOT_CACHED, "supportedVersions": [MODERN_VERSION]}
        if method == "initialize":
            self._client = as_text(as_object(params.get("clientInfo")).get("name"))
            wanted = params.get("protocolVersion")
            version = wanted if wanted in LEGACY_VERSIONS else LEGACY_VERSIONS[-1]
            return {**about, "protocolVersion": version, "serverInfo": _SERVER_INFO}
        if method == "ping" and not modern:
            return {}
        raise RpcError("Method not found", METHOD_NOT_FOUND)

    async def _call(
        self, asked: Chunk, request_id: int | str, client: str, name: str, arguments: JsonObject, modern: bool
    ) -> None:
        try:
            # The name is only a label: whatever a client calls itself, it is an agent.
            answer = await AgentTools(self._mesh.as_agent(client)).call(name, arguments)
        except Exception:
            logger.exception("%s failed", name)
            failure = RpcError("The gateway failed. Its stderr says why.", INTERNAL_ERROR)
            return self._refuse(asked, request_id, failure, private=True)
        images = [{"type": "image", "data": image.data, "mimeType": image.mime_type} for image in answer.images]
        content = [{"type": "text", "text": answer.text}, *images]
        sent = self._answer(request_id, {"content": content, "isError": answer.is_error}, modern)
        return self._keep(asked, sent, private=bool(answer.report and answer.report.has_secret))

    def _answer(self, request_id: int | str, result: JsonObject, modern: bool) -> Chunk:
        stamp = {"resultType": "complete", "_meta": {f"{META}serverInfo": _SERVER_INFO}} if modern else {}
        return self._send(request_id, result=result | stamp)

    def _refuse(self, asked: Chunk, request_id: int | str | None, error: RpcError, *, private: bool = False) -> None:
        data = {} if error.data is None else {"data": error.data}
        sent = self._send(request_id, error={"code": error.code, "message": str(error), **data})
        self._keep(asked, sent, private=private)

    def _send(self, request_id: int | str | None, **outcome: Json) -> Chunk:
        line = json.dumps({"jsonrpc": "2.0", "id": request_id, **outcome}, separators=(",", ":")) + "\n"
        self._output.write(line)
        return Chunk(time.time(), "server", line.encode())

    def _keep(self, *chunks: Chunk, private: bool = False) -> None:
        if self._record:
            self._record.add(chunks, private=private)


def _is_modern(meta: JsonObject) -> bool:
    version = meta.get(f"{META}protocolVersion")
    if version is None:
        return False
    if not isinstance(version, str) or f"{META}clientCapabilities" not in meta:
        raise RpcError("params._meta needs a protocolVersion and clientCapabilities.", INVALID_PARAMS)
    if version != MODERN_VERSION:
        supported = {"supported": [MODERN_VERSION], "requested": version}
        raise RpcError("Unsupported protocol version", UNSUPPORTED_PROTOCOL_VERSION, supported)
    return True
