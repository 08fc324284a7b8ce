"""The command lines with which a client starts meshtui."""

import re
import sys
from dataclasses import dataclass
from pathlib import Path

from meshtui.values import JsonObject, as_list, digest

_PROGRAM = re.compile(r"(^|[\\/])meshtui(\.exe|[@=\[].*)?$")
"""As a path, or as a package that a launcher is given."""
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


@dataclass(frozen=True)
class Command:
    """A command line that runs `meshtui serve` or `meshtui tap`, in its parts."""

    program: list[str]
    """With any launcher in front of it, such as `uvx`."""
    folder: str | None
    options: list[str]
    """Those before the command, other than -C."""
    rest: list[str]
    """From `serve` or `tap` on."""

    @classmethod
    def of(cls, entry: JsonObject) -> "Command | None":
        words = words_of(entry)
        verbs = (at for at, word in enumerate(words) if word in ("serve", "tap") and words[at - 1] != "-C")
        end = next(verbs, 0)
        programs = [at for at in range(end) if _PROGRAM.search(words[at]) and words[at - 1] != "-C"]
        if not programs:
            return None
        options, folder = words[programs[-1] + 1 : end], None
        if "-C" in options[:-1]:
            at = options.index("-C")
            folder, options = options[at + 1], options[:at] + options[at + 2 :]
        return cls(words[: programs[-1] + 1], folder, options, words[end:])

    @property
    def has_launcher(self) -> bool:
        return self.program[1:] not in ([], ["-m", "meshtui"], ["-P", "-m", "meshtui"])

    @property
    def tapped(self) -> str | None:
        """The name of the server, if this is a tap."""
        options = self.rest[: self.rest.index("--")] if "--" in self.rest else self.rest
        return options[options.index("--name") + 1] if options[0] == "tap" and "--name" in options[:-1] else None
