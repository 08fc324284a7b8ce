"""Opening a server's link in the person's browser."""

import os
import subprocess
import sys
import threading
from urllib.parse import urlsplit


def host_of(url: str) -> str | None:
    """Where a web link leads, with look-alike letters spelled out. None for any other kind of link."""
    try:
        parts = urlsplit(url)
        host = (parts.hostname or "").encode("idna").decode()
    except ValueError:
        return None
    return host if host and parts.scheme in ("http", "https") and url.isprintable() and url == url.strip() else None


def may_open(url: str) -> bool:
    """Only a web link is opened, and only with a display: without one, a text browser would take over the terminal."""
    has_display = any(map(os.environ.get, ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")))
    return (has_display or sys.platform in ("darwin", "win32")) and host_of(url) is not None


def open_link(url: str) -> bool:
    """Whether a browser was asked to open it."""
    if not may_open(url):
        return False
    # A separate process opens it, because browsers write to the terminal and some block until they are closed.
    quiet = subprocess.DEVNULL
    command = [sys.executable, "-I", "-m", "webbrowser", url]
    threading.Thread(
        target=lambda: subprocess.run(command, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True),
        daemon=True,
    ).start()
    return True
