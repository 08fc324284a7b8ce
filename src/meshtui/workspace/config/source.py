"""The config as it is on disk now, and the last one that was good."""

from pathlib import Path

from meshtui.errors import ConfigError
from meshtui.events import ConfigChanged, Events
from meshtui.workspace.config.codemesh import parse_codemesh
from meshtui.workspace.config.parsing import parse_config
from meshtui.workspace.config.settings import Config
from meshtui.workspace.files import decode, read_bytes
from meshtui.workspace.paths import Workspace


class ConfigSource:
    def __init__(self, workspace: Workspace, events: Events) -> None:
        self.workspace = workspace
        self.current = Config()
        """The last good config."""
        self.error: ConfigError | None = None
        """Why the file on disk is not `current`."""
        self._events = events
        self._seen: tuple[Path, bytes] | None = None
        self.refresh()

    @property
    def path(self) -> Path:
        """The file in force: CodeMesh's only where there is no `config.toml`."""
        own, codemesh = self.workspace.config_file, self.workspace.codemesh_config
        return codemesh if not own.exists() and codemesh.exists() else own

    def refresh(self) -> Config:
        """Read the file again. Cheap enough for every call, as unchanged bytes are not parsed."""
        before = (self.current, str(self.error))
        try:
            self._read()
        except ConfigError as error:
            self.error = error
        except Exception as error:
            # Whatever went wrong, the gate must not take the last good config for the current one.
            self.error = ConfigError(f"{self.workspace.config_file}: cannot be read: {type(error).__name__}: {error}")
        if self.current is not before[0] or str(self.error) != before[1]:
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
