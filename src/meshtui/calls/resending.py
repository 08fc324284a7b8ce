"""Sending a stored request again, as a person edited it. Its arguments are not checked, so wrong ones can be tried."""

import json
from typing import NoReturn, Self

from msgspec import Struct

from meshtui.errors import UsageError
from meshtui.servers.traffic.log import StoredFrame
from meshtui.values import JsonObject, as_object, compact
from meshtui.workspace.masking import MASK

_SESSION_KEYS = ("progressToken", "io.modelcontextprotocol/")
"""What the connection adds to `_meta` by itself."""


class EditedRequest(Struct, frozen=True):
    method: str
    params: JsonObject

    @classmethod
    def of(cls, frame: StoredFrame) -> Self:
        """Raises UsageError unless the frame is a request of ours that was kept whole."""
        if frame.kind != "sent" or frame.role != "request":
            raise UsageError("Only a request to a server can be sent again.")
        if frame.message is None:
            why = "it belongs to a call with a secret" if frame.kept == "nothing" else "it is too large"
            raise UsageError(f"This request was not kept whole, because {why}. Make the call from Explore or Code.")
        params = dict(as_object(frame.message.get("params")))
        meta = as_object(params.pop("_meta", None))
        own = {key: value for key, value in meta.items() if not key.startswith(_SESSION_KEYS)}
        return cls(frame.method or "", params | ({"_meta": own} if own else {}))

    @classmethod
    def parse(cls, text: str) -> Self:
        """Raises UsageError if this cannot be sent."""
        try:
            value = as_object(json.loads(text, parse_constant=_refuse))
            json.dumps(value, allow_nan=False)
        except (ValueError, RecursionError) as error:
            raise UsageError(f"Not valid JSON: {error}.") from error
        method, params = value.get("method"), value.get("params", {})
        if not isinstance(method, str) or not isinstance(params, dict):
            raise UsageError('A request has the form {"method": "tools/call", "params": {...}}.')
        if MASK in compact(value):
            raise UsageError(f"{MASK} stands for a secret that was not stored. Put the real value in its place.")
        return cls(method, params)

    def to_json(self) -> JsonObject:
        return {"method": self.method, "params": self.params}


def _refuse(word: str) -> NoReturn:
    raise ValueError(f"{word} is not a number that JSON can carry")
