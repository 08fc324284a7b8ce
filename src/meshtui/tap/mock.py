"""A stdio server that replays one recording. A client waits for its start, so it loads neither the SDK nor Pydantic."""

import json
import os
import sys
from contextlib import suppress
from pathlib import Path

from meshtui.errors import MeshError
from meshtui.servers.errors import PARSE_ERROR
from meshtui.servers.limits import MAX_FRAME_BYTES, MAX_FRAME_DEPTH, is_too_deep
from meshtui.servers.recordings.matching import Matcher
from meshtui.servers.recordings.player import Player
from meshtui.servers.recordings.recording import read_recording, recording_path
from meshtui.values import Json, JsonObject


def serve_mock(path: Path) -> None:
    """Answer on stdout until stdin ends. Raises ConfigError, before it reads a byte, if the recording is unusable."""
    player = Player(Matcher(read_recording(path)), _send)
    if os.isatty(0):
        print("Waiting for an MCP client on stdin. Ctrl+C ends this.", file=sys.stderr)
    with suppress(BrokenPipeError, KeyboardInterrupt):
        while line := sys.stdin.buffer.readline(MAX_FRAME_BYTES + 1):
            if len(line) > MAX_FRAME_BYTES:
                raise MeshError(f"The client sent a message over the limit of {MAX_FRAME_BYTES // 2**20} MiB.")
            for message in _messages(line):
                player.receive(message)


def serve_in_place_of(command: list[str], name: str | None, folder: Path) -> None:
    """Replay what a tap on this command recorded in the folder."""
    from meshtui.tap.places import default_name

    serve_mock(recording_path(folder, name or default_name(command, None)))


def _messages(line: bytes) -> list[Json]:
    if line.isspace():
        return []
    with suppress(ValueError, RecursionError):
        value = json.loads(line.decode("utf-8-sig", errors="replace"))
        if not is_too_deep([value], MAX_FRAME_DEPTH):
            return value if value and isinstance(value, list) else [value]
    error = {"code": PARSE_ERROR, "message": "The line is not JSON, or is nested too deeply."}
    _send({"jsonrpc": "2.0", "id": None, "error": error})
    return []


def _send(message: JsonObject) -> None:
    # With PYTHONUNBUFFERED set, `sys.stdout` loses the rest of a write during which the process is stopped.
    with open(1, "wb", closefd=False) as output:
        output.write(json.dumps(message, separators=(",", ":")).encode() + b"\n")
