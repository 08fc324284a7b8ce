"""The list of commands in `--help`, grouped by the job that they serve."""

import inspect
from typing import Any

from typer.core import TyperGroup

JOBS = {
    "Start": ("demo", "init", "import", "add", "remove", "login", "logout", "export-config"),
    "Explore servers": (
        *("servers", "tools", "api", "call", "resources", "read", "prompts", "prompt"),
        *("run", "open", "check", "forget", "ask"),
    ),
    "Give agents your servers": ("connect", "serve", "export", "search-report"),
    "Review agents' writes": (
        *("proposals", "plan", "approve", "skip", "reject", "undo"),
        *("grant", "grants", "revoke", "explain", "audit"),
    ),
    "Debug and test a server": ("doctor", "traffic", "tap", "test", "contract", "mock"),
}


class Commands(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for job, names in JOBS.items():
            with formatter.section(job):
                formatter.write_dl([(name.ljust(width), _first_sentence(self.commands[name].help)) for name in names])


def _first_sentence(text: str | None) -> str:
    return inspect.cleandoc(text or "").split("\n\n")[0].replace("\n", " ").split(". ")[0].rstrip(".")
