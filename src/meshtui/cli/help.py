"""`--help`: the commands, grouped by the job that they serve, and the usage of each."""

import inspect
from typing import Any

from typer.core import TyperArgument, TyperCommand, TyperGroup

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


class Command(TyperCommand):
    """Writes arguments as manuals do. Typer would add braces and Python's types, as in `{ID}... <list[str]>`."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return ["[OPTIONS]", *(_usage(item) for item in self.params if isinstance(item, TyperArgument))]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        arguments = [(_name(item), item.help) for item in self.params if isinstance(item, TyperArgument) and item.help]
        options = [item.get_help_record(ctx) for item in self.get_params(ctx) if not isinstance(item, TyperArgument)]
        for title, records in (("Arguments", arguments), ("Options", list(filter(None, options)))):
            if records:
                with formatter.section(title):
                    formatter.write_dl(records)


def _name(argument: TyperArgument) -> str:
    return (argument.metavar or argument.name or "").upper() + "..." * (argument.nargs == -1)


def _usage(argument: TyperArgument) -> str:
    return _name(argument) if argument.required else f"[{_name(argument)}]"


def _first_sentence(text: str | None) -> str:
    return inspect.cleandoc(text or "").split("\n\n")[0].replace("\n", " ").split(". ")[0].rstrip(".")
