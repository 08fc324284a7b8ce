"""The five tools on stdio, for both protocol generations.

Not through the SDK: a client starts a gateway for each session, and loading the SDK would take most of its start and
almost half of its memory. A test holds these answers equal to those of the SDK's server, which serves HTTP.
"""

import asyncio
import itertools
import json
import logging

from meshtui.gateway.calling import ToolCall, elicitation_modes, may_hold_secret, refusal, result_of, serve_call
from meshtui.gateway.definitions import BATCHING_VERSION, MAX_BATCH_MESSAGES, TOOLS
from meshtui.gateway.replies import Output, Reply, Wire
from meshtui.gateway.tools import instructions_for
from meshtui.mesh import Mesh
from meshtui.servers.errors import (
    INTERNAL_ERROR,
    INVALID_PARAMS,
    INVALID_REQUEST,
    METHOD_NOT_FOUND,
    PARSE_ERROR,
    UNSUPPORTED_PROTOCOL_VERSION,
    RpcError,
)
from meshtui.servers.protocol.questions import AgentClient
from meshtui.servers.protocol.versions import LEGACY_VERSIONS, META, MODERN_VERSION
from meshtui.tap.agent import AgentRecord
from meshtui.values import Json, JsonObject, as_object, as_text, without_surrogates
from meshtui.version import __version__

logger = logging.getLogger(__name__)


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
_STAMP: JsonObject = {"resultType": "complete", "_meta": {f"{META}serverInfo": _SERVER_INFO}}
_CONNECTION = "stdio"


class StdioServer:
    def __init__(self, mesh: Mesh, output: Output, record: AgentRecord | None = None) -> None:
        self._mesh = mesh
        self._wire = Wire(output, record)
        self._version = ""
        self._agent = ""
        self._client = AgentClient(_CONNECTION, frozenset(), self._ask)
        """As it was in the older handshake."""
        self._calls: dict[int | str, asyncio.Task[None]] = {}
        self._questions: dict[int | str, asyncio.Future[JsonObject]] = {}
        self._question_ids = itertools.count(1)

    def receive(self, line: str) -> None:
        reply = Reply(self._wire, line)
        try:
            message = without_surrogates(json.loads(line), line)
        except (ValueError, RecursionError):
            return reply.refuse(None, RpcError("The line is not JSON.", PARSE_ERROR))
        if not isinstance(message, list):
            return self._take(reply, as_object(message))
        if self._version != BATCHING_VERSION or not 0 < len(message) <= MAX_BATCH_MESSAGES:
            why = f"A batch needs protocol {BATCHING_VERSION}, and 1 to {MAX_BATCH_MESSAGES:,} messages."
            return reply.refuse(None, RpcError(why, INVALID_REQUEST))
        reply.expect_batch(len(message))
        for item in message:
            self._take(reply, as_object(item))
        return None

    async def close(self) -> None:
        """Stop the calls that nobody is left to hear the answer to."""
        if calls := list(self._calls.values()):
            for call in calls:
                call.cancel()
            await asyncio.wait(calls)

    def _take(self, reply: Reply, message: JsonObject) -> None:
        request_id, method, params = message.get("id"), message.get("method"), as_object(message.get("params"))
        usable_id = request_id if isinstance(request_id, int | str) else None
        if isinstance(method, str) and "id" not in message:
            self._notified(method, params)
            return reply.skip()
        if "result" in message or "error" in message:
            if usable_id is not None and (question := self._questions.get(usable_id)) and not question.done():
                question.set_result(message)
            return reply.skip(private=True)
        try:
            if not isinstance(method, str) or usable_id is None or usable_id in self._calls:
                raise RpcError("A request needs a method, and an id of its own.", INVALID_REQUEST)
            if method == "initialize" and reply.is_batch:
                raise RpcError("initialize cannot be part of a batch.", INVALID_REQUEST)
            return self._requested(reply, usable_id, method, params)
        except RpcError as error:
            return reply.refuse(usable_id, error)

    def _notified(self, method: str, params: JsonObject) -> None:
        target = params.get("requestId")
        if method == "notifications/cancelled" and isinstance(target, int | str) and target in self._calls:
            self._calls[target].cancel()

    def _requested(self, reply: Reply, request_id: int | str, method: str, params: JsonObject) -> None:
        meta = as_object(params.get("_meta"))
        modern = method != "initialize" and _is_modern(meta)
        agent, client, stamp = self._agent, self._client, _STAMP if modern else {}
        if modern:
            agent = as_text(as_object(meta.get(f"{META}clientInfo")).get("name"))
            client = AgentClient(_CONNECTION, self._declare(meta[f"{META}clientCapabilities"]), None)
        if method != "tools/call":
            return reply.answer(request_id, stamp | self._describe(method, params, modern))
        name, arguments, token = params.get("name"), params.get("arguments"), meta.get("progressToken")
        if not isinstance(name, str) or not isinstance(arguments, dict | None):
            raise RpcError("tools/call needs a name, and arguments that are an object.", INVALID_PARAMS)

        async def send_progress(progress: float, message: str) -> None:
            reply.notify("notifications/progress", {"progressToken": token, "progress": progress, "message": message})

        def finished(task: asyncio.Task[None]) -> None:
            if self._calls.pop(request_id).cancelled():
                # No report has said that its run is free of secrets.
                reply.skip(private=True)

        state, answers = params.get("requestState"), params.get("inputResponses")
        progress = send_progress if isinstance(token, int | str) else None
        call = ToolCall(agent, client, name, arguments or {}, state, answers, progress)
        self._calls[request_id] = asyncio.create_task(self._call(reply, request_id, call, stamp))
        return self._calls[request_id].add_done_callback(finished)

    def _declare(self, capabilities: Json) -> frozenset[str]:
        modes = elicitation_modes(capabilities)
        self._mesh.servers.declare_elicitation(modes)
        return modes

    def _describe(self, method: str, params: JsonObject, modern: bool) -> JsonObject:
        if method in _LISTS:
            return _LISTS[method] | (_NOT_CACHED if modern else {})
        about = {"capabilities": _CAPABILITIES, "instructions": instructions_for(self._mesh)}
        if method == "server/discover" and modern:
            return {**about, **_NOT_CACHED, "supportedVersions": [MODERN_VERSION]}
        if method == "initialize":
            self._agent = as_text(as_object(params.get("clientInfo")).get("name"))
            modes = self._declare(params.get("capabilities"))
            self._client = AgentClient(_CONNECTION, modes, self._ask, is_always_reachable=True)
            wanted = params.get("protocolVersion")
            self._version = wanted if wanted in LEGACY_VERSIONS else LEGACY_VERSIONS[-1]
            return {**about, "protocolVersion": self._version, "serverInfo": _SERVER_INFO}
        if method == "ping" and not modern:
            return {}
        raise RpcError("Method not found", METHOD_NOT_FOUND)

    async def _call(self, reply: Reply, request_id: int | str, call: ToolCall, stamp: JsonObject) -> None:
        try:
            answer = await serve_call(self._mesh, call)
        except Exception:
            logger.exception("%s failed", call.name)
            failure = RpcError("The gateway failed. Its stderr says why.", INTERNAL_ERROR)
            return reply.refuse(request_id, failure, private=True)
        return reply.answer(request_id, stamp | result_of(answer), private=may_hold_secret(call, answer))

    async def _ask(self, question: JsonObject) -> JsonObject:
        question_id = next(self._question_ids)
        answer = self._questions[question_id] = asyncio.get_running_loop().create_future()
        self._tell(id=question_id, method="elicitation/create", params=question)
        try:
            message = await answer
        except asyncio.CancelledError:
            self._tell(method="notifications/cancelled", params={"requestId": question_id})
            raise
        finally:
            del self._questions[question_id]
        if "result" not in message:
            raise refusal(as_text(as_object(message["error"]).get("message")))
        return as_object(message["result"])

    def _tell(self, **message: Json) -> None:
        self._wire.keep(self._wire.send({"jsonrpc": "2.0", **message}), private=True)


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
