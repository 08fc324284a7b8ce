"""The config as it is on disk now, and the last one that was good."""

import os
import time
from pathlib import Path

from meshtui.errors import ConfigError
from meshtui.events import ConfigChanged, Events
from meshtui.workspace.config.codemesh import parse_codemesh
from meshtui.workspace.config.parsing import parse_config
from meshtui.workspace.config.settings import Config
from meshtui.workspace.files import decode, read_bytes
from meshtui.workspace.paths import Workspace

_TICK_SECONDS = 2
"""The coarsest clock that file systems date changes by. Two saves within one tick can look the same to `stat`."""


class ConfigSource:
    def __init__(self, workspace: Workspace, events: Events) -> None:
        self.workspace = workspace
        self.current = Config()
        """The last good config."""
        self.error: ConfigError | None = None
        """Why the file on disk is not `current`."""
        self._events = events
        self._seen: tuple[Path, bytes] | None = None
        self._stamp: tuple[int, ...] | None = None
        self.refresh()

    @property
    def path(self) -> Path:
        """The file in force: CodeMesh's only where there is no `config.toml`."""
        own, codemesh = self.workspace.config_file, self.workspace.codemesh_config
        return codemesh if not own.exists() and codemesh.exists() else own

    def refresh_if_touched(self) -> Config:
        """`refresh`, unless `stat` shows that the file is as it was."""
        # Taken before the reading, so that a save in between leaves a stamp that no longer fits.
        stamp = _stamp_of(self.workspace.config_file)
        if stamp is None or stamp != self._stamp or self.error:
            self.refresh()
            self._stamp = stamp
        return self.current

    def refresh(self) -> Config:
        """Read the file again. Unchanged bytes are not parsed."""
        before = (self.current, str(self.error))
        try:
            self._read()
        except ConfigError as error:
            self.error = error
        except Exception as error:
            # Whatever went wrong, the gate must not take the last good config for the current one.
            self.error = ConfigError(f"{self.workspace.config_file}: cannot be read: {type(error).__name__}: {error}")
        if self.current is not before[0] or str(self.error) != before[1]:
            # A link may have been turned to another file, and may be turned back to the one with this stamp.
            self._stamp = None
            self._events.emit(ConfigChanged())
        return self.current

    def _read(self) -> None:
        path = self.path
        if self._seen is None and not path.exists():
            return
        try:
            data = read_bytes(path)
        except ConfigError:
            self._seen = (path, b"\0unreadable")
            raise
        if (path, data) != self._seen:
            self._seen = (path, data)
            parse = parse_codemesh if path.suffix == ".json" else parse_config
            self.current, self.error = parse(decode(data, path), path), None


def _stamp_of(path: Path) -> tuple[int, ...] | None:
    """None for a file that is missing, or so young that another save might leave the same stamp."""
    try:
        found = os.stat(path)
    except OSError:
        return None
    if time.time() - max(found.st_mtime, found.st_ctime) <= _TICK_SECONDS:
        return None
    return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns
