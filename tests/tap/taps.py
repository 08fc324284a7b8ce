"""Running real taps, and reading what they stored."""

import json
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import psutil

from meshtui.servers.traffic.log import TrafficFilter, TrafficLog
from meshtui.workspace.paths import Workspace
from tests.support import MESHTUI

PIPES = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)


def tapped(project, *command, name="mock"):
    return [*MESHTUI, "-C", str(project.root), "tap", "--name", name, "--", *command]


def python(code):
    return [sys.executable, "-S", "-c", code]


def line(**message):
    return json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n"


def call(number, tool, **arguments):
    return line(id=number, method="tools/call", params={"name": tool, "arguments": arguments})


def hello(name="some-client"):
    params = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": name, "version": "1"}}
    return line(id=0, method="initialize", params=params)


def converse(command, *requests, **options):
    """Sends each request once the one before is answered, and gives the answers, stderr and the exit status."""
    with subprocess.Popen(command, **PIPES, **options) as process:
        answers = []
        for request in requests:
            process.stdin.write(request)
            process.stdin.flush()
            answers.append(process.stdout.readline())
        return answers, process.communicate()[1], process.returncode


def stored(project, **wanted):
    log = TrafficLog.of(Workspace(project.root))
    return list(log.frames(TrafficFilter(**wanted), through=log.newest()))


def on_disk(project):
    return b"".join(path.read_bytes() for path in project.state_folder.glob("traffic.db*"))


def eventually(condition):
    deadline = time.monotonic() + 60
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return value


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    return True


@contextmanager
def http_tap(project, url, name="remote"):
    """Gives the address for the client. All that it recorded is stored once it is left."""
    command = [*MESHTUI, "-C", str(project.root), "tap", "--name", name, "--to", url, "--port", "0"]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, encoding="utf-8") as process:
        try:
            yield process.stderr.readline().removeprefix("Point the client at ").strip()
        finally:
            process.terminate()
        assert (process.stderr.read(), process.wait()) == ("", 0)
