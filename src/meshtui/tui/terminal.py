"""The escape sequences for a title and a desktop notice, and the way to the terminals around tmux."""

import os
import subprocess
from contextlib import suppress

from msgspec import Struct

from meshtui.text import one_line

_END = "\x1b\\"
"""Ends a sequence. The other ending is the bell's character, which a terminal that missed the start would ring."""
_SAVE_TITLE = "\x1b[22;2t"
# Emptied first, for the terminals that keep no stack of titles, and show their own in place of an empty one.
_RESTORE_TITLE = f"\x1b]2;{_END}\x1b[23;2t"
_WITH_OSC_777 = ("foot", "ghostty", "konsole", "rxvt", "wezterm")
_WITHOUT_SEQUENCES = ("linux", "dumb")
_TMUX_SECONDS = 2


class Terminal(Struct):
    """Gives the text to write to one terminal, and remembers what it has made of its title."""

    names: str
    """Its `TERM`, followed by whatever else it is known by."""
    title: str | None = None

    @classmethod
    def own(cls) -> "Terminal":
        return cls(" ".join(os.environ.get(name, "") for name in ("TERM", "TERM_PROGRAM", "LC_TERMINAL")))

    def retitle(self, title: str | None) -> str:
        """None puts back the title that it had before."""
        previous, self.title = self.title, title
        if title == previous or self._is_plain:
            return ""
        if title is None:
            return _RESTORE_TITLE
        return f"{_SAVE_TITLE if previous is None else ''}\x1b]2;{one_line(title)}{_END}"

    def desktop_notice(self, text: str) -> str:
        if self._is_plain:
            return ""
        # A semicolon would start another field. OSC 9 takes a leading number as a command, so our name comes first.
        body, names = one_line(text).replace(";", ","), self.names.lower()
        if "kitty" in names:
            return f"\x1b]99;;meshtui: {body}{_END}"
        if any(name in names for name in _WITH_OSC_777):
            return f"\x1b]777;notify;meshtui;{body}{_END}"
        return f"\x1b]9;meshtui: {body}{_END}"

    @property
    def _is_plain(self) -> bool:
        return self.names.partition(" ")[0] in _WITHOUT_SEQUENCES


class TmuxClients:
    """The terminals that are attached to the tmux in which meshtui runs.

    tmux passes a bell on from any window, but neither a title nor a notice from one that is out of sight. Those are
    therefore written to each terminal's own device.
    """

    def __init__(self) -> None:
        self._known: dict[tuple[str, str], Terminal] = {}

    def show(self, title: str | None, notice: str | None) -> None:
        """It asks tmux, so call it in a thread."""
        attached = _attached()
        if attached is None:
            return
        self._known = {client: self._known.get(client) or Terminal(names) for client, names in attached.items()}
        for (device, _), terminal in self._known.items():
            if text := terminal.retitle(title) + (terminal.desktop_notice(notice) if notice else ""):
                _write(device, text)


def _attached() -> dict[tuple[str, str], str] | None:
    """The names of each terminal, by its device and its client's process id. None if tmux does not answer."""
    fields = "#{client_control_mode} #{client_tty} #{client_pid} #{client_termname} #{client_termtype}"
    try:
        answer = subprocess.run(
            ["tmux", "list-clients", "-F", fields],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_TMUX_SECONDS,
            check=True,
        )
    except (OSError, subprocess.SubprocessError):
        return None
    clients = (line.split(" ", 3) for line in answer.stdout.decode(errors="replace").splitlines())
    # A client in control mode speaks a protocol on its device. It gets the pane's own output as it is.
    return {(words[1], words[2]): words[3] for words in clients if len(words) == 4 and words[0] == "0"}


def _write(device: str, text: str) -> None:
    with suppress(OSError):
        descriptor = os.open(device, os.O_WRONLY | os.O_NOCTTY | os.O_NONBLOCK)
        try:
            os.write(descriptor, text.encode())
        finally:
            os.close(descriptor)
