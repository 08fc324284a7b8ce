"""Servers' questions for the clients of a gateway's agents. Each waits in the inbox of the run whose call raised it."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, NamedTuple

from msgspec import Struct

from meshtui.values import JsonObject

PATIENCE_SECONDS = 600
MAX_INBOXES = 1_000
NO_MODES: frozenset[str] = frozenset()

SendQuestion = Callable[[JsonObject], Awaitable[JsonObject]]


class Origin(NamedTuple):
    """The agent's run that a request is made for."""

    agent: str
    run_id: str
    waiting: Callable[[], AbstractContextManager[object]]
    """Stops the run's clock while it is entered."""
    notices: list[str]
    """Filled with what this run, and no other, should be told. Not masked."""


class Suspects(NamedTuple):
    """The calls that a question may be about. None stands for one that no agent's run made."""

    open: Sequence[Origin | None]
    given_up: Sequence[Origin | None] = ()
    ends: Sequence[asyncio.Future[Any]] = ()
    """Once these are all done, the question has lost its point."""
    is_confidential: bool = False
    """Whether its words must reach neither Traffic nor whoever calls the server next."""

    @property
    def are_of_one_run(self) -> bool:
        return len({origin and origin.run_id for origin in (*self.open, *self.given_up)}) == 1


class UnansweredError(Exception):
    """A question could not be put to an agent's client, or got no answer. The message can follow the word "because"."""


class AgentClient(Struct, frozen=True):
    """An agent's client, as one of its requests shows it."""

    connection: str | None
    """Tells it from other clients of the same name. None over stateless HTTP, where nothing does."""
    modes: frozenset[str]
    """The kinds of elicitation that it declares: `form` and `url`."""
    send: SendQuestion | None
    """None on the newer generation, where a question is the answer to one of the client's own requests."""
    is_always_reachable: bool = False
    """Whether `send` still works once the request has been answered."""


class Inbox:
    def __init__(self, client: AgentClient) -> None:
        self.connection = client.connection
        self.modes = client.modes
        self.is_fetched = client.send is None
        """Whether the client comes for its questions, and cannot be sent them."""
        self._lasting_sender = client.send if client.is_always_reachable else None
        self._senders: list[SendQuestion] = []
        self._waiting: dict[str, tuple[JsonObject, asyncio.Future[JsonObject]]] = {}
        self._changed = asyncio.Event()

    @property
    def questions(self) -> dict[str, JsonObject]:
        """Those that wait for the client's next request, by keys that cannot be guessed."""
        return {key: question for key, (question, answer) in self._waiting.items() if not answer.done()}

    async def ask(self, question: JsonObject) -> JsonObject:
        key, answer = secrets.token_hex(8), asyncio.get_running_loop().create_future()
        self._waiting[key] = question, answer
        self._wake()
        try:
            if self.is_fetched:
                result: JsonObject = await answer
                return result
            while not (send := self._senders[-1] if self._senders else self._lasting_sender):
                await self._changed.wait()
        finally:
            del self._waiting[key]
        # A link from a server of the newer generation has no id, which the older one demands.
        return await send({"elicitationId": key, **question} if "url" in question else question)

    def answer(self, key: str, result: JsonObject) -> None:
        """An answer to a question that has been withdrawn is dropped."""
        if key in self.questions:
            self._waiting[key][1].set_result(result)

    async def until_asked(self) -> None:
        while not self.questions:
            await self._changed.wait()

    @contextmanager
    def sending(self, send: SendQuestion) -> Iterator[None]:
        """While a request of the client's is open, questions go out with it."""
        self._senders.append(send)
        self._wake()
        try:
            yield
        finally:
            self._senders.remove(send)

    def _wake(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()


class AgentQuestions:
    """Outside a gateway it stays empty, and so nobody can be asked."""

    def __init__(self) -> None:
        self.modes = NO_MODES
        """All that any of the clients so far has declared."""
        self._inboxes: dict[tuple[str, str], Inbox] = {}

    def inbox(self, agent: str, run_id: str, client: AgentClient) -> Inbox | None:
        """None if the run is another client's. The first to come for a run that was adopted becomes its client."""
        if (inbox := self._inboxes.pop((agent, run_id), None)) is None:
            inbox = Inbox(client)
        self._inboxes[agent, run_id] = inbox
        if len(self._inboxes) > MAX_INBOXES:
            del self._inboxes[next(iter(self._inboxes))]
        return inbox if (inbox.connection, inbox.is_fetched) == (client.connection, client.send is None) else None

    def modes_for(self, origin: Origin | None) -> frozenset[str]:
        inbox = self._inbox_of(origin)
        return inbox.modes if inbox else NO_MODES

    def are_of_one_client(self, origins: Sequence[Origin | None]) -> bool:
        clients: set[object] = set()
        for origin in origins:
            inbox = self._inbox_of(origin)
            clients.add(origin and (origin.agent, (inbox and inbox.connection) or origin.run_id))
        return len(clients) == 1

    async def ask(self, origin: Origin, question: JsonObject) -> JsonObject:
        """Raises UnansweredError."""
        inbox, mode = self._inbox_of(origin), question.get("mode", "form")
        if inbox is None or mode not in inbox.modes:
            kind = "link" if mode == "url" else "form"
            raise UnansweredError(f"no person is present, and the agent's client cannot show a {kind}")
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                return await inbox.ask(question)
        except TimeoutError:
            raise UnansweredError(f"the agent's client gave no answer within {PATIENCE_SECONDS:g} s") from None

    def _inbox_of(self, origin: Origin | None) -> Inbox | None:
        return self._inboxes.get((origin.agent, origin.run_id)) if origin else None
