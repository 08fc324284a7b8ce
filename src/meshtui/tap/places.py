"""Where a tap records, and the name that a command or a URL suggests."""

import re
from pathlib import Path, PurePath
from urllib.parse import urlsplit

from meshtui.workspace.paths import Workspace, user_data_folder

_LAUNCHERS = re.compile(r"(python[\d.]*|py|node|npx|bunx?|deno|tsx|uvx?|pipx|pnpm|dlx|run|exec|(ba|z)?sh|env)", re.I)
_SAYS_NOTHING = ("index", "main", "__main__", "dist", "build", "src", "bin")


def spare_workspace() -> Workspace:
    """For a tap that a client starts outside any workspace, as a desktop app does. It may not exist yet."""
    return Workspace(user_data_folder() / "tap")


def workspace_for(folder: str) -> Workspace:
    try:
        found = Workspace.find(Path(folder))
    except OSError:
        # The working folder has been deleted, or cannot be read.
        found = None
    if found:
        return found
    spare = spare_workspace()
    spare.folder.mkdir(parents=True, exist_ok=True)
    return spare


def default_name(command: list[str], url: str | None) -> str:
    """The host of a URL, or else the first word that is no launcher or option, such as a script or a package."""
    if url:
        return urlsplit(url).netloc
    for before, word in zip(["", *command], command, strict=False):
        is_value = before.startswith("--") and "=" not in before and before != "--yes"
        parts = [PurePath(re.sub(r"(?<=.)@.*", "", part)).stem for part in PurePath(word).parts]
        name = next((part for part in reversed(parts) if part not in _SAYS_NOTHING), "")
        if re.fullmatch(r"\w[\w.-]{0,63}", name) and not (
            is_value or word.startswith("-") or _LAUNCHERS.fullmatch(name)
        ):
            return name
    return "server"
