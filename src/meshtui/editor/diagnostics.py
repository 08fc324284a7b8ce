"""What is wrong with a snippet that is being typed."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress

from meshtui.editor.completion import MAX_ASSISTED_CHARACTERS
from meshtui.editor.inference import Inference
from meshtui.editor.language_server import LanguageServerError
from meshtui.mesh import Mesh
from meshtui.runs.check.checker import Checker, Finding


async def diagnose(
    mesh: Mesh, code: str, names: list[str], inference: Inference | None
) -> AsyncIterator[list[Finding]]:
    """First what would keep it from running, and then, if there is any, that with the type checker's advice."""
    if len(code) > MAX_ASSISTED_CHARACTERS:
        yield []
        return
    checker = Checker(code, mesh.core.services, mesh.identity, names)
    findings = [*await asyncio.to_thread(checker.check_language), *checker.check_calls(checker.servers)]
    yield _ordered(findings)
    if inference is None or any(finding.kind == "SyntaxError" for finding in findings):
        return
    # Completion reports a missing checker, and once is enough.
    with suppress(LanguageServerError):
        lines = {finding.line for finding in findings}
        if advice := [item for item in await inference.advise(code) if item.line not in lines]:
            yield _ordered(
                findings + [Finding(it.line, it.column, "TypeError", it.message, "warning") for it in advice]
            )


def _ordered(findings: list[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: (finding.line, finding.column))
