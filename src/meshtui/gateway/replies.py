"""What the stdio gateway sends for one line from its client, and the record of both."""

import json
import time
from typing import Protocol

from meshtui.servers.errors import RpcError
from meshtui.tap.agent import AgentRecord
from meshtui.tap.chunks import Chunk
from meshtui.values import Json, JsonObject


class Output(Protocol):
    def write(self, text: str) -> None: ...


class Wire:
    def __init__(self, output: Output, record: AgentRecord | None) -> None:
        self._output = output
        self._record = record

    def send(self, message: Json) -> Chunk:
        line = json.dumps(message, separators=(",", ":")) + "\n"
        self._output.write(line)
        return Chunk(time.time(), "server", line.encode())

    def keep(self, *chunks: Chunk, private: bool = False) -> None:
        if self._record:
            self._record.add(chunks, private=private)


class Reply:
    """Each of the line's messages ends in one call of `answer`, `refuse` or `skip`. The last of them sends it."""

    def __init__(self, wire: Wire, line: str) -> None:
        self.is_batch = False
        self._wire = wire
        self._chunks = [Chunk(time.time(), "client", f"{line.rstrip()}\n".encode())]
        self._answers: list[JsonObject] = []
        self._open = 1
        self._is_private = False

    def expect_batch(self, size: int) -> None:
        self.is_batch, self._open = True, size

    def notify(self, method: str, params: JsonObject) -> None:
        self._chunks.append(self._wire.send({"jsonrpc": "2.0", "method": method, "params": params}))

    def answer(self, request_id: int | str, result: JsonObject, *, private: bool = False) -> None:
        self._answers.append({"jsonrpc": "2.0", "id": request_id, "result": result})
        self.skip(private=private)

    def refuse(self, request_id: int | str | None, error: RpcError, *, private: bool = False) -> None:
        data = {} if error.data is None else {"data": error.data}
        fields = {"code": error.code, "message": str(error), **data}
        self._answers.append({"jsonrpc": "2.0", "id": request_id, "error": fields})
        self.skip(private=private)

    def skip(self, *, private: bool = False) -> None:
        """For a message that gets no answer."""
        self._open -= 1
        self._is_private |= private
        if self._open == 0:
            if self._answers:
                self._chunks.append(self._wire.send(self._answers if self.is_batch else self._answers[0]))
            self._wire.keep(*self._chunks, private=self._is_private)
