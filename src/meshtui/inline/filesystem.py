"""The bundled `filesystem` server: text files inside its `paths`."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from meshtui.errors import MeshError, ToolError
from meshtui.inline.edits import replace_text
from meshtui.inline.folders import Folders
from meshtui.inline.functions import LOCAL_READ, LOCAL_WRITE, FunctionServer
from meshtui.text import clip, count
from meshtui.workspace import files
from meshtui.workspace.config.launch import Launch

SEARCH_SECONDS = 20
SKIPPED_FOLDERS = (".git", ".hg", ".venv", "node_modules", "__pycache__")


class Entry(BaseModel):
    name: str
    path: str
    type: Literal["file", "directory"]
    size: int


class Match(BaseModel):
    path: str
    line: int | None = None
    text: str | None = None


class Found(BaseModel):
    matches: list[Match]
    truncated: bool


class Filesystem(FunctionServer):
    def __init__(self, launch: Launch) -> None:
        self._folders = Folders(launch)
        self._writing = threading.Lock()
        allowed = ", ".join(map(self._folders.show, self._folders.allowed)) or "none"
        super().__init__(
            "filesystem",
            {
                self.read_file: LOCAL_READ,
                self.list_directory: LOCAL_READ,
                self.search_files: LOCAL_READ,
                self.write_file: LOCAL_WRITE,
                self.edit_file: LOCAL_WRITE,
            },
            f"Text files. The allowed folders are: {allowed}",
        )

    def read_file(self, path: str) -> str:
        """Read a text file."""
        return files.decode(_content(self._folders.readable(path)), path)

    def list_directory(self, path: str | None = None) -> list[Entry]:
        """List the files and folders in a folder; by default, in the first allowed one."""
        entries = []
        for child in sorted(self._folder(path).iterdir()):
            # A link that leads outside, or nowhere, is left out.
            with suppress(ToolError, OSError):
                target = self._folders.readable(str(child))
                kind: Literal["file", "directory"] = "directory" if target.is_dir() else "file"
                size = target.stat().st_size if kind == "file" else 0
                entries.append(Entry(name=_text(child.name), path=self._show(child), type=kind, size=size))
        return entries

    def search_files(
        self, text: str = "", glob: str = "*", path: str | None = None, limit: Annotated[int, Field(ge=1)] = 200
    ) -> Found:
        """Find lines that hold `text`, in any case; with no text, find files by name.

        `glob` matches a file's name, or its path below the folder. With no `path`, every allowed folder is searched.
        """
        deadline, wanted = time.monotonic() + SEARCH_SECONDS, text.casefold()
        tops = [self._folder(path), *(() if path else self._folders.allowed[1:])]
        matches: list[Match] = []
        seen: set[Path] = set()
        for top in tops:
            for file in _walk(top):
                if file not in seen and _fits(file.relative_to(top), glob):
                    seen.add(file)
                    matches += self._matches(file, wanted)
                if len(matches) > limit or time.monotonic() > deadline:
                    return Found(matches=matches[:limit], truncated=True)
        return Found(matches=matches, truncated=False)

    def write_file(self, path: str, content: str) -> str:
        """Create or replace a text file, and any folders above it."""
        target = self._folders.writable(path)
        if target.exists() and not target.is_file():
            raise ToolError(f"{path} is not a file.")
        with self._writing:
            _save(target, content)
        return f"Wrote {count(len(content), 'character')} to {self._show(target)}."

    def edit_file(self, path: str, old_text: str, new_text: str, replace_all: bool = False) -> str:
        """Replace `old_text` in a file. It must occur exactly once, unless `replace_all` is set."""
        target = self._folders.writable(path)
        with self._writing:
            try:
                before = _content(target).decode()
            except UnicodeDecodeError as error:
                raise ToolError(f"{path} is not UTF-8 text, so it cannot be edited.") from error
            _save(target, replace_text(before, old_text, new_text, replace_all))
        return f"Edited {self._show(target)}."

    def stored_bytes(self, path: str) -> bytes | None:
        """A file as it is on disk, for previews, or None if there is none. `read_file` would change its newlines."""
        target = self._folders.readable(path)
        return _content(target) if target.exists() else None

    def _folder(self, path: str | None) -> Path:
        folder = self._folders.readable(path or str(self._folders.first()))
        if not folder.is_dir():
            raise ToolError(f"{self._show(folder)} {'is not a folder' if folder.exists() else 'does not exist'}.")
        return folder

    def _matches(self, file: Path, wanted: str) -> list[Match]:
        try:
            target = self._folders.readable(str(file))
            if not wanted:
                return [Match(path=self._show(file))]
            lines = files.decode(_content(target), file).split("\n")
        except (MeshError, OSError):
            return []
        return [
            Match(path=self._show(file), line=number, text=clip(line, 500))
            for number, line in enumerate(lines, 1)
            if wanted in line.casefold()
        ]

    def _show(self, path: Path) -> str:
        return _text(self._folders.show(path))


create = Filesystem


def _text(name: str) -> str:
    """A file's name need not be Unicode, but JSON must."""
    return name.encode(errors="replace").decode()


def _walk(top: Path) -> Iterator[Path]:
    for folder, children, names in os.walk(top):
        children[:] = sorted(child for child in children if child not in SKIPPED_FOLDERS)
        yield from (Path(folder, name) for name in sorted(names))


def _fits(path: Path, glob: str) -> bool:
    spellings = (glob, glob.replace("**/", ""))
    return fnmatch(path.name, glob) or any(fnmatch(path.as_posix(), spelling) for spelling in spellings)


def _content(path: Path) -> bytes:
    # Opening a pipe or a device could wait for ever.
    if not path.is_file():
        raise ToolError(f"{path} {'is not a file' if path.exists() else 'does not exist'}.")
    return files.read_bytes(path)


def _save(path: Path, text: str) -> None:
    if len(text.encode()) > files.MAX_FILE_BYTES:
        raise ToolError(f"{path} would be larger than the limit of {files.MAX_FILE_BYTES // 2**20} MiB.")
    # The file is replaced and not opened, which would pass over its permissions.
    if path.exists() and not os.access(path, os.W_OK):
        raise ToolError(f"{path} is read-only.")
    files.write_text(path, text)
