"""Taking text out of the app: to the clipboard, a file, or the user's editor."""

import asyncio
import os
import shutil
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from textual.app import App, SuspendNotSupported

from meshtui.errors import MeshError
from meshtui.text import count
from meshtui.tui.widgets.dialogs import Confirm, Prompt
from meshtui.workspace.config import split_command
from meshtui.workspace.files import read_text, write_text

_CLIPBOARD_HELPERS = (
    ("WAYLAND_DISPLAY", ["wl-copy"]),
    ("DISPLAY", ["xclip", "-selection", "clipboard"]),
    ("DISPLAY", ["xsel", "--clipboard", "--input"]),
    ("PATH", ["pbcopy"]),
    ("TMUX", ["tmux", "load-buffer", "-w", "-"]),
)


async def copy_text(app: App[Any], text: str) -> None:
    """OSC 52 reaches the user's own machine over SSH; a native helper covers terminals that ignore it."""
    app.copy_to_clipboard(text)
    app.notify(f"Copied {count(len(text), 'character')}. If your terminal refuses that, save it to a file instead.")
    command = next((words for name, words in _CLIPBOARD_HELPERS if name in os.environ and shutil.which(words[0])), None)
    if command and not app.is_headless:
        quiet = subprocess.DEVNULL
        with suppress(OSError, subprocess.SubprocessError):
            await asyncio.to_thread(subprocess.run, command, input=text.encode(), stdout=quiet, stderr=quiet, timeout=2)


async def save_text(app: App[Any], text: str, suggested_name: str) -> None:
    """Ask for a path, and write the text there. Call it from a worker."""
    answer = await app.push_screen_wait(Prompt("Save as", str(Path.cwd() / suggested_name)))
    if not answer:
        return
    path = Path(os.path.expanduser(answer))
    if os.path.exists(path):
        agreed = await app.push_screen_wait(Confirm("Replace the file?", f"{path} exists.", "Replace"))
        if not agreed:
            return
    write_text(path, text)
    app.notify(f"Saved {path}.")


def edit_outside(app: App[Any], text: str, suffix: str) -> str:
    """The text after `$VISUAL` or `$EDITOR` has had it."""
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
            # Caught inside, because Textual gives the terminal back only if the block ends normally.
            try:
                subprocess.run([*split_command(editor), str(path)], check=False)
            except (OSError, ValueError) as error:
                failure = error
    except SuspendNotSupported as error:
        failure = error
    if failure:
        raise MeshError(f"{editor} could not be started: {failure}") from failure
