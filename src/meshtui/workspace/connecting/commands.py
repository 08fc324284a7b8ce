"""The command lines with which a client starts meshtui."""

import sys
from pathlib import Path

from meshtui.values import JsonObject, as_list, digest
from meshtui.workspace.importing.own_commands import OwnCommand

_TAP_PORTS = range(20_000, 30_000)
"""Below those that systems hand out by themselves."""


def meshtui_in(root: Path) -> list[str]:
    """Paths are absolute, because clients start servers from another folder and with another PATH."""
    program = Path(sys.executable).with_name("meshtui.exe" if sys.platform == "win32" else "meshtui")
    # -P keeps a `meshtui` folder in the client's working directory from being run instead.
    return [*([str(program)] if program.is_file() else [sys.executable, "-P", "-m", "meshtui"]), "-C", str(root)]


def tap_port(root: Path, server_id: str) -> int:
    return _TAP_PORTS[int(digest([str(root), server_id]), 16) % len(_TAP_PORTS)]


def words_of(entry: JsonObject) -> list[str]:
    command = entry.get("command")
    return [
        str(word) for word in ([command] if isinstance(command, str) else as_list(command)) + as_list(entry.get("args"))
    ]


def own_command(entry: JsonObject) -> OwnCommand | None:
    return OwnCommand.find(words_of(entry))
