"""The folders that a bundled server may use."""

import os
from pathlib import Path

from meshtui.errors import ToolError
from meshtui.workspace.config.launch import Launch
from meshtui.workspace.paths import CODEMESH_FOLDER, FOLDER, Workspace, user_config_folder, user_data_folder


class Folders:
    """Every path that it gives is free of links and `..`. Its methods raise ToolError for one that is not allowed."""

    def __init__(self, launch: Launch, default: tuple[Path, ...] = ()) -> None:
        self.allowed = tuple(launch.path(text) for text in launch.settings.paths) or default
        self._base = launch.cwd
        self._server = launch.server
        workspace = Workspace(launch.root)
        # Sign-in tokens and other runs' records. Closing a database's file here would also drop this process's locks.
        self._private = [(workspace.folder / "state").resolve(), user_data_folder().resolve()]
        self._own = [workspace.folder, workspace.config_file, workspace.codemesh_folder, user_config_folder()]

    def first(self) -> Path:
        if not self.allowed:
            raise ToolError(f'No folder is allowed. Add one, as in paths = ["."], under [servers.{self._server}].')
        return self.allowed[0]

    def readable(self, text: str) -> Path:
        self.first()
        try:
            path = Path(os.path.realpath(self._base / os.path.expanduser(text)))
        except ValueError as error:
            raise ToolError(f"{text!r} is not a path: {error}.") from error
        if not any(path.is_relative_to(folder) for folder in self.allowed):
            folders = ", ".join(map(self.show, self.allowed))
            raise ToolError(f"{text} is outside the allowed folders, once links are followed. They are: {folders}")
        if _is_under(path, self._private):
            raise ToolError(f"{text} is part of meshtui's private state, which this server never opens.")
        return path

    def writable(self, text: str) -> Path:
        path = self.readable(text)
        folder = next(folder for folder in self.allowed if path.is_relative_to(folder))
        # Any folder of these names would become a workspace, with servers and a policy of its own.
        names = {part.casefold().rstrip(". ") for part in path.relative_to(folder).parts}
        if names & {FOLDER, CODEMESH_FOLDER} or _is_under(path, [own.resolve() for own in self._own]):
            raise ToolError(f"{text} is part of meshtui's own settings ({FOLDER}), which this server never writes.")
        return path

    def show(self, path: Path) -> str:
        """A spelling that this server accepts back."""
        return (path.relative_to(self._base) if path.is_relative_to(self._base) else path).as_posix()


def _is_under(path: Path, folders: list[Path]) -> bool:
    """Ignores case, as many file systems do."""
    return any(Path(str(path).casefold()).is_relative_to(str(folder).casefold()) for folder in folders)
