"""One client's conversation with a server: its messages as frames, paired, timed and checked."""

import json
from collections.abc import Iterator
from typing import Literal, NoReturn

from msgspec import Struct

from meshtui.catalog.schema import Schema
from meshtui.catalog.validation import find_breach
from meshtui.servers.protocol.tasks import ENDED
from meshtui.servers.protocol.versions import META
from meshtui.servers.protocol.violations import violations
from meshtui.servers.tap import Frame, FrameKind
from meshtui.servers.traffic.negotiation import PROBE
from meshtui.tap.framing import Piece
from meshtui.tap.secrets import SecretTools
from meshtui.values import Json, JsonObject, as_list, as_object, as_text

Side = Literal["client", "server"]
RequestId = int | str

MAX_OPEN_REQUESTS = 20_000
SUBSCRIPTION = "subscriptions/listen"
_BATCHING_VERSION = "2025-03-26"
_WITHHELD = ("It breaks the protocol. How is not kept, because of a secret.",)


class Request(Struct):
    id: RequestId
    method: str
    at: float
    tool: str
    is_private: bool
    task: str
    is_cancelled: bool = False


class Session:
    def __init__(self, server: str, number: int, secret_tools: SecretTools) -> None:
        self.client: str | None = None
        self.knows_every_request = True
        """If not, an answer to an unknown request is no breach."""
        self.last_request: Request | None = None
        """The client's newest."""
        self._server = server
        self._number = number
        self._secret_tools = secret_tools
        self._open: dict[Side, dict[str, Request]] = {"client": {}, "server": {}}
        self._open_secrets = 0
        self._has_had_secret = False
        self._secret_tasks: dict[str, bool] = {}
        """Whether each task that a secret call became may still be at work. Such a task counts as an open secret."""
        self._version = ""
        self._took_probe = False
        self._has_lost_track = False
        self._output_schemas: dict[str, Schema] = {}

    def frame(self, at: float, kind: FrameKind, data: bytes, *, is_error: bool = False) -> Frame:
        return Frame(
            at, self._server, kind, data, len(data), is_error=is_error, client=self.client, session=self._number
        )

    def read(self, at: float, side: Side, piece: Piece, *, private: bool = False) -> Iterator[Frame]:
        if not piece.data.strip():
            return
        if piece.size > len(piece.data):
            # It is too large to read, so it is unknown which request it is or answers.
            if side == "client":
                self.lose_track()
            frame = self.frame(at, _kind(side), piece.data)._replace(size=piece.size)
            yield _marked(frame, [], private or self._may_be_secret)
            return
        message, flaws = _parse(piece, side)
        items = message if isinstance(message, list) else [message]
        if not (items and all(isinstance(item, dict) for item in items)):
            flaws = flaws or violations(message, sender=side)
            yield _marked(self.frame(at, "junk", piece.data), flaws, private or self._open_secrets > 0)
            return
        if items is message and self._version != _BATCHING_VERSION:
            flaws.append(f"It came in a batch, which only protocol {_BATCHING_VERSION} allows.")
        for item in items:
            data = json.dumps(item).encode() if items is message else piece.data
            read = self._asked if "method" in item else self._answered
            frame, found, is_private = read(at, side, item, data)
            yield _marked(frame, [*flaws, *found], private or is_private)

    def lose_track(self) -> None:
        """From now on, an answer may come to a request that is not known here."""
        self.knows_every_request, self._has_lost_track = False, True

    @property
    def _may_be_secret(self) -> bool:
        """For a frame whose request is unknown."""
        return self._open_secrets > 0 or (self._has_lost_track and self._secret_tools.exist())

    def _is_open(self, request: Request) -> bool:
        return self._open["client"].get(str(request.id)) is request

    def abandon(
        self, at: float, reason: str, only: Request | None = None, *, is_declined: bool = False
    ) -> Iterator[Frame]:
        """A note in place of the answer to each of the client's requests that will now get none."""
        for request in [only] if only else list(self._open["client"].values()):
            if self._is_open(request) and not request.is_cancelled:
                self._close("client", request.id)
                if request.is_private:
                    # Its answer may still come, on a stream that the client resumes.
                    self.lose_track()
                # Some older servers ignore the probe or exit on it, and a subscription lasts as long as its session.
                is_negotiation = is_declined or (request.method in (PROBE, SUBSCRIPTION) and only is None)
                frame = self.frame(at, "note", reason.encode(errors="replace"), is_error=not is_negotiation)
                frame = frame._replace(method=request.method, request_id=request.id, seconds=at - request.at)
                yield _marked(frame._replace(is_negotiation=is_negotiation), [], request.is_private)

    def _asked(self, at: float, side: Side, message: JsonObject, data: bytes) -> tuple[Frame, list[str], bool]:
        method, request_id, params = (
            as_text(message["method"]) or "?",
            _id_of(message),
            as_object(message.get("params")),
        )
        flaws = violations(message, sender=side)
        tool = as_text(params.get("name")) if method == "tools/call" else ""
        # While a call with a secret is open, whatever the server says or asks may be about it.
        is_private = self._open_secrets > 0 if side == "server" else bool(tool) and self._secret_tools.include(tool)
        # A question can outlast its request, as when a gateway asks for a write that was approved later.
        is_private |= method == "elicitation/create" and self._has_had_secret
        if self._secret_tasks and "tasks" in method:
            is_private |= method == "tasks/list" or as_text(params.get("taskId")) in self._secret_tasks
        if side == "client":
            info = params.get("clientInfo") or as_object(params.get("_meta")).get(f"{META}clientInfo")
            self.client = as_text(as_object(info).get("name"))[:1000] or self.client
        if request_id is not None:
            earlier = self._close(side, request_id)
            if earlier and not earlier.is_cancelled:
                flaws.append(f"id is that of an earlier {earlier.method} request, which is still open.")
            is_private |= bool(earlier and earlier.is_private)
            self._remember(side, Request(request_id, method, at, tool, is_private, as_text(params.get("taskId"))))
        elif method == "notifications/cancelled" and (target := self._open[side].get(str(params.get("requestId")))):
            target.is_cancelled = True
        return self.frame(at, _kind(side), data)._replace(method=method, request_id=request_id), flaws, is_private

    def _answered(self, at: float, side: Side, message: JsonObject, data: bytes) -> tuple[Frame, list[str], bool]:
        request_id, result = _id_of(message), as_object(message.get("result"))
        request = None if request_id is None else self._close("server" if side == "client" else "client", request_id)
        flaws = violations(message, sender=side, method=request.method if request else None)
        failed = "error" in message or result.get("isError") is True
        frame = self.frame(at, _kind(side), data, is_error=failed)._replace(request_id=request_id)
        if request is None:
            if request_id is not None and self.knows_every_request:
                flaws.append("id is that of no open request.")
            return frame, flaws, self._may_be_secret
        if type(request.id) is not type(request_id):
            flaws.append("id must have the same type as in its request.")
        frame = frame._replace(method=request.method, seconds=at - request.at)
        is_spare_handshake = request.method == "initialize" and self._took_probe
        if failed and (request.method == PROBE or is_spare_handshake or request.is_cancelled):
            frame = frame._replace(is_error=False, is_negotiation=True)
        elif not failed and side == "server":
            flaws += self._learn_from(request, result)
        if request.is_private and side == "server":
            self._follow_secret_task(request, result)
        return frame, flaws, request.is_private

    def _follow_secret_task(self, request: Request, result: JsonObject) -> None:
        task = as_object(result.get("task")) or result
        if request.tool and (task_id := as_text(task.get("taskId"))) and not self._secret_tasks.get(task_id):
            self._secret_tasks[task_id] = True
            self._open_secrets += 1
        elif self._secret_tasks.get(request.task) and (request.method == "tasks/result" or task.get("status") in ENDED):
            self._secret_tasks[request.task] = False
            self._open_secrets -= 1

    def _learn_from(self, request: Request, result: JsonObject) -> list[str]:
        """Gives the breaches that show only against what the server said earlier."""
        if request.method == PROBE:
            self._took_probe = True
        elif request.method == "initialize":
            self._version = as_text(result.get("protocolVersion"))
        elif request.method == "tools/list":
            for tool in map(as_object, as_list(result.get("tools"))):
                self._output_schemas.pop(name := as_text(tool.get("name")), None)
                if isinstance(schema := tool.get("outputSchema"), dict):
                    self._output_schemas[name] = Schema(schema)
        elif request.tool in self._output_schemas and result.get("resultType", "complete") == "complete":
            if "structuredContent" not in result:
                return (
                    []
                    if "task" in result
                    else ["result has no structuredContent, though its tool has an outputSchema."]
                )
            if breach := find_breach(self._output_schemas[request.tool], result["structuredContent"]):
                return [f"structuredContent breaks the tool's outputSchema: {breach}."]
        return []

    def _remember(self, side: Side, request: Request) -> None:
        requests = self._open[side]
        requests[str(request.id)] = request
        self._open_secrets += request.is_private
        self._has_had_secret |= request.is_private
        if side == "client":
            self.last_request = request
        if len(requests) > MAX_OPEN_REQUESTS:
            # It still counts among the open secrets if it is one, so that its answer is not kept.
            del requests[next(iter(requests))]
            self.knows_every_request = False

    def _close(self, asker: Side, request_id: RequestId) -> Request | None:
        if request := self._open[asker].pop(str(request_id), None):
            self._open_secrets -= request.is_private
        return request


def _parse(piece: Piece, side: Side) -> tuple[Json, list[str]]:
    """A message or None, and what is wrong with its encoding."""
    flaws = ["It was cut off before its end, so it was never read."] if piece.event == "unfinished" else []
    try:
        text = piece.data.decode()
    except UnicodeDecodeError:
        text = piece.data.decode(errors="replace")
        flaws.append("It is not valid UTF-8.")
    try:
        return _DECODER.decode(text), flaws
    except ValueError:
        return None, [f"The {side} sent text that is not JSON.", *flaws]
    except RecursionError:
        return None, [f"The {side} sent JSON that is nested too deeply to read.", *flaws]


def _refuse(word: str) -> NoReturn:
    raise ValueError(word)


_DECODER = json.JSONDecoder(parse_constant=_refuse)


def _marked(frame: Frame, flaws: list[str], is_private: bool) -> Frame:
    if flaws:
        frame = frame._replace(
            violations=_WITHHELD if is_private else tuple(flaws), is_error=True, is_negotiation=False
        )
    return frame._replace(data=b"") if is_private else frame


def _kind(side: Side) -> FrameKind:
    return "sent" if side == "client" else "received"


def _id_of(message: JsonObject) -> RequestId | None:
    return found if isinstance(found := message.get("id"), int | str) else None
