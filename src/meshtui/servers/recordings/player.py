"""The server's side of one session, played from a recording to a client of either generation."""

import itertools
from collections.abc import Callable, Iterator

from meshtui.errors import ConfigError
from meshtui.servers.errors import INTERNAL_ERROR, INVALID_REQUEST, METHOD_NOT_FOUND, UNSUPPORTED_PROTOCOL_VERSION
from meshtui.servers.limits import MAX_INPUT_ROUNDS
from meshtui.servers.protocol.versions import LEGACY_VERSIONS, META, MODERN_VERSION
from meshtui.servers.recordings.matching import Matcher
from meshtui.servers.recordings.recording import Exchange, Recording, matched_params
from meshtui.servers.recordings.tasks import as_client_expects
from meshtui.values import Json, JsonObject, as_list, as_object, as_text

NO_MATCH = -32602
"""The protocol's code for invalid parameters. A client would take "method not found" for a list that is empty."""

_NOT_CACHED = {"ttlMs": 0, "cacheScope": "private"}
_MODERN_FIELDS = ("resultType", *_NOT_CACHED)
_LIST_CHANGES = {
    f"notifications/{kind}/list_changed": f"{kind}ListChanged" for kind in ("tools", "prompts", "resources")
}


def handshake_of(recording: Recording) -> Exchange:
    """Raises ConfigError if the recording cannot stand in for a server."""
    if recording.handshake is None:
        raise ConfigError(
            f"{recording.path}: the recording holds no handshake.\n  Record again, from the server's start."
        )
    return recording.handshake


class Player:
    def __init__(
        self,
        matcher: Matcher,
        send: Callable[[JsonObject], object],
        fail: Callable[[int | str, JsonObject], object] | None = None,
    ) -> None:
        """`fail` gets the id and the error of a request that failed outside the protocol. Without it, that is sent."""
        self._matcher = matcher
        self._output = send
        self._fail = fail or (lambda request_id, error: self._send({"id": request_id, "error": error}))
        self._hello = as_object(handshake_of(matcher.recording).outcome["result"])
        self._client_offers: JsonObject = {}
        self._subscriptions: dict[int | str, JsonObject] = {}
        self._question_ids = (f"question-{number}" for number in itertools.count(1))
        self._paused: dict[str, tuple[int | str, Iterator[JsonObject]]] = {}
        """The requests that wait for the client's answer to a question, by that question's id."""

    def receive(self, message: Json) -> None:
        fields = as_object(message)
        method, request_id, params = fields.get("method"), fields.get("id"), as_object(fields.get("params"))
        if "result" in fields or "error" in fields:
            if paused := self._paused.pop(as_text(request_id), None):
                self._go_on(*paused)
        elif isinstance(method, str) and "id" not in fields:
            if method == "notifications/cancelled" and isinstance(target := params.get("requestId"), int | str):
                self._subscriptions.pop(target, None)
                self._paused = {key: paused for key, paused in self._paused.items() if paused[0] != target}
        elif isinstance(method, str) and isinstance(request_id, int | str):
            self._go_on(request_id, self._messages(request_id, method, params))
        else:
            error = {"code": INVALID_REQUEST, "message": "A request needs a method and an id."}
            self._send({"id": request_id if isinstance(request_id, int | str) else None, "error": error})

    def _send(self, message: JsonObject) -> None:
        self._output({"jsonrpc": "2.0", **message})

    def _go_on(self, request_id: int | str, messages: Iterator[JsonObject]) -> None:
        for message in messages:
            if "method" in message and "id" in message:
                self._paused[message["id"]] = request_id, messages
                self._send(message)
                return
            self._send(message)

    def _messages(self, request_id: int | str, method: str, params: JsonObject) -> Iterator[JsonObject]:
        meta = as_object(params.get("_meta"))
        version = meta.get(f"{META}protocolVersion")
        is_modern = method != "initialize" and (version is not None or method == "server/discover")
        if is_modern and version not in (None, MODERN_VERSION):
            data = {"supported": [MODERN_VERSION], "requested": version}
            error = {"code": UNSUPPORTED_PROTOCOL_VERSION, "message": "Unsupported protocol version", "data": data}
            yield {"id": request_id, "error": error}
        elif method == "subscriptions/listen":
            wanted = self._subscriptions[request_id] = as_object(params.get("notifications"))
            acknowledgement = {"notifications": wanted, "_meta": {f"{META}subscriptionId": request_id}}
            yield {"method": "notifications/subscriptions/acknowledged", "params": acknowledgement}
        elif (result := self._own_result(method, params)) is not None:
            yield {"id": request_id, "result": _in_generation(result, method, is_modern)}
        else:
            yield from self._replay(request_id, method, params, meta, is_modern)

    def _own_result(self, method: str, params: JsonObject) -> JsonObject | None:
        """For what depends on the client, and not on the recording alone."""
        hello = self._hello
        info = hello.get("serverInfo") or as_object(hello.get("_meta")).get(f"{META}serverInfo")
        info = info or {"name": self._matcher.recording.server, "version": ""}
        about: JsonObject = {name: hello[name] for name in ("capabilities", "instructions") if name in hello}
        if method == "server/discover":
            return {**about, "supportedVersions": [MODERN_VERSION], "_meta": {f"{META}serverInfo": info}}
        if method == "initialize":
            self._client_offers = as_object(params.get("capabilities"))
            both = (params.get("protocolVersion"), hello.get("protocolVersion"))
            version = min((item for item in both if item in LEGACY_VERSIONS), default=LEGACY_VERSIONS[-1])
            return {**about, "protocolVersion": version, "serverInfo": info}
        return {} if method in ("ping", "logging/setLevel") else None

    def _replay(
        self, request_id: int | str, method: str, given: JsonObject, meta: JsonObject, is_modern: bool
    ) -> Iterator[JsonObject]:
        params = matched_params(method, given)
        for _ in range(MAX_INPUT_ROUNDS):
            if (found := self._matcher.take(method, params)) is None:
                error = {"code": NO_MATCH, "message": self._matcher.explain_miss(method, params)}
                yield {"id": request_id, "error": error}
                return
            exchange, is_again = as_client_expects(found[0], given, self._matcher, is_modern=is_modern), found[1]
            yield from self._passed_on(exchange.before, meta, is_modern, is_again)
            result = as_object(exchange.outcome.get("result"))
            if is_modern or result.get("resultType") != "input_required":
                break
            # The older generation has no second round: the server asks while the request stays open.
            questions = [{**as_object(item), "asks": True} for item in as_object(result.get("inputRequests")).values()]
            yield from self._passed_on(questions, meta, is_modern, is_again)
        outcome = exchange.outcome
        if "failure" in outcome:
            # Over HTTP, the newer generation gives an unknown method this status.
            code = METHOD_NOT_FOUND if outcome["failure"].startswith("HTTP 404") else INTERNAL_ERROR
            self._fail(request_id, {"code": code, "message": outcome["failure"]})
        elif isinstance(outcome.get("result"), dict):
            yield {"id": request_id, "result": _in_generation(result, method, is_modern)}
        else:
            yield {"id": request_id, **outcome}
        yield from self._passed_on(exchange.after, meta, is_modern, is_again)

    def _passed_on(
        self, recorded: list[JsonObject], meta: JsonObject, is_modern: bool, is_again: bool
    ) -> Iterator[JsonObject]:
        """Those of the server's own messages that this client has asked for, or is able to take."""
        for item in recorded:
            method, params = as_text(item.get("method")), as_object(item.get("params"))
            if item.get("asks"):
                if not is_modern and method.partition("/")[0] in self._client_offers:
                    yield {"id": next(self._question_ids), "method": method, "params": params}
            elif method == "notifications/progress":
                if "progressToken" in meta:
                    yield {"method": method, "params": params | {"progressToken": meta["progressToken"]}}
            elif method in _LIST_CHANGES:
                # A list whose last answer comes with a change would otherwise be asked for without end.
                yield from () if is_again else self._changes(method, is_modern)
            elif not is_modern or (method == "notifications/message" and f"{META}logLevel" in meta):
                yield {"method": method, "params": params}

    def _changes(self, method: str, is_modern: bool) -> list[JsonObject]:
        if not is_modern:
            return [{"method": method}]
        listening = [key for key, wanted in self._subscriptions.items() if wanted.get(_LIST_CHANGES[method])]
        return [{"method": method, "params": {"_meta": {f"{META}subscriptionId": key}}} for key in listening]


def _in_generation(result: JsonObject, method: str, is_modern: bool) -> JsonObject:
    if is_modern == ("resultType" in result):
        return result
    if is_modern:
        is_cacheable = method.endswith("/list") or method in ("resources/read", "server/discover")
        return {**result, "resultType": "complete", **(_NOT_CACHED if is_cacheable else {})}
    older = {name: value for name, value in result.items() if name not in _MODERN_FIELDS}
    # The older generation allows only an object as a structured result. The same value is in the result's text.
    if not isinstance(older.get("structuredContent", {}), dict):
        del older["structuredContent"]
    if method == "tools/list":
        older["tools"] = [_with_older_schema(as_object(tool)) for tool in as_list(result.get("tools"))]
    return older


def _with_older_schema(tool: JsonObject) -> JsonObject:
    if as_object(tool.get("outputSchema")).get("type") == "object":
        return tool
    return {name: value for name, value in tool.items() if name != "outputSchema"}
