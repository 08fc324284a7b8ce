"""Where a path leads on this machine, for the `under` matcher."""

import os
import re
import stat
import unicodedata
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from msgspec import Struct

from meshtui.inline.loading import BUNDLED
from meshtui.workspace.config.launch import Launch

MAX_PATH_CHARACTERS = 4096

_CLIMBS = re.compile(r"(?:^|[/\\])(?:\.\.[. ]*(?:[/\\]|$)|~)")
# A URL, a variable or a quoted name, which some servers read as such and others as a file's name.
_AMBIGUOUS = re.compile(r"""^(?:[A-Za-z][\w+.-]+:[/\\]|file:|[$%"'\s])|\s$|[\x00-\x1f]""")


class Place(Struct, frozen=True):
    """Each path in it is absolute and ends with a separator, so that a prefix is made of whole segments."""

    real: str
    """With every link resolved."""
    entry: str
    """The same, but for a link in the last segment. A tool that moves or deletes acts on that link itself."""
    spellings: tuple[str, ...]
    """These two and the path as it was written, without the differences that some file systems ignore."""


class Folder(Struct, frozen=True):
    real: str
    spellings: tuple[str, ...]
    is_assumed: bool
    """It is relative and its server has no `path_base`, so it was counted from the workspace."""

    def holds(self, place: Place) -> bool | str:
        """Text says why that cannot be judged."""
        if place.real.startswith(self.real) and place.entry.startswith(self.real):
            return True
        for spelling in place.spellings:
            if spelling.startswith(self.spellings):
                return "it is in that folder only by a link or by another spelling"
        return "the folder is relative, and its server has no path_base" if self.is_assumed else False


class Paths:
    """How one server reads paths."""

    def __init__(self, launch: Launch, path_base: str | None) -> None:
        self._launch = launch
        self._path_base = path_base

    @cached_property
    def base(self) -> str | None:
        """The folder that relative paths count from, if that is known."""
        launch = self._launch
        if self._path_base is not None:
            return str(launch.path(self._path_base))
        if launch.settings.inline in BUNDLED:
            return str(launch.cwd)
        words = (word.rpartition("=")[2] if word.startswith("-") else word for word in launch.command[1:])
        named = (launch.cwd / os.path.expanduser(word) for word in words if word)
        folders = {os.path.realpath(path) for path in named if os.path.isdir(path)}
        # A server that is given roots works in those, whatever its arguments say.
        roots = {str(launch.path(root)) for root in launch.settings.roots}
        return str(launch.cwd) if folders == {str(launch.cwd)} and roots <= folders else None

    def is_wide(self, folder: Path) -> bool:
        """Whether it holds the whole workspace, the whole base or the user's whole home."""
        wholes = (self._launch.root, self.base or self._launch.cwd, os.path.expanduser("~"))
        return any(Path(whole).is_relative_to(folder) for whole in wholes)

    def folder(self, text: str, real: str | None = None) -> Folder:
        """`real` is where it led at an earlier time, which then stands whatever links have been made since."""
        text = os.path.expanduser(text)
        written = os.path.join(self.base or self._launch.root, text)
        real = real or _closed(os.path.realpath(written))
        is_assumed = self.base is None and not os.path.isabs(text)
        return Folder(real, _folded(real, _closed(os.path.normpath(written))), is_assumed)

    def place(self, text: str) -> Place:
        """Raises ValueError, which says why the path cannot be judged."""
        if not 0 < len(text) <= MAX_PATH_CHARACTERS or _AMBIGUOUS.search(text):
            raise ValueError("it is not a plain path")
        if _CLIMBS.search(unquote(text)):
            raise ValueError("it has .. or ~")
        if self.base is None and not os.path.isabs(text):
            raise ValueError("it is relative, and its server has no path_base")
        written = os.path.normpath(os.path.join(self.base or "", text))
        try:
            real = entry = _resolved(written)
            if real != written and os.path.islink(written):
                entry = os.path.join(_resolved(os.path.dirname(written)), os.path.basename(written))
        except (OSError, UnicodeError) as error:
            raise ValueError("its links cannot be followed") from error
        real, entry = _closed(real), _closed(entry)
        return Place(real, entry, _folded(real, entry, _closed(written)))


def _resolved(path: str) -> str:
    if os.name == "posix" and path.isascii() and _has_no_link(path):
        return path
    try:
        # This fails on a loop of links or a closed folder, both of which `realpath` passes over in silence.
        os.stat(path)
    except (FileNotFoundError, NotADirectoryError):
        if not path.isascii():
            _refuse_lookalike(path)
    return os.path.realpath(path)


def _has_no_link(path: str) -> bool:
    """Most paths have none, and this finds that out in a fraction of the time that `realpath` takes."""
    start = ""
    for name in path[1:].split("/"):
        try:
            if not name or stat.S_ISLNK(os.lstat(start := f"{start}/{name}").st_mode):
                return False
        except (FileNotFoundError, NotADirectoryError):
            break
    return True


def _refuse_lookalike(path: str) -> None:
    """Where a name does not exist, the reference server takes one that differs only in how accents are encoded."""
    folder, name = os.path.split(path)
    while not os.path.lexists(folder) and os.path.dirname(folder) != folder:
        folder, name = os.path.split(folder)
    others = {unicodedata.normalize("NFC", name), unicodedata.normalize("NFD", name)} - {name}
    if any(os.path.lexists(os.path.join(folder, other)) for other in others):
        raise ValueError("its name exists in another encoding")


def _closed(path: str) -> str:
    return path if path.endswith(os.sep) else path + os.sep


def _folded(*paths: str) -> tuple[str, ...]:
    return tuple({unicodedata.normalize("NFC", path).casefold() for path in set(paths)})
