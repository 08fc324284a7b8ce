"""A conversation's calls and tokens in words, the same in every host."""

import json

from meshtui.assistant.transcript import Entry, Transcript
from meshtui.runs.records import RunError
from meshtui.values import compact

SIGNS = {"running": "…", "pending": "◌", "completed": "✓", "failed": "✗", "cancelled": "✗"}


def subject_of(call: Entry) -> str:
    """What a call is about, apart from its code."""
    values = [
        value for key, value in call.arguments.items() if value and key not in ("code", "markdown", "userRequest")
    ]
    return "  ".join(value if isinstance(value, str) else compact(value) for value in values)


def outcome_of(call: Entry) -> str:
    """The answer that the model got, with a run's report taken out of its JSON."""
    if call.tool not in ("execute-code", "get-run") or not call.text.startswith('{"status"'):
        return call.text
    report = json.loads(call.text)
    waiting = [item for item in report.get("proposals", ()) if item["state"] == "pending"]
    lines = [
        report.get("output", "").rstrip(),
        f"→ {compact(report['result'])}" if "result" in report else "",
        str(RunError(**report["error"])) if "error" in report else "",
        *(f"{item['server']}.{item['tool']} was held for review as {item['id']}" for item in waiting),
        *report.get("warnings", ()),
    ]
    return "\n".join(filter(None, lines))


def tokens_of(transcript: Transcript) -> str:
    used, limit = transcript.tokens, transcript.context_tokens
    return f"{used:,} of {limit:,} tokens ({used / limit:.0%})" if limit else f"{used:,} tokens"
