"""Answering a command's questions, as a person at a terminal would."""

import os
import subprocess
from contextlib import suppress


def on_terminal(command, typed, **options):
    """Gives all that the terminal showed."""
    ours, theirs = os.openpty()
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, **options) as process:
        os.close(theirs)
        # The end-of-file key follows, so that a question too many fails and does not wait.
        os.write(ours, f"{typed}\x04".encode())
        shown = b""
        with suppress(OSError):
            while chunk := os.read(ours, 4096):
                shown += chunk
    os.close(ours)
    assert process.returncode == 0, shown.decode()
    return shown.decode()
