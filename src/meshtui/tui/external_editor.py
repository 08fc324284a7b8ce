"""Handing text or a file to the user's own editor."""

import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from textual.app import App, SuspendNotSupported

from meshtui.errors import MeshError
from meshtui.programs import exact_command, split_command
from meshtui.workspace.files import read_text, write_text


def edit_outside(app: App[Any], text: str, suffix: str) -> str:
    """Open the text in `$VISUAL` or `$EDITOR`, and return it as the person left it."""
    with tempfile.TemporaryDirectory(prefix="meshtui-") as folder:
        path = Path(folder, f"edit{suffix}")
        write_text(path, text)
        edit_file(app, path)
        return read_text(path)


def edit_file(app: App[Any], path: Path) -> None:
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR")
    if not editor:
        raise MeshError("No editor is set. Set $VISUAL or $EDITOR before you start meshtui.")
    failure: Exception | None = None
    try:
        with app.suspend():
            # Errors are caught inside the block, because Textual resumes only if the block ends normally.
            try:
                command, environment = exact_command([*split_command(editor), str(path)], os.environ)
                subprocess.run(command, env=environment, check=False)
            except (OSError, ValueError) as error:
                failure = error
    except SuspendNotSupported as error:
        failure = error
    if failure:
        raise MeshError(f"{editor} could not be started: {failure}") from failure
