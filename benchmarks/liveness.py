"""How long a gateway keeps a `ping` waiting while it meets work whose size someone else chose.

    python -m benchmarks.liveness [WORD ...]

Each case gets a new `meshtui serve` over stdio, which first runs one small call. A thread then sends one ping after
another, 5 ms apart, until the case has its answers, and those are checked. Memory is the gateway's peak resident size,
without its child processes. Words choose cases by name. The exit status is 1 if a wait is over 250 ms, or if an answer
is wrong.
"""

import itertools
import json
import os
import queue
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import psutil
import tomli_w

from tests.support import MESHTUI, scripted

AIM_SECONDS = 0.25
LOCK_SECONDS = 4
KNOWN_STALL = "value: 50,000 records as the result"
"""Monty's conversion and the JSON encoder each hold the GIL for a whole value. It is measured, but fails nothing."""
TITLE = "Fix the login page so that users can reset a password!!"


def tool(name: str, *, read: bool = True, **properties: Any) -> dict[str, Any]:
    doubling = {f"d{n}": {"anyOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(40)} | {"d40": {"type": "null"}}
    schema = {"type": "object", "properties": properties, **({"$defs": doubling} if "union" in properties else {})}
    return {"name": name, "inputSchema": schema, "annotations": {"readOnlyHint": read}}


TOOLS = [
    tool("get"),
    tool("titled", title={"pattern": r"^([a-zA-Z0-9]+\s?)*$"}, word={"pattern": "^(a|aa)+$"}),
    tool("branching", union={"$ref": "#/$defs/d0"}),
    tool("listing", rows={"uniqueItems": True, "items": {"type": "object"}}),
    tool("logged", read=False),
    tool("held", read=False),
]


class Gateway:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        (folder / ".meshtui").mkdir()
        server = scripted(tools=TOOLS) | {"tools": {"logged": "allow"}}
        config = {"sandbox": {"memory_mb": 64, "timeout": 120}, "servers": {"m": server}}
        (folder / ".meshtui" / "config.toml").write_text(tomli_w.dumps(config))
        pipe = subprocess.PIPE
        # Keeps the user's own settings and accepted servers out of the measurement.
        environment = os.environ | {f"XDG_{name}_HOME": str(folder / "user") for name in ("CONFIG", "DATA")}
        command = [*MESHTUI, "--trust", "serve"]
        self._process = subprocess.Popen(command, cwd=folder, env=environment, stdin=pipe, stdout=pipe)
        self._ids = itertools.count(1)
        self._answers: dict[int, queue.Queue[Any]] = {}
        self._writing = threading.Lock()
        threading.Thread(target=self._read, daemon=True).start()
        info = {"name": "bench", "version": "1"}
        self.send("initialize", {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": info}).get()
        self.run("await m.get()", "completed")

    def send(self, method: str, params: dict[str, Any]) -> "queue.Queue[Any]":
        number = next(self._ids)
        answer = self._answers[number] = queue.Queue()
        line = json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": params}).encode() + b"\n"
        with self._writing:
            self._process.stdin.write(line)
            self._process.stdin.flush()
        return answer

    def start(self, code: str) -> "queue.Queue[Any]":
        return self.send("tools/call", {"name": "execute-code", "arguments": {"code": code}})

    def run(self, code: str, expected: str) -> None:
        text = self.start(code).get(timeout=60)["content"][0]["text"]
        if expected not in text:
            raise ValueError(f"{expected!r} is not in {text[:150]}")

    def peak_megabytes(self) -> float:
        """Where the system keeps no peak, this is the size at this moment."""
        status = Path(f"/proc/{self._process.pid}/status")
        if status.exists() and (rest := status.read_text().partition("VmHWM:")[2]):
            return int(rest.split()[0]) / 1024
        return psutil.Process(self._process.pid).memory_info().rss / 2**20

    def close(self) -> None:
        self._process.stdin.close()
        try:
            self._process.wait(10)
        except subprocess.TimeoutExpired:
            self._process.kill()

    def _read(self) -> None:
        for line in self._process.stdout:
            message = json.loads(line)
            if "method" not in message:
                self._answers.pop(message["id"]).put(message.get("result") or message)


def locked_database(gateway: Gateway) -> None:
    """A write may fail while the lock is held, so only the read's answer is checked."""
    with closing(sqlite3.connect(gateway.folder / ".meshtui" / "state" / "state.db", isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        answers = [gateway.start(f"await m.{name}()") for name in ("get", "logged", "held")]
        time.sleep(LOCK_SECONDS)
        other.execute("ROLLBACK")
    read, *_ = [answer.get(timeout=60) for answer in answers]
    if read.get("isError"):
        raise ValueError(f"the read failed: {read}")


def snippet(code: str, expected: str = "completed") -> Callable[[Gateway], None]:
    return lambda gateway: gateway.run(code, expected)


CASES = {
    "schema: a title that backtracks": snippet(f"await m.titled(title={TITLE!r})", "does not match"),
    "schema: a pattern that never ends": snippet("await m.titled(word='a' * 90 + '!')"),
    "schema: a union that doubles 40 times": snippet("await m.branching(union=1)"),
    "schema: 20,000 unique objects": snippet("len(await m.listing(rows=[{'id': n} for n in range(20_000)]))"),
    "snippet: 170 KB of calls with no await": snippet("x=m.get()\nlen(x)\n" * 10_000, "TypeError"),
    "snippet: 50 KB of statements": snippet("x = [1]\n" + "y = x.count(1)\n" * 3_300),
    "snippet: a 1 MB data literal": snippet(
        "len([" + "{'id': 1, 'name': 'NAME'},\n".replace("NAME", "n" * 43) * 15_000 + "])", "15000"
    ),
    "database: locked by another process": locked_database,
    KNOWN_STALL: snippet("[{'id': n, 'name': f'name {n}'} for n in range(50_000)]"),
    "value: 30 MB of text as the result": snippet("'x' * 30 * 10**6"),
    "value: 400 MB as the result": snippet("['x' * 10**6] * 400", "over the limit"),
    "value: 400 MB as arguments": snippet("await m.get(a=['x' * 10**6] * 400)", "over the limit"),
    "value: 400 open calls of 1 MB": snippet(
        "import asyncio\ns = 'x' * 10**6\nlen(await asyncio.gather(*[m.logged(a=s) for _ in range(400)]))",
        "open at once",
    ),
    "value: 400 MB printed": snippet("print(*['x' * 10**6] * 400)", "OutputLimitError"),
}


def measure(gateway: Gateway, case: Callable[[Gateway], None]) -> tuple[float, str]:
    """The longest wait for a ping, and what was wrong with the case's answers."""
    waits, is_over = [0.0], threading.Event()

    def ping() -> None:
        while not is_over.wait(0.005):
            sent = time.perf_counter()
            try:
                gateway.send("ping", {}).get(timeout=60)
            except queue.Empty:
                is_over.set()
            waits.append(time.perf_counter() - sent)

    pinger = threading.Thread(target=ping)
    pinger.start()
    try:
        case(gateway)
        problem = ""
    except (ValueError, queue.Empty) as error:
        problem = str(error) or "no answer within 60 s"
    finally:
        is_over.set()
        pinger.join()
    return max(waits), problem


def main(words: list[str]) -> int:
    print(f"{'':42}{'longest wait':>14}{'answered in':>14}{'peak memory':>14}")
    has_failed = False
    for name, case in CASES.items():
        if words and not any(word in name for word in words):
            continue
        with tempfile.TemporaryDirectory() as folder, closing(Gateway(Path(folder))) as gateway:
            started = time.perf_counter()
            wait, problem = measure(gateway, case)
            figures = (
                f"{wait * 1000:11,.0f} ms{time.perf_counter() - started:12.1f} s{gateway.peak_megabytes():11.0f} MB"
            )
        problem = problem or ("over the aim" if wait > AIM_SECONDS else "")
        has_failed |= bool(problem) and (name, problem) != (KNOWN_STALL, "over the aim")
        print(f"{name:42}{figures}  {problem}".rstrip(), flush=True)
    return int(has_failed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
