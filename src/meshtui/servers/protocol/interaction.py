"""What a server may ask of its client: input, a model's answer, or the folders to work in."""

from collections.abc import Callable
from typing import Protocol

from meshtui.servers.errors import INVALID_REQUEST, METHOD_NOT_FOUND, RpcError
from meshtui.text import one_line
from meshtui.values import JsonObject, as_object, as_text
from meshtui.workspace.config.launch import Launch


class Person(Protocol):
    """A host that can put a server's question to someone. Both methods take and return the protocol's own objects."""

    async def elicit(self, server: str, request: JsonObject) -> JsonObject:
        """`{"action": "accept", "content": {...}}`, or the action `decline` or `cancel`."""

    async def sample(self, server: str, request: JsonObject) -> str | None:
        """The text to give in place of a model's, or None to decline."""


class Interaction:
    def __init__(self, launch: Launch, person: Person | None, warn: Callable[[str], None]) -> None:
        self._launch = launch
        self._person = person
        self._warn = warn

    @property
    def capabilities(self) -> JsonObject:
        # Roots are declared only where configured: some servers replace their own folders with an empty list.
        roots: JsonObject = {"roots": {}} if self._launch.settings.roots else {}
        return {"elicitation": {"form": {}, "url": {}}, "sampling": {}, **roots}

    async def answer(self, method: str, params: JsonObject) -> JsonObject:
        """Raises RpcError, to be sent to the server, where there is no answer."""
        server = self._launch.server
        match method:
            case "ping":
                return {}
            case "roots/list":
                folders = map(self._launch.path, self._launch.settings.roots)
                return {"roots": [{"uri": folder.as_uri(), "name": folder.name} for folder in folders]}
            case "elicitation/create":
                if self._person:
                    return _with_defaults(await self._person.elicit(server, params), params)
                question = " ".join(filter(None, (as_text(params.get(key)) for key in ("message", "url"))))
                self._decline(f"input ({one_line(question, 500)})")
                return {"action": "decline"}
            case "sampling/createMessage":
                if self._person is None:
                    self._decline("a model's answer")
                    raise RpcError("Sampling was declined: no person is present to answer it.", INVALID_REQUEST)
                text = await self._person.sample(server, params)
                if text is None:
                    raise RpcError("The person declined the sampling request.", -1)
                content = {"type": "text", "text": text}
                return {"role": "assistant", "content": content, "model": "person", "stopReason": "endTurn"}
        raise RpcError(f"meshtui does not offer {method}.", METHOD_NOT_FOUND)

    def _decline(self, what: str) -> None:
        self._warn(f"asked for {what}, which was declined because no person is present. The TUI can answer it.")


def _with_defaults(answer: JsonObject, request: JsonObject) -> JsonObject:
    fields = as_object(as_object(request.get("requestedSchema")).get("properties"))
    if answer.get("action") != "accept" or not fields:
        return answer
    defaults = {name: field["default"] for name, field in fields.items() if as_object(field).get("default") is not None}
    return answer | {"content": defaults | as_object(answer.get("content"))}
