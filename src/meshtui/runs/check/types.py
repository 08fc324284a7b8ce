"""A type checker's opinion of a snippet, given its servers' stubs. Advice only: it can be wrong about working code."""

import asyncio
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from meshtui.runs.check.checker import Checker
from meshtui.runs.check.finding import Finding, in_order
from meshtui.runs.check.language import Mistake
from meshtui.servers.pool import Servers

TYPE_CHECK_SECONDS = 60

_DIAGNOSTIC = re.compile(r"^snippet\.py:(\d+):(\d+): \w+\[([\w-]+)\] (.*)$", re.MULTILINE)
_COVERED = ("invalid-syntax", "unresolved-reference", "unresolved-import")
"""These diagnostics are dropped, because meshtui's own check finds the same mistakes by the sandbox's rules."""
_ABOUT_KEYWORDS = ("missing-argument", "too-many-positional-arguments", "unknown-argument")


async def check_fully(checker: Checker, servers: Servers, stub_file: Callable[[str], str]) -> list[Finding]:
    """All that a run would find, from the live lists of the servers that the snippet names, and then type advice."""
    findings = await checker.check_language()
    await servers.settle(list(checker.servers), patience=None)
    live = [server for server in checker.servers if servers[server].is_settled]
    for server in checker.servers.keys() - live:
        connection, use = servers[server], checker.servers[server][0]
        message = f"Calls to {server} were not checked: {connection.error or f'it is {connection.state}.'}"
        findings.append(checker.finding(Mistake(use.place, "ServerError", message, is_advice=True)))
    findings += await checker.check_calls(live)
    if checker.scopes:
        stubs = {use.server: server for server in live for use in checker.servers[server]}
        texts = {name: stub_file(server) for name, server in stubs.items()}
        taken = {finding.line for finding in findings}
        tools = {use.tool for uses in checker.servers.values() for use in uses}
        for finding in await asyncio.to_thread(_ask_ty, checker.code, texts, checker.indent):
            # The stubs know neither the camelCase spellings nor the call with one dict.
            is_spelling = finding.message.startswith("Module `_servers.") or (
                finding.kind in _ABOUT_KEYWORDS and not tools.isdisjoint(finding.message.split("`")[1::2])
            )
            if finding.line not in taken and finding.kind not in _COVERED and not is_spelling:
                findings.append(finding)
    return in_order(findings)


def _ask_ty(code: str, stubs: dict[str, str], indent: int) -> list[Finding]:
    with tempfile.TemporaryDirectory(prefix="meshtui-") as folder:
        (Path(folder) / "_servers").mkdir()
        files = {
            "snippet.py": code,
            "ty.toml": '[environment]\npython-version = "3.14"\n',
            "__builtins__.pyi": "".join(f"from _servers import {name} as {name}\n" for name in stubs),
            "_servers/__init__.pyi": "",
            **{f"_servers/{name}.pyi": text for name, text in stubs.items()},
        }
        for name, text in files.items():
            (Path(folder) / name).write_text(text, encoding="utf-8")
        command = [sys.executable, "-m", "ty", "check", "--output-format=concise", "--color=never", "snippet.py"]
        try:
            done = subprocess.run(
                command, cwd=folder, capture_output=True, encoding="utf-8", timeout=TYPE_CHECK_SECONDS, check=False
            )
        except subprocess.TimeoutExpired:
            return [Finding(1, 1, "TypeCheck", f"Types were not checked within {TYPE_CHECK_SECONDS} s.", "warning")]
    if done.returncode and not done.stdout:
        return [Finding(1, 1, "TypeCheck", f"Types were not checked: {done.stderr.strip()}", "warning")]
    return [
        Finding(int(line), int(column) + indent, rule, message, "warning")
        for line, column, rule, message in _DIAGNOSTIC.findall(done.stdout)
    ]
