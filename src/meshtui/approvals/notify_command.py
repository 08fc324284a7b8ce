"""Running the user's `notify` command so that nothing waits for it, and so that it may outlive this process."""

import json
import os
import subprocess
import tempfile
import threading
from collections.abc import Callable

from meshtui.errors import ConfigError
from meshtui.processes import ProcessTree
from meshtui.programs import exact_command
from meshtui.values import JsonObject
from meshtui.workspace.config.launch import with_home
from meshtui.workspace.config.user import notify_command, read_settings, settings_file

COMMAND_SECONDS = 60


def start_command(message: JsonObject, on_failure: Callable[[str], None]) -> None:
    """Start the command, if one is set. Call it in a thread. `on_failure` may be called from any thread."""
    try:
        command = notify_command(read_settings())
    except (ConfigError, OSError) as error:
        on_failure(f"No notice was sent. {error}")
        return
    if not command:
        return

    def fail(what: str) -> None:
        on_failure(f"The notify command {command[0]} {what}. It is set in {settings_file()}.")

    try:
        words, environment = exact_command(with_home(command), os.environ, settings_file().parent)
        # A file and not a pipe, so that a command which reads late or never holds nothing up.
        with tempfile.TemporaryFile() as text:
            text.write(f"{json.dumps(message)}\n".encode())
            text.seek(0)
            process = subprocess.Popen(
                words,
                env=environment,
                stdin=text,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                # Not the workspace, where an agent could put a file with the name of a script or a module.
                cwd=settings_file().parent,
                # A client that stops its gateway's process group must not stop the notice.
                start_new_session=True,
            )
    except (OSError, ValueError) as error:
        fail(f"could not be started: {getattr(error, 'strerror', None) or error}")
        return
    threading.Thread(target=_watch, args=(process, fail), name="notify", daemon=True).start()


def _watch(process: "subprocess.Popen[bytes]", fail: Callable[[str], None]) -> None:
    try:
        if status := process.wait(COMMAND_SECONDS):
            fail(f"exited with status {status}")
    except subprocess.TimeoutExpired:
        ProcessTree(process.pid, has_exited=False).kill()
        process.wait()
        fail(f"was stopped after {COMMAND_SECONDS} s")
