"""The editor's open texts. They outlive the process, and each belongs to one process at a time."""

import json
import secrets
import time
from contextlib import suppress
from itertools import count
from pathlib import Path

from msgspec import Struct, field

from meshtui.errors import ConflictError, MeshError, UsageError
from meshtui.runs.records import MAX_CODE_CHARACTERS
from meshtui.trust.owners import Owners
from meshtui.workspace.files import read_bytes, read_text, write_text
from meshtui.workspace.paths import Workspace


class Buffer(Struct, eq=False):
    name: str
    text: str = ""
    file: str | None = None
    saved_text: str = ""
    """The text as it was opened or last saved."""
    cursor: tuple[int, int] = (0, 0)
    used_at: float = field(default_factory=time.time)
    id: str = field(default_factory=lambda: f"{time.time_ns()}-{secrets.token_hex(3)}")

    @property
    def path(self) -> Path | None:
        return Path(self.file) if self.file else None

    @property
    def is_changed(self) -> bool:
        return self.text != self.saved_text

    @property
    def is_blank(self) -> bool:
        return not self.file and not self.text


def require_fit(characters: int, what: str) -> None:
    if characters > MAX_CODE_CHARACTERS:
        raise UsageError(
            f"{what} has {characters:,} characters, and a snippet may have {MAX_CODE_CHARACTERS:,}."
            " Keep data in a file, and read it with a tool."
        )


class Buffers:
    """Never empty. It starts with those that no living process has open."""

    def __init__(self, workspace: Workspace, owners: Owners) -> None:
        self.all: list[Buffer] = []
        self.problems: list[str] = []
        """What went wrong while they were restored."""
        self._folder = workspace.state_folder / "buffers"
        self._owners = owners
        with workspace.lock("buffers"):
            for path in sorted(self._folder.glob("*.json")):
                self._adopt(path)
        self._keep_one()

    @property
    def last_used(self) -> Buffer:
        return max(self.all, key=lambda buffer: buffer.used_at)

    def new(self, text: str = "", name: str = "scratch") -> Buffer:
        require_fit(len(text), name)
        taken = {buffer.name for buffer in self.all}
        names = (name if number == 1 else f"{name} {number}" for number in count(1))
        self.all.append(Buffer(next(name for name in names if name not in taken), text, saved_text=text))
        return self.all[-1]

    def open(self, path: Path) -> Buffer:
        """The buffer of this file. A file that does not exist is made by the first save."""
        path = path.resolve()
        if found := next((buffer for buffer in self.all if buffer.path == path), None):
            return found
        text = _on_disk(path) or ""
        self.all.append(Buffer(path.name, text, str(path), text))
        return self.all[-1]

    def close(self, buffer: Buffer) -> None:
        self.all.remove(buffer)
        self._record(buffer).unlink(missing_ok=True)
        self._keep_one()

    def store(self, buffer: Buffer) -> None:
        """Make it survive a kill. Its own file is not touched."""
        if buffer.is_blank:
            self._record(buffer).unlink(missing_ok=True)
        else:
            write_text(self._record(buffer), _encode(buffer, self._owners.me), private=True)

    def save(self, buffer: Buffer, path: Path, *, overwrite: bool = False) -> None:
        """Write it to `path`, which becomes its file.

        Raises:
            ConflictError: That would replace text that this buffer has never held.
        """
        path = path.resolve()
        if not overwrite and _on_disk(path) not in (None, buffer.text, path == buffer.path and buffer.saved_text):
            raise ConflictError(f"{path} {'has changed since it was opened' if path == buffer.path else 'exists'}.")
        newline = "\r\n" if path.is_file() and b"\r\n" in read_bytes(path) else "\n"
        write_text(path, buffer.text.replace("\n", newline))
        buffer.name, buffer.file, buffer.saved_text = path.name, str(path), buffer.text
        self.store(buffer)

    def follow_file(self, buffer: Buffer) -> bool:
        """Take up an outside change, unless the buffer has changes of its own. True if its text is now different."""
        if buffer.path and not buffer.is_changed:
            with suppress(MeshError):
                if (text := _on_disk(buffer.path)) not in (None, buffer.text):
                    buffer.text = buffer.saved_text = text or ""
                    return True
        return False

    def detach(self, buffer: Buffer) -> None:
        """Keep its text, but no longer as that of its file."""
        buffer.name, buffer.file, buffer.saved_text = f"{buffer.name} (mine)", None, ""
        self.store(buffer)

    def _adopt(self, path: Path) -> None:
        try:
            buffer, owner = _decode(path.read_bytes())
            if self._owners.is_alive(owner):
                return
        except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
            self.problems.append(f"{path}: this buffer cannot be restored ({error}). Mend the file, or delete it.")
            return
        if buffer.file and not buffer.is_changed and any(other.file == buffer.file for other in self.all):
            path.unlink()
            return
        self.all.append(buffer)
        self.follow_file(buffer)
        try:
            self.store(buffer)
        except MeshError as error:
            self.problems.append(str(error))

    def _keep_one(self) -> None:
        if not self.all:
            self.new()

    def _record(self, buffer: Buffer) -> Path:
        return self._folder / f"{buffer.id}.json"


def _encode(buffer: Buffer, owner: str) -> str:
    stored = {
        "owner": owner,
        "name": buffer.name,
        "text": buffer.text,
        "file": buffer.file,
        "saved_text": buffer.saved_text,
        "cursor": buffer.cursor,
        "used_at": buffer.used_at,
        "id": buffer.id,
    }
    return json.dumps(stored)


def _decode(data: bytes) -> tuple[Buffer, str]:
    stored = json.loads(data)
    row, column = stored["cursor"]
    buffer = Buffer(
        name=stored["name"],
        text=stored["text"],
        file=stored["file"],
        saved_text=stored["saved_text"],
        used_at=stored["used_at"],
        id=stored["id"],
        cursor=(row, column),
    )
    return buffer, stored["owner"]


def _on_disk(path: Path) -> str | None:
    try:
        exists = path.exists()
    except OSError as error:
        raise UsageError(f"{path}: cannot be read: {error.strerror}.") from error
    if not exists:
        return None
    text = read_text(path)
    require_fit(len(text), str(path))
    return text
