"""Saved snippets: the files that `meshtui run NAME` runs."""

import os
from pathlib import Path

from meshtui.errors import UsageError
from meshtui.workspace.paths import Workspace


def saved_snippets(workspace: Workspace) -> list[Path]:
    return sorted(workspace.snippets_folder.glob("*.py"), key=lambda path: path.name.casefold())


def snippet_path(workspace: Workspace, typed: str) -> Path:
    """A bare name is a saved snippet. Anything with a slash is a path, from the workspace's root."""
    typed = typed.strip()
    if not typed.strip("./") or not typed.isprintable():
        raise UsageError("A snippet needs a name, such as triage, or a path, such as ./triage.py.")
    if "/" in typed or os.sep in typed:
        return workspace.root / os.path.expanduser(typed)
    return workspace.snippets_folder / f"{typed.removesuffix('.py')}.py"
