"""From a run's record to the report that its caller gets."""

from dataclasses import replace

from meshtui.runs.records import CallRecord, CallState, RunRecord, RunReport
from meshtui.trust.proposal import Proposal, State
from meshtui.values import JsonObject, digest
from meshtui.workspace.masking import Masker

_PROPOSAL_STATES: dict[CallState, State] = {
    "held": "pending",
    "running": "running",
    "ok": "applied",
    "error": "failed",
    "refused": "rejected",
    "unknown": "unknown",
    "not sent": "withdrawn",
}


def report_of(record: RunRecord, proposals: list[Proposal] | None, trouble: str | None = None) -> RunReport:
    """`trouble` is why storage is failing, if it is. `proposals` is None where they could not be read."""
    writes = [
        {
            "server": call.server,
            "tool": call.tool,
            **({"target": call.target} if call.target else {}),
            "line": call.line,
            "state": "applied" if call.state == "ok" else "unknown",
        }
        for call in (record.writes if record.status != "completed" or trouble else ())
    ]
    if proposals is None:
        summaries = [_summarise_call(call) for call in record.calls if call.proposal_id]
    else:
        summaries = [_summarise(proposal, has_ended=record.ended_at is not None) for proposal in proposals]
    targets = {call.proposal_id: call.target for call in record.calls if call.target}
    summaries = [item | {"target": targets[item["id"]]} if item["id"] in targets else item for item in summaries]
    delay = [f"meshtui cannot store its record of this run at present, and keeps trying. {trouble}"] if trouble else []
    return RunReport(
        status=record.status,
        run_id=record.id,
        result=record.result,
        output=record.output,
        error=record.error,
        calls=record.call_count,
        proposals=summaries,
        writes=writes,
        warnings=[*record.warnings, *delay],
        media=record.media,
        has_secret=record.secret or any(call.access == "secret" for call in record.calls),
    )


def masked(report: RunReport, mask: Masker) -> RunReport:
    return replace(
        report,
        result=mask.value(report.result),
        output=mask(report.output),
        error=report.error and report.error.with_message(mask(report.error.message)),
        proposals=mask.value(report.proposals),
        warnings=mask.value(report.warnings),
    )


def _summarise_call(call: CallRecord) -> JsonObject:
    return {"id": call.proposal_id, "server": call.server, "tool": call.tool, "state": _PROPOSAL_STATES[call.state]}


def _summarise(proposal: Proposal, *, has_ended: bool) -> JsonObject:
    request = proposal.request
    # The end of a run withdraws its proposals, though that may not have been stored yet.
    state = "withdrawn" if has_ended and proposal.state in ("pending", "approved") else proposal.state
    summary: JsonObject = {"id": proposal.id, "server": request.server, "tool": request.tool, "state": state}
    if proposal.outcome:
        summary["outcome"] = proposal.outcome
    if proposal.edited is not None:
        changed = [
            key
            for key in request.arguments | proposal.edited
            if key not in request.arguments.keys() & proposal.edited.keys()
            or digest(request.arguments[key]) != digest(proposal.edited[key])
        ]
        summary["editedByUser"] = {
            "proposed": {key: request.arguments[key] for key in changed if key in request.arguments},
            "approved": {key: proposal.edited[key] for key in changed if key in proposal.edited},
        }
    return summary
