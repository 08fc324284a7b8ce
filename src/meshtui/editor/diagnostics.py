"""What is wrong with a snippet that is being typed."""

from collections.abc import AsyncIterator
from contextlib import suppress

from meshtui.editor.completion import MAX_ASSISTED_CHARACTERS
from meshtui.editor.inference import Inference
from meshtui.editor.language_server import LanguageServerError
from meshtui.runs.check.checker import Checker
from meshtui.runs.check.finding import Finding, in_order


async def diagnose(checker: Checker, code: str, inference: Inference | None) -> AsyncIterator[list[Finding]]:
    """First what would keep it from running, and then, if there is any, that with the type checker's advice."""
    if len(code) > MAX_ASSISTED_CHARACTERS:
        yield []
        return
    findings = await checker.check()
    yield findings
    if inference is None or any(finding.kind == "SyntaxError" for finding in findings):
        return
    # Completion reports a missing checker, and once is enough.
    with suppress(LanguageServerError):
        lines = {finding.line for finding in findings}
        if advice := [item for item in await inference.advise(code) if item.line not in lines]:
            yield in_order(
                findings + [Finding(it.line, it.column, "TypeError", it.message, "warning") for it in advice]
            )
