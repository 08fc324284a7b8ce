"""Workspaces that last for one command."""

import os
import shlex
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from meshtui.errors import UsageError
from meshtui.events import Events
from meshtui.programs import quote_as_windows, quote_word
from meshtui.values import JsonObject
from meshtui.workspace.config.acceptance import Acceptance
from meshtui.workspace.config.editing import ConfigEditor
from meshtui.workspace.config.launch import command_words
from meshtui.workspace.config.source import ConfigSource
from meshtui.workspace.config.variables import fill_known, literal
from meshtui.workspace.paths import ONE_SERVER, Workspace


@contextmanager
def scratch_workspace(name: str) -> Iterator[Workspace]:
    with tempfile.TemporaryDirectory(prefix="meshtui-", ignore_cleanup_errors=True) as folder:
        workspace = Workspace(Path(folder).resolve() / name)
        workspace.folder.mkdir(parents=True)
        yield workspace


@contextmanager
def one_server_workspace(
    folder: Path, *, stdio: str | None, url: str | None, watch: Sequence[str] = ()
) -> Iterator[Workspace]:
    """One server with the id `server`. A command runs as it would from the shell: in `folder`, with every variable."""
    if stdio is not None and url is not None:
        raise UsageError("Give --stdio or --url, not both.")
    settings: JsonObject = {"url": url}
    if stdio is not None:
        settings = {"command": stdio, "cwd": literal(str(folder.resolve())), "pass_env": ["*"]}
    if watch:
        settings["watch"] = [(folder.resolve() / os.path.expanduser(glob)).as_posix() for glob in watch]
    with scratch_workspace(ONE_SERVER) as workspace:
        editor_for(workspace).add_server("server", settings)
        yield workspace


def command_to_keep(workspace: Workspace, mask: Callable[[str], str]) -> str:
    """The `meshtui add` for the server of a `one_server_workspace`, with a mask in place of each secret."""
    from meshtui.workspace.importing.credentials import find_secrets, with_replacements
    from meshtui.workspace.masking import MASK

    config = ConfigSource(workspace, Events()).current.servers["server"]
    given: JsonObject = {"url": config.url} if config.url else {"command": command_words(config, workspace.root)}
    given = with_replacements(given, dict.fromkeys(find_secrets("server", given), MASK))
    here = Path.cwd().resolve()
    folder = here if config.url else Path(fill_known(config.cwd, {}, unescape=True))
    words = ["meshtui", *(() if folder == here else ("-C", str(folder))), "add", "server"]
    for glob in map(Path, config.watch):
        words += ["--watch", (glob.relative_to(folder) if glob.is_relative_to(folder) else glob).as_posix()]
    words += ["--url", given["url"]] if config.url else ["--", *given["command"]]
    # Masked first, since quoting may change how a secret is spelled.
    return " ".join(_for_shell(mask(word)) for word in words)


def _for_shell(word: str) -> str:
    if sys.platform != "win32":
        return shlex.quote(word)
    return quote_as_windows(word) if set(word) & set("&|<>^;()") else quote_word(word)


@contextmanager
def replaying(workspace: Workspace, recordings: Path) -> Iterator[Workspace]:
    """The same workspace, answered from recordings, with state that is thrown away."""
    with tempfile.TemporaryDirectory(prefix="meshtui-", ignore_cleanup_errors=True) as folder:
        yield replace(workspace, replay_folder=recordings, scratch_state=Path(folder).resolve() / "state")


def editor_for(workspace: Workspace, events: Events | None = None) -> ConfigEditor:
    """For editing the config with no Mesh open."""
    events = events or Events()
    return ConfigEditor(ConfigSource(workspace, events), events)


def accept_all(workspace: Workspace) -> None:
    Acceptance(workspace).accept(ConfigSource(workspace, Events()).current.servers)
