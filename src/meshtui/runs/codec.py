"""The stored form of runs and snapshots. Each key is spelled out, so that renaming a field cannot change the format."""

import json
from sqlite3 import Row

from meshtui.runs.records import CallRecord, RunError, RunRecord, RunRequest, RunSummary, Suspension
from meshtui.sandbox.steps import SavedState
from meshtui.servers.media import media_in
from meshtui.text import clip
from meshtui.values import JsonObject, compact
from meshtui.workspace.masking import Masker

MAX_STORED_RESULT = 8 * 2**20


def encode_request(request: RunRequest, mask: Masker) -> str:
    """Inputs are not kept: a snapshot holds their values."""
    stored = {
        "code": mask(request.code),
        "reason": mask(request.reason),
        "inputs": {},
        "timeout": request.timeout,
        "memory_mb": request.memory_mb,
        "only_server": request.only_server,
        "only_tools": request.only_tools,
        "read_only": request.read_only,
    }
    return compact(stored)


def encode_progress(record: RunRecord, mask: Masker) -> bytes:
    value = mask.value(record.result)
    result = value if isinstance(value, str) and len(value) > MAX_STORED_RESULT else compact(value)
    if len(result) > MAX_STORED_RESULT:
        result = compact(clip(result, 100_000))
    error = record.error
    rest = {
        "output": mask(record.output),
        "error": error and {"type": mask(error.type), "message": mask(error.message), "line": error.line},
        "calls": [_encode_call(call) for call in record.calls],
        "warnings": mask.value(record.warnings),
        "media": [item.to_json() for item in record.media],
    }
    return f'{{"result":{result},{compact(rest)[1:]}'.encode(errors="replace")


def decode_record(row: Row) -> RunRecord:
    request, progress = json.loads(row["request"]), json.loads(row["progress"])
    error = progress["error"]
    return RunRecord(
        id=row["id"],
        agent=row["agent"],
        started_at=row["started_at"],
        status=row["status"],
        ended_at=row["ended_at"],
        call_count=row["call_count"],
        secret=bool(row["secret"]),
        is_stored=True,
        request=RunRequest(
            code=request["code"],
            timeout=request["timeout"],
            memory_mb=request["memory_mb"],
            reason=request["reason"],
            only_server=request["only_server"],
            only_tools=request["only_tools"],
            read_only=request["read_only"],
        ),
        output=progress["output"],
        result=progress["result"],
        warnings=progress["warnings"],
        media=media_in(progress.get("media")),
        error=RunError(error["type"], error["message"], error["line"]) if error else None,
        calls=[_decode_call(call) for call in progress["calls"]],
    )


def decode_summary(row: Row) -> RunSummary:
    return RunSummary(
        id=row["id"],
        status=row["status"],
        agent=row["agent"],
        title=row["title"],
        started_at=row["started_at"],
        ended_at=row["ended_at"],
        call_count=row["call_count"],
    )


def encode_context(suspension: Suspension) -> str:
    """All of a suspension but the sandbox's dump, which has a column of its own."""
    state = suspension.sandbox
    sandbox = {
        "dump": None,
        "feeds": state.feeds,
        "namespaces": state.namespaces,
        "variables": state.variables,
        "facts": state.facts,
        "modules": state.modules,
        "rewritten": state.rewritten,
        "marks": state.marks,
        "waiters": state.waiters,
        "woken": state.woken,
    }
    stored = {
        "sandbox": sandbox,
        "code": suspension.code,
        "seconds_used": suspension.seconds_used,
        "held": suspension.held,
        "fingerprints": suspension.fingerprints,
        "raw_calls": suspension.raw_calls,
    }
    return json.dumps(stored)


def decode_suspension(row: Row) -> Suspension:
    context = json.loads(row["context"])
    sandbox = context["sandbox"]
    state = SavedState(
        dump=row["dump"],
        feeds=sandbox["feeds"],
        namespaces=sandbox["namespaces"],
        variables=sandbox["variables"],
        facts=sandbox["facts"],
        modules=sandbox["modules"],
        rewritten=sandbox["rewritten"],
        marks=sandbox["marks"],
        waiters=sandbox["waiters"],
        woken=sandbox["woken"],
    )
    return Suspension(
        sandbox=state,
        code=context["code"],
        seconds_used=context["seconds_used"],
        held=context["held"],
        fingerprints=context["fingerprints"],
        raw_calls=context["raw_calls"],
    )


def _encode_call(call: CallRecord) -> JsonObject:
    return {
        "server": call.server,
        "tool": call.tool,
        "line": call.line,
        "started_at": call.started_at,
        "ended_at": call.ended_at,
        "state": call.state,
        "access": call.access,
        "arguments": call.arguments,
        "result": call.result,
        "progress": call.progress,
        "proposal_id": call.proposal_id,
        "target": call.target,
    }


def _decode_call(stored: JsonObject) -> CallRecord:
    return CallRecord(
        server=stored["server"],
        tool=stored["tool"],
        line=stored["line"],
        started_at=stored["started_at"],
        ended_at=stored["ended_at"],
        state=stored["state"],
        access=stored["access"],
        arguments=stored["arguments"],
        result=stored["result"],
        progress=stored["progress"],
        proposal_id=stored["proposal_id"],
        target=stored.get("target", ""),
    )
