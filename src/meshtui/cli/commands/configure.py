"""The commands that edit the config."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from meshtui.cli.invocation import Invocation
from meshtui.cli.options import KeepSecretsFlag
from meshtui.cli.output import say
from meshtui.errors import UsageError
from meshtui.values import JsonObject, compact

if TYPE_CHECKING:
    from meshtui.workspace.config.editing import ConfigEditor
    from meshtui.workspace.paths import Workspace

commands = typer.Typer()


@commands.command()
def init(context: typer.Context) -> None:
    """Make a workspace in this folder."""
    from meshtui.workspace.paths import Workspace

    workspace = Workspace(_folder_of(context.obj).resolve())
    created = _editor(workspace).create()
    say(f"Wrote {workspace.config_file}." if created else f"{workspace.config_file} exists already, and is unchanged.")


@commands.command()
def add(
    context: typer.Context,
    server_id: Annotated[str, typer.Argument(metavar="ID")],
    command: Annotated[list[str] | None, typer.Argument(metavar="-- COMMAND", help="Starts a stdio server.")] = None,
    url: Annotated[str | None, typer.Option("--url", metavar="URL", help="An http(s) or ws(s) address.")] = None,
    inline: Annotated[str | None, typer.Option(metavar="NAME", help="A bundled server, or module:attribute.")] = None,
    transport: Annotated[
        str | None, typer.Option("--type", metavar="TYPE", help="Pin the transport: http, sse or websocket.")
    ] = None,
    env: Annotated[list[str] | None, typer.Option(metavar="NAME=VALUE", help="A variable for the command.")] = None,
    header: Annotated[list[str] | None, typer.Option(metavar="'NAME: VALUE'", help="A header for the URL.")] = None,
    path: Annotated[list[str] | None, typer.Option(metavar="DIR", help="A folder for an inline server.")] = None,
    watch: Annotated[
        list[str] | None, typer.Option(metavar="GLOB", help="Reload it when such a file is saved.")
    ] = None,
    keep_secrets: KeepSecretsFlag = False,
) -> None:
    """Add a server, making a workspace here if there is none."""
    from meshtui.mesh.servers import local_sources, relative_pattern
    from meshtui.workspace.config.editing import check_server
    from meshtui.workspace.config.launch import command_words, resolve_launch
    from meshtui.workspace.importing.credentials import doubts, find_secrets
    from meshtui.workspace.importing.moving import store_secrets
    from meshtui.workspace.paths import Workspace

    if not (command or url or inline):
        raise UsageError(
            f"Say how to reach it: `meshtui add {server_id} -- COMMAND...` or `meshtui add {server_id} --url URL`."
        )
    given: JsonObject = {
        # One word with spaces in it is a whole command line in quotes.
        "command": command[0] if command and len(command) == 1 and " " in command[0] else command,
        "url": url,
        "inline": inline,
        "type": transport,
        "env": _pairs(env, "=", "--env NAME=VALUE"),
        "headers": _pairs(header, ":", "--header 'NAME: VALUE'"),
        "paths": path,
    }
    settings = {key: value for key, value in given.items() if value}
    config = check_server(server_id, settings)
    folder = _folder_of(context.obj)
    workspace = Workspace.find(folder) or Workspace(folder.resolve())
    if watch:
        # A glob is typed from here, and kept relative to the workspace.
        paths = (Path(os.path.normpath(folder.resolve() / os.path.expanduser(glob))) for glob in watch)
        settings["watch"] = [relative_pattern(path, workspace.root) for path in paths]
    editor = _editor(workspace)
    # In words, a secret can be replaced whatever quoting the command line gave it.
    in_words = settings | ({"command": command_words(config, workspace.root)} if command else {})
    secrets = [] if keep_secrets or server_id in editor.current.servers else find_secrets(server_id, in_words)
    if secrets:
        settings = store_secrets({server_id: in_words}, {server_id: secrets}, editor.current, workspace)[server_id]
    editor.add_server(server_id, settings)
    say(f"Added {server_id} to {workspace.config_file}.")
    if secrets:
        places = ", ".join(dict.fromkeys(secret.place for secret in secrets))
        say(f"Moved what looks secret in {places} to {workspace.secrets_file.relative_to(workspace.root)}, out of git.")
    for note in [] if keep_secrets else doubts(in_words):
        say(note)
    if not watch and (sources := local_sources(resolve_launch(server_id, config, workspace.root))):
        say(f"To reload it on save, set watch = {compact(sources)} there, or press w on it in `meshtui`.")


@commands.command()
def remove(context: typer.Context, server_id: Annotated[str, typer.Argument(metavar="ID")]) -> None:
    """Remove a server from the config. Its notes stay."""
    from meshtui.workspace.paths import Workspace

    _editor(Workspace.require(_folder_of(context.obj))).remove_server(server_id)
    say(f"Removed {server_id}.")


def _folder_of(invocation: Invocation) -> Path:
    if invocation.is_one_off:
        raise UsageError("--stdio and --url before a command use no config, so there is none to edit.")
    return invocation.folder


def _editor(workspace: "Workspace") -> "ConfigEditor":
    from meshtui.events import Events, Notice
    from meshtui.workspace.scratch import editor_for

    events = Events()
    events.subscribe(Notice, lambda notice: say(notice.text))
    return editor_for(workspace, events)


def _pairs(words: list[str] | None, separator: str, form: str) -> dict[str, str]:
    parts = [word.partition(separator) for word in words or ()]
    if not all(name.strip() and found for name, found, _ in parts):
        raise UsageError(f"Write it as {form}.")
    return {name.strip(): value.strip() if separator == ":" else value for name, _, value in parts}
