"""A bare MCP client, a pseudo-terminal and workspaces, so that every contender is measured with the same tools."""

import itertools
import json
import os
import pty
import re
import select
import subprocess
import sys
import termios
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import psutil
import tomli_w

TOOLS = Path(__file__).parents[2] / ".tools"
MESHTUI = str(Path(sys.executable).parent / "meshtui")
MARKER = "zzmarker"

_ESCAPES = re.compile(rb"\x1b\[[0-9;?<>=$]*[a-zA-Z]")


def timed(work: Callable[[], object]) -> float:
    """Milliseconds."""
    start = time.perf_counter()
    work()
    return (time.perf_counter() - start) * 1000


class Client:
    def __init__(self, command: list[str], folder: Path) -> None:
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(command, cwd=folder, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
        self._ids = itertools.count(1)
        info = {"name": "bench", "version": "1"}
        self.request("initialize", {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": info})
        self._write({"method": "notifications/initialized"})
        self.tools = self.request("tools/list", {})["tools"]

    def send(self, method: str, params: dict[str, Any]) -> None:
        self._write({"id": next(self._ids), "method": method, "params": params})

    def receive(self) -> Any:
        while "method" in (message := json.loads(self.process.stdout.readline())):
            pass
        return message["result"]

    def request(self, method: str, params: dict[str, Any]) -> Any:
        self.send(method, params)
        return self.receive()

    def call(self, name: str, expect: str, **arguments: Any) -> None:
        """A fast wrong answer must not count, so each is checked."""
        result = self.request("tools/call", {"name": name, "arguments": arguments})
        if result.get("isError") or expect not in result["content"][0]["text"]:
            raise AssertionError(f"{name} answered {result}")

    def megabytes(self) -> float:
        """Resident memory of the gateway and its workers, without the servers behind it."""
        own = psutil.Process(self.process.pid)
        workers = [child for child in own.children(recursive=True) if "monty" in child.name()]
        return sum(process.memory_info().rss for process in (own, *workers)) / 2**20

    def close(self) -> None:
        self.process.stdin.close()
        self.process.wait(60)

    def _write(self, message: dict[str, Any]) -> None:
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.process.stdin.flush()


class Terminal:
    def __init__(self, command: list[str], folder: Path) -> None:
        self._terminal, child = pty.openpty()
        termios.tcsetwinsize(child, (36, 120))
        environment = os.environ | {"TERM": "xterm-256color", "COLORTERM": "truecolor"}
        self._process = subprocess.Popen(command, cwd=folder, env=environment, stdin=child, stdout=child, stderr=child)
        os.close(child)

    def wait_for(self, *texts: str, keys: str = "") -> None:
        """Type the keys, and wait until all the texts have been drawn."""
        os.write(self._terminal, keys.encode())
        seen, deadline = b"", time.monotonic() + 120
        while not all(text.encode() in _ESCAPES.sub(b"", seen) for text in texts):
            if not select.select([self._terminal], [], [], max(deadline - time.monotonic(), 0))[0]:
                raise AssertionError(
                    f"{texts} never appeared:\n{_ESCAPES.sub(b'', seen)[-3000:].decode(errors='replace')}"
                )
            seen += os.read(self._terminal, 2**20)

    def idle(self, seconds: float, keys: str = "") -> None:
        os.write(self._terminal, keys.encode())
        deadline = time.monotonic() + seconds
        while select.select([self._terminal], [], [], max(deadline - time.monotonic(), 0))[0]:
            os.read(self._terminal, 2**20)

    def close(self) -> None:
        try:
            self.idle(60, "\x11")
        except OSError:
            # Linux reports the end of a pseudo-terminal as an error.
            self._process.wait()
        os.close(self._terminal)


def reference_servers(folder: Path) -> dict[str, list[str]]:
    programs = TOOLS / "node_modules" / ".bin"
    return {
        "everything": [str(programs / "mcp-server-everything"), "stdio"],
        "filesystem": [str(programs / "mcp-server-filesystem"), str(folder)],
        "memory": [str(programs / "mcp-server-memory")],
    }


def workspace(folder: Path, servers: dict[str, list[str]]) -> Path:
    """With its servers accepted and their tools cached, and otherwise the default settings."""
    (folder / ".meshtui").mkdir(parents=True)
    config = {"servers": {name: {"command": command} for name, command in servers.items()}}
    (folder / ".meshtui" / "config.toml").write_text(tomli_w.dumps(config))
    subprocess.run([MESHTUI, "--trust", "servers"], cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return folder


def listing_servers(folder: Path, size: int, corpus: Path | None) -> dict[str, list[str]]:
    """Ten servers that list `size` tools between them: the corpus, repeated as often as it takes, and one marker."""
    if corpus:
        models = [
            tool for path in sorted(corpus.glob("catalogs/*.json")) for tool in json.loads(path.read_text())["tools"]
        ]
    else:
        models = [
            {
                "name": f"{verb}_{noun}",
                "description": f"{verb} the {noun} of a project.",
                "inputSchema": {"type": "object"},
            }
            for verb in ("list", "get", "create", "update", "delete", "search")
            for noun in ("files", "issues", "users", "pages", "orders", "events", "charts")
        ]
    tools = [
        tool | {"name": f"{tool['name']}_{number}"} for number, tool in zip(range(size - 1), itertools.cycle(models))
    ]
    tools.append({"name": MARKER, "description": "List the files of a project.", "inputSchema": {"type": "object"}})
    servers = {}
    for number in range(10):
        path = folder / f"tools-{size}-{number}.json"
        path.write_text(json.dumps(tools[number::10]))
        servers[f"s{number}"] = [sys.executable, "-S", str(Path(__file__).with_name("listing_server.py")), str(path)]
    return servers
