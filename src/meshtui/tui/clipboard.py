"""Taking text out of the app: to the clipboard, or to a file."""

import asyncio
import os
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Any

from textual.app import App

from meshtui.text import count
from meshtui.tui.widgets.dialogs import Confirm, Prompt
from meshtui.workspace.files import write_text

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
