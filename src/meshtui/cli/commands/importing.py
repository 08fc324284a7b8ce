"""Servers from other clients' configs, and for them."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from meshtui.cli.options import KeepSecretsFlag
from meshtui.cli.output import say, show, show_json
from meshtui.errors import UsageError
from meshtui.text import count, one_line

if TYPE_CHECKING:
    from meshtui.workspace.config.settings import Config
    from meshtui.workspace.importing import Imported, Plan
    from meshtui.workspace.paths import Workspace

commands = typer.Typer()


@commands.command("import")
def import_servers(
    context: typer.Context,
    file: Annotated[
        Path | None,
        typer.Argument(metavar="FILE", help="A client's config, or - for standard input. Default: all that are found."),
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Ask nothing.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the preview, and change nothing.")] = False,
    keep_secrets: KeepSecretsFlag = False,
) -> None:
    """Add the servers of other MCP clients. Starts none of them."""
    from meshtui.workspace.importing import apply_import, plan_import
    from meshtui.workspace.paths import Workspace
    from meshtui.workspace.scratch import editor_for

    folder = context.obj.folder.resolve()
    workspace = Workspace.find(folder) or Workspace(folder)
    sources = _sources(file, workspace.root)
    plan = plan_import(sources, _config(workspace))
    _preview(plan)
    if not plan.entries and not any(source.has_gateway for source in sources):
        raise UsageError(
            f"{file}: holds no server that can be imported."
            if file
            else "Found no servers in other clients' configs. Name a file: meshtui import FILE."
        )
    if dry_run or not plan.new:
        say(f"Would add {count(len(plan.new), 'server')}." if plan.new else "Nothing new to import.")
        return
    move_secrets = not keep_secrets
    secrets_file = workspace.secrets_file.relative_to(workspace.root)
    if not yes and sys.stdin.isatty() and str(file) != "-":
        typer.confirm(f"Add {count(len(plan.new), 'server')}?", default=True, abort=True, err=True)
        if move_secrets and plan.has_secrets:
            move_secrets = typer.confirm(f"Move their secrets to {secrets_file}, out of git?", default=True, err=True)
    elif not yes and file is None:
        raise UsageError("Nothing was imported, as there is no terminal to ask on. Add --yes, or name a file.")
    added = apply_import(plan, editor_for(workspace), workspace, move_secrets=move_secrets)
    say(f"Added {count(len(added), 'server')} to {workspace.config_file}.")
    if plan.has_secrets:
        say(f"Their secrets are in {secrets_file}." if move_secrets else "It now holds secrets. Do not commit it.")
    _say_next_step(workspace)


@commands.command("export-config")
def export_servers(context: typer.Context) -> None:
    """Print the servers as the mcpServers JSON that other clients read."""
    from meshtui.workspace.importing.exporting import export_config

    with context.obj.workspace() as workspace:
        exported = export_config(_config(workspace), workspace.root)
    show_json(exported.document)
    for line in exported.dropped:
        say(line)


def _say_next_step(workspace: "Workspace") -> None:
    from meshtui.workspace.connecting import route_summaries

    summaries = route_summaries(workspace)
    if summaries is None:
        say("For an agent to use them through the gate, run `meshtui connect CLIENT --write`.")
    for client, summary in (summaries or {}).items():
        say(f"{summary} To switch those entries off, run `meshtui connect {client} --write`.")


def _config(workspace: "Workspace") -> "Config":
    from meshtui.events import Events
    from meshtui.workspace.config.source import ConfigSource

    source = ConfigSource(workspace, Events())
    if source.error:
        raise source.error
    return source.current


def _sources(file: Path | None, root: Path) -> "list[Imported]":
    from meshtui.workspace.files import MAX_FILE_BYTES, decode
    from meshtui.workspace.importing import read_file, read_found, read_pasted

    if file is None:
        return read_found(root)
    if str(file) == "-":
        return [read_pasted(decode(sys.stdin.buffer.read(MAX_FILE_BYTES + 1), "standard input"), root)]
    return [read_file(file, root)]


def _preview(plan: "Plan") -> None:
    for source, client in dict.fromkeys((entry.source, entry.client) for entry in plan.entries):
        show(f"{source} ({client})")
        for entry in (entry for entry in plan.entries if entry.source == source):
            if entry.is_duplicate:
                show(f"  = {entry.id}  already here as {entry.duplicate_of}")
            else:
                state = "" if entry.settings.get("enabled", True) else "  (disabled)"
                show(f"  + {entry.id}  {one_line(entry.summary, 400)}{state}")
                if entry.renamed_from:
                    show(f"      renamed: a different server is named {entry.renamed_from}")
                if denied := entry.denied:
                    show(f"      denied: {one_line(', '.join(denied), 400)}")
                if entry.secrets:
                    show(f"      secrets: {', '.join(dict.fromkeys(secret.place for secret in entry.secrets))}")
            for line in entry.dropped:
                show(f"      note: {one_line(line, 400)}")
    for line in plan.skipped:
        show(f"Skipped {line}")
    if any("command" in entry.settings for entry in plan.new):
        show("A server gets few of your variables. Name any other that it needs, such as DISPLAY, in its pass_env.")
