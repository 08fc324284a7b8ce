"""Carrying out an approved call, in the process that owns its run."""

import time
from collections.abc import Awaitable, Callable

from meshtui.catalog.results import error_detail
from meshtui.errors import ConflictError, MeshError, RefusedError, ServerError, UnknownNameError
from meshtui.runs.calls import Call
from meshtui.runs.services import Services
from meshtui.servers.errors import may_have_acted
from meshtui.text import clip
from meshtui.trust.identity import Identity
from meshtui.trust.policy import Verdict
from meshtui.trust.proposals import Proposal
from meshtui.values import JsonObject


def launch_has_changed(services: Services, proposal: Proposal) -> str | None:
    """Why the proposal's server is no longer the one that it was made for, if so."""
    services.source.refresh()
    server = proposal.request.server
    if server not in services.servers:
        return f"The server {server} has been removed."
    if services.servers[server].config.launch_digest != proposal.request.launch_digest:
        return f"The launch settings of {server} have changed since this was proposed."
    return None


def explain_refusal(proposal: Proposal) -> Exception:
    """What the snippet is told about a proposal that will not run."""
    name, detail = proposal.request.name, proposal.outcome or ""
    if proposal.state == "rejected":
        return RefusedError(f"The user rejected {name}{': ' + detail if detail else '.'}")
    if proposal.state == "expired":
        return TimeoutError(f"The proposal for {name} expired. It was not rejected, and it was not sent.")
    return ServerError(f"The proposal for {name} is {proposal.state}, so it was not sent. {detail}")


async def carry_out(
    services: Services, proposal: Proposal, send: Callable[[Call], Awaitable[JsonObject]]
) -> tuple[Call, JsonObject]:
    """Check the proposal once more, send it at most once, and record what came of it."""
    proposals, actor = services.proposals, Identity(proposal.agent).actor
    try:
        call = await _check_again(services, proposal)
    except ServerError as error:
        if proposals.move(proposal, "running", actor):
            proposals.move(proposal, "failed", actor, outcome=f"Not sent. {error}")
        raise
    # Recorded before sending: after a crash, "running" means the server may have acted.
    if call is None or not proposals.move(proposal, "running", actor):
        raise explain_refusal(proposals.get(proposal.id))
    private = proposal.request.secret or proposal.request.after_secret
    try:
        result = await send(call)
    except BaseException as error:
        certain = isinstance(error, MeshError) and not may_have_acted(error)
        outcome = None if private else str(error) or "The run was stopped before the server answered."
        proposals.move(proposal, "failed" if certain else "unknown", actor, outcome=outcome)
        raise
    if result.get("isError") is True:
        proposals.move(
            proposal, "failed", actor, outcome=None if private else clip(services.mask(error_detail(result)), 500)
        )
    else:
        proposals.move(proposal, "applied", actor)
    return call, result


async def _check_again(services: Services, proposal: Proposal) -> Call | None:
    """The call to send, or None once the proposal has been marked as stale or expired."""
    try:
        call = await _still_the_same_call(services, proposal)
    except ConflictError as error:
        services.proposals.move(proposal, "stale", outcome=str(error))
        return None
    if time.time() >= proposal.expires_at:
        services.proposals.move(proposal, "expired", outcome="It was not carried out in time.")
        return None
    return call


async def _still_the_same_call(services: Services, proposal: Proposal) -> Call:
    """Raises ConflictError with the reason why it is stale."""
    request, identity = proposal.request, Identity(proposal.agent)
    if why := launch_has_changed(services, proposal):
        raise ConflictError(why)
    services.servers[request.server].invalidate_tools()
    try:
        tool = await services.calls.live_tool(request.server, request.tool, wire_first=True)
    except UnknownNameError as error:
        raise ConflictError(f"{request.server} no longer has the tool {request.tool}.") from error
    # Nothing is awaited from here to the step to "running".
    verdict = services.gate.judge(identity, tool, proposal.arguments)
    if why := launch_has_changed(services, proposal):
        raise ConflictError(why)
    if tool.definition != request.definition:
        raise ConflictError(f"The definition of {request.name} has changed since this was proposed.")
    if verdict.action == "refuse":
        raise ConflictError(f"Policy now refuses it: {verdict.reason}.")
    if request.bound_to_before and (services.calls.preview(tool, request.arguments) or (None,))[0] != request.before:
        raise ConflictError("The file has changed since this was proposed.")
    return Call(identity, tool, proposal.arguments, Verdict("run", "secret" if request.secret else verdict.access))
