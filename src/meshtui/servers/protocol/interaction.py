"""What a server may ask of its client: input, a model's answer, or the folders to work in."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from typing import Protocol

from meshtui.servers.errors import INVALID_REQUEST, METHOD_NOT_FOUND, RpcError
from meshtui.servers.protocol.questions import AgentQuestions, Suspects, UnansweredError
from meshtui.servers.protocol.violations import violations
from meshtui.text import one_line
from meshtui.values import JsonObject, as_object, as_text, compact
from meshtui.workspace.config.launch import Launch
from meshtui.workspace.masking import Masker

MAX_QUESTION_CHARACTERS = 100_000

_NO_PERSON = "no person is present. The TUI can answer it"


class Person(Protocol):
    """A host that can put a server's question to someone. Both methods take and return the protocol's own objects."""

    async def elicit(self, server: str, request: JsonObject) -> JsonObject:
        """`{"action": "accept", "content": {...}}`, or the action `decline` or `cancel`."""

    async def sample(self, server: str, request: JsonObject) -> str | None:
        """The text to give in place of a model's, or None to decline."""


class Interaction:
    def __init__(
        self, launch: Launch, person: Person | None, agents: AgentQuestions, mask: Masker, warn: Callable[[str], None]
    ) -> None:
        self.agents = agents
        self._launch = launch
        self._person = person
        self._mask = mask
        self._warn = warn

    def capabilities(self, modes: frozenset[str] | None = None) -> JsonObject:
        """Only what someone is there to answer. `modes` are those of one agent's client, in place of all of theirs."""
        # Roots are declared only where configured: some servers replace their own folders with an empty list.
        roots: JsonObject = {"roots": {}} if self._launch.settings.roots else {}
        if self._person:
            return {"elicitation": {"form": {}, "url": {}}, "sampling": {}, **roots}
        modes = self.agents.modes if modes is None else modes
        return {"elicitation": {mode: {} for mode in sorted(modes)}, **roots} if modes else roots

    async def answer(self, method: str, params: JsonObject, suspects: Suspects) -> JsonObject:
        """Raises RpcError, to be sent to the server, where there is no answer."""
        server = self._launch.server
        match method:
            case "ping":
                return {}
            case "roots/list":
                folders = map(self._launch.path, self._launch.settings.roots)
                return {"roots": [{"uri": folder.as_uri(), "name": folder.name} for folder in folders]}
            case "elicitation/create":
                answer = self._person.elicit(server, params) if self._person else self._ask_agent(params, suspects)
                return _with_defaults(await answer, params)
            case "sampling/createMessage":
                if self._person is None:
                    self._warn(f"asked for a model's answer, which was declined because {_NO_PERSON}.")
                    raise RpcError("Sampling was declined: no person is present to answer it.", INVALID_REQUEST)
                text = await self._person.sample(server, params)
                if text is None:
                    raise RpcError("The person declined the sampling request.", -1)
                content = {"type": "text", "text": text}
                return {"role": "assistant", "content": content, "model": "person", "stopReason": "endTurn"}
        raise RpcError(f"meshtui does not offer {method}.", METHOD_NOT_FOUND)

    async def _ask_agent(self, params: JsonObject, suspects: Suspects) -> JsonObject:
        origins = [origin for origin in suspects.open if origin]
        words = " ".join(filter(None, (as_text(params.get(key)) for key in ("message", "url"))))
        # The words may be a secret's, or meant for another agent.
        may_quote = suspects.are_of_one_run if origins else not suspects.is_confidential
        what = f"input ({one_line(self._mask(words), 500)})" if may_quote else "input"
        try:
            if not origins:
                raise UnansweredError(_NO_PERSON)
            if not self.agents.are_of_one_client([*suspects.open, *suspects.given_up]):
                raise UnansweredError("it has had several callers at once, and does not say whose call it means")
            with ExitStack() as clocks:
                for origin in origins:
                    clocks.enter_context(origin.waiting())
                return _checked(await _unless_ended(self.agents.ask(origins[-1], self._question(params)), suspects))
        except UnansweredError as error:
            notice = f"asked for {what}, which was declined because {error}."
            for origin in origins:
                origin.notices.append(f"{self._launch.server}: {notice}")
            if not origins:
                self._warn(notice)
            return {"action": "decline"}

    def _question(self, params: JsonObject) -> JsonObject:
        """As an agent's client gets it. To that client every question is the gateway's, so it names the server."""
        if flaws := violations({"jsonrpc": "2.0", "method": "elicitation/create", "params": params}, sender="server"):
            raise UnansweredError(f"the request breaks the protocol: {flaws[0].removesuffix('.')}")
        keys = ("mode", "url", "elicitationId") if params.get("mode") == "url" else ("requestedSchema",)
        question = {key: params[key] for key in keys if key in params}
        question["message"] = f"The server {self._launch.server} asks: {params['message']}"
        if len(compact(question)) > MAX_QUESTION_CHARACTERS:
            raise UnansweredError(f"the request is over the limit of {MAX_QUESTION_CHARACTERS:,} characters")
        masked: JsonObject = self._mask.value(question)
        return masked


async def _unless_ended(asking: Awaitable[JsonObject], suspects: Suspects) -> JsonObject:
    """Withdraws the question once none of its calls is open."""
    answer, ends = asyncio.ensure_future(asking), list(suspects.ends)
    try:
        while not answer.done():
            await asyncio.wait([answer, *ends], return_when=asyncio.FIRST_COMPLETED)
            ends = [end for end in ends if not end.done()]
            if suspects.ends and not ends and not answer.done():
                return {"action": "cancel"}
        return answer.result()
    finally:
        answer.cancel()


def _checked(answer: JsonObject) -> JsonObject:
    """Only the action and the content go on to the server."""
    action, content = answer.get("action"), answer.get("content")
    if action not in ("accept", "decline", "cancel") or not isinstance(content, dict | None):
        raise UnansweredError("the answer of the agent's client breaks the protocol")
    return {"action": action} | ({"content": content} if action == "accept" and content is not None else {})


def _with_defaults(answer: JsonObject, request: JsonObject) -> JsonObject:
    fields = as_object(as_object(request.get("requestedSchema")).get("properties"))
    if answer.get("action") != "accept" or not fields:
        return answer
    defaults = {name: field["default"] for name, field in fields.items() if as_object(field).get("default") is not None}
    return answer | {"content": defaults | as_object(answer.get("content"))}
