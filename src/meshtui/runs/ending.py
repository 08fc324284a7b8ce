"""The last step of every run, whichever process takes it."""

import time

from meshtui.events import RunChanged
from meshtui.runs.records import CallState, RunError, RunRecord, Status
from meshtui.runs.services import Services

_CALL_STATES: dict[str, CallState] = {"applied": "ok", "failed": "error", "unknown": "unknown", "rejected": "refused"}


def end_run(services: Services, record: RunRecord) -> None:
    """Store the run as ended, with no snapshot and no write left waiting on it."""
    record.ended_at = time.time()
    proposed = any(call.proposal_id for call in record.calls)
    with services.store.transaction(durable=proposed):
        states = {}
        if proposed:
            services.proposals.close_out(
                record.id, "Its run was cancelled." if record.status == "cancelled" else "Its run ended."
            )
            services.history.drop_suspension(record.id)
            states = {proposal.id: proposal.state for proposal in services.proposals.of_run(record.id)}
        for call in record.calls:
            if call.proposal_id:
                # The proposal knows better than a record that was last stored before a crash.
                call.state = _CALL_STATES.get(states.get(call.proposal_id, ""), "not sent")
            elif call.state in ("held", "running"):
                call.state = "unknown" if call.state == "running" and call.is_write else "not sent"
        services.history.save(record, services.owners.me)
    if record.secret and record.agent is None:
        services.history.erase_secret(record)
    services.events.emit(RunChanged(record.id))


def end_stored_run(
    services: Services, run_id: str, expected: tuple[Status, str], status: Status, error: RunError | None
) -> bool:
    """End a run that no process is executing, if its status and owner are still as expected."""
    with services.store.transaction(durable=True):
        if services.history.standing(run_id) != expected:
            return False
        record = services.history.load(run_id)
        record.status, record.error = status, error
        end_run(services, record)
    return True
