"""One `tools/call` from an agent's client, as both transports serve it."""

import asyncio
from collections.abc import Awaitable, Callable

from msgspec import Struct

from meshtui.errors import UsageError
from meshtui.gateway.answers import Answer
from meshtui.gateway.tools import ANSWER_SECONDS, AgentTools
from meshtui.gateway.waiting import AskingWaiter, read_state
from meshtui.mesh import Mesh
from meshtui.servers.protocol.questions import AgentClient, UnansweredError
from meshtui.text import one_line
from meshtui.values import Json, JsonObject, as_object

FIRST_PROGRESS_SECONDS = 1
PROGRESS_SECONDS = 5

SendProgress = Callable[[float, str], Awaitable[None]]


class ToolCall(Struct, frozen=True):
    agent: str
    """Only a label: whatever a client calls itself, it is an agent."""
    client: AgentClient
    name: str
    arguments: JsonObject
    state: Json = None
    answers: Json = None
    """With `state`, what a client of the newer generation adds when it repeats a request."""
    send_progress: SendProgress | None = None


async def serve_call(mesh: Mesh, call: ToolCall) -> Answer:
    if call.send_progress is None:
        return await _answer(mesh, call)
    ticking = asyncio.create_task(_tick(call.send_progress))
    try:
        return await _answer(mesh, call)
    finally:
        ticking.cancel()


def elicitation_modes(capabilities: Json) -> frozenset[str]:
    declared = as_object(capabilities).get("elicitation")
    if not isinstance(declared, dict):
        return frozenset()
    # Before there were modes, an empty object stood for forms.
    return frozenset(declared.keys() & {"form", "url"} or {"form"})


def refusal(message: str) -> UnansweredError:
    """For a client that answers a question with an error."""
    return UnansweredError(f"the agent's client refused it ({one_line(message, 200)})")


def result_of(answer: Answer) -> JsonObject:
    if answer.questions:
        requests = {
            # The newer generation's links have no id.
            key: {"method": "elicitation/create", "params": {k: v for k, v in question.items() if k != "elicitationId"}}
            for key, question in answer.questions.items()
        }
        return {"resultType": "input_required", "inputRequests": requests, "requestState": answer.state}
    images = [{"type": "image", "data": image.data, "mimeType": image.mime_type} for image in answer.images]
    return {"content": [{"type": "text", "text": answer.text}, *images], "isError": answer.is_error}


def may_hold_secret(call: ToolCall, answer: Answer) -> bool:
    """Whether the frames of a call must stay out of Traffic. A question is there already, as its server sent it."""
    return bool(answer.questions or call.answers or (answer.report and answer.report.has_secret))


async def _answer(mesh: Mesh, call: ToolCall) -> Answer:
    view = mesh.as_agent(call.agent)
    if call.state is None and not call.answers:
        # A client that cannot be asked claims its runs too, or their questions would go to another that follows them.
        return await AgentTools(view, waiter=AskingWaiter(view, mesh, call.client)).call(call.name, call.arguments)
    try:
        run_id, rounds = read_state(call.state)
    except UsageError as error:
        return Answer(str(error), is_error=True)
    waiter = AskingWaiter(view, mesh, call.client, rounds)
    stops_run = call.name == "execute-code"
    return await AgentTools(view).answered(
        waiter.with_answers(run_id, as_object(call.answers), ANSWER_SECONDS, stops_run=stops_run)
    )


async def _tick(send: SendProgress) -> None:
    """Many clients start their own timeout anew at each report of progress."""
    waited, pause = 0.0, float(FIRST_PROGRESS_SECONDS)
    while True:
        await asyncio.sleep(pause)
        waited += pause
        await send(waited, f"Still waiting, after {waited:g} s.")
        pause = min(pause * 2, PROGRESS_SECONDS)
