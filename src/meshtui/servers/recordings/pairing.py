"""From one server's frames to the exchanges that a recording holds."""

import json
from collections import deque
from collections.abc import Iterator

from msgspec import Struct

from meshtui.servers.limits import MAX_FRAME_DEPTH, cut_deep_nesting, is_too_deep
from meshtui.servers.recordings.recording import HANDSHAKES, Exchange, matched_params
from meshtui.servers.tap import Frame
from meshtui.values import Json, JsonObject, as_object, compact
from meshtui.workspace.likely_secrets import without_known_forms, without_likely_secrets
from meshtui.workspace.masking import MASK, Masker

_NOT_RECORDED = ("ping", "logging/setLevel", "subscriptions/listen")
"""A replay answers these by itself."""
_NOT_REPLAYED = ("ping", "notifications/cancelled", "notifications/subscriptions/acknowledged")


class _Request(Struct, eq=False):
    exchange: Exchange
    key: str
    progress_token: Json
    is_over: bool = False


class Pairing:
    """Its exchanges are masked, and those of equal requests come in the order in which the requests were sent."""

    def __init__(self, mask: Masker) -> None:
        self.secrets = 0
        """How many requests were left out because of a secret."""
        self.unanswered = 0
        """How many requests failed outside the protocol, or were given up."""
        self.has_likely_secret = False
        """Whether it has kept a value that only its name shows to be a credential."""
        self._mask = mask
        self._open: dict[tuple[int, str], _Request] = {}
        self._queues: dict[str, deque[_Request]] = {}
        self._last: Exchange | None = None

    def read(self, frame: Frame) -> Iterator[Exchange]:
        place = (frame.session, str(frame.request_id))
        is_answer = frame.method is None or frame.seconds is not None
        if frame.kind == "sent" and not is_answer:
            yield from self._client_said(frame, place)
        elif frame.kind == "received" and not is_answer:
            yield from self._server_said(frame)
        elif frame.kind in ("received", "note") and frame.request_id is not None and place in self._open:
            yield from self._end(place, self._outcome(frame, self._open[place].exchange.method))

    def finish(self) -> Iterator[Exchange]:
        """Gives the answers that were held back behind an equal request which never got one."""
        for place in list(self._open):
            yield from self._end(place, {})

    def _client_said(self, frame: Frame, place: tuple[int, str]) -> Iterator[Exchange]:
        method, params = frame.method or "", as_object(_message(frame).get("params"))
        if frame.request_id is None:
            if method == "notifications/cancelled":
                yield from self._end((frame.session, str(params.get("requestId"))), {})
            return
        yield from self._end(place, {})
        if not frame.data:
            self.secrets += 1
        elif method not in _NOT_RECORDED:
            exchange = Exchange(method, self._masked(matched_params(method, params), method), {})
            request = _Request(exchange, exchange.key, as_object(params.get("_meta")).get("progressToken"))
            self._open[place] = request
            self._queues.setdefault(request.key, deque()).append(request)

    def _server_said(self, frame: Frame) -> Iterator[Exchange]:
        method = frame.method or ""
        is_change = method.endswith("/list_changed")
        if method in _NOT_REPLAYED or not (frame.data or is_change):
            return
        params = dict(as_object(_message(frame).get("params")))
        params.pop("_meta", None)
        # Only progress names its request. Anything else most likely belongs to the newest.
        candidates = (request for (session, _), request in reversed(self._open.items()) if session == frame.session)
        if method == "notifications/progress":
            token = str(params.pop("progressToken", ""))
            candidates = (request for request in candidates if str(request.progress_token) == token)
        message: JsonObject = {"method": method, **({"params": self._masked(params, method)} if params else {})}
        if frame.request_id is not None:
            message["asks"] = True
        if request := next(candidates, None):
            if request.exchange.method not in HANDSHAKES:
                request.exchange.before.append(message)
        elif is_change and self._last and message not in self._last.after:
            self._last.after.append(message)
            yield Exchange(self._last.method, self._last.params, {}, after=[message])

    def _outcome(self, frame: Frame, method: str) -> JsonObject:
        if frame.kind == "note":
            reason = self._mask(frame.data.decode(errors="replace"))
            return {"failure": reason} if reason and method not in HANDSHAKES else {}
        message = _message(frame)
        if method in HANDSHAKES:
            # A handshake that was refused is only a step in finding out what the server speaks.
            result = as_object(message.get("result"))
            return (
                {"result": self._masked(result, method)}
                if {"protocolVersion", "supportedVersions"} & set(result)
                else {}
            )
        name = "result" if message.get("error") is None else "error"
        return {name: self._masked(message.get(name), method)} if message else {}

    def _end(self, place: tuple[int, str], outcome: JsonObject) -> Iterator[Exchange]:
        if (request := self._open.pop(place, None)) is None:
            return
        request.is_over, request.exchange.outcome = True, outcome
        if request.exchange.method == "tools/call" and (not outcome or "failure" in outcome):
            self.unanswered += 1
        queue = self._queues[request.key]
        while queue and queue[0].is_over:
            if (exchange := queue.popleft().exchange).outcome:
                self._last = None if exchange.method in HANDSHAKES else Exchange(exchange.method, exchange.params, {})
                yield exchange
        if not queue:
            del self._queues[request.key]

    def _masked(self, value: Json, method: str) -> Json:
        value = self._mask.value(value)
        # A definition's example of a token is no secret, and masking it would change the server's contract.
        if method not in HANDSHAKES and not method.endswith("/list"):
            # Not by name: a value would then be masked in an answer, but not in the next call, which would not match.
            value = without_known_forms(value)
            self.has_likely_secret = self.has_likely_secret or without_likely_secrets(value) != value
        numbers = [spelling for spelling in self._mask.spellings if spelling.isdecimal()]
        if numbers and any(map(compact(value).__contains__, numbers)):
            # The masker reads strings alone, and a server may give an account's number or a PIN back as a number.
            return json.loads(compact(value), parse_int=lambda text: int(text) if self._mask(text) == text else MASK)
        return value


def _message(frame: Frame) -> JsonObject:
    """Empty for a frame whose content is withheld."""
    data = frame.data
    for _ in range(2):
        try:
            message = json.loads(data.decode("utf-8-sig", errors="replace"))
            if data.count(b"[") + data.count(b"{") <= MAX_FRAME_DEPTH or not is_too_deep(message, MAX_FRAME_DEPTH):
                return as_object(message)
        except RecursionError:
            pass
        except ValueError:
            break
        data = cut_deep_nesting(data)
    return {}
