"""One gateway with many tools, many runs, and many proposals."""

import json
import subprocess
import time
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.speed.rig import MESHTUI, Client, Terminal, listing_servers, reference_servers, timed, workspace

ECHO = 'await everything.echo(message="x")'


def _echo(client: Client) -> None:
    client.call("execute-code", "Echo: x", code=ECHO)


def catalogue(folder: Path, corpus: Path | None) -> None:
    everything = {"everything": reference_servers(folder)["everything"]}
    clients = {
        size: Client(
            [MESHTUI, "serve"], workspace(folder / str(size), everything | listing_servers(folder, size - 13, corpus))
        )
        for size in (40, 12_000)
    }
    for client in clients.values():
        client.call("discover-tools", "s9")
        _echo(client)
    time.sleep(8)
    samples: dict[int, list[float]] = {size: [] for size in clients}
    for _ in range(30):
        for size, client in clients.items():
            samples[size] += [timed(partial(_echo, client)) for _ in range(20)]
    for client in clients.values():
        client.close()
    few, many = map(median, samples.values())
    print(f"a one-call snippet: {few:.2f} ms at 40 tools, {many:.2f} ms at 12,000 ({many / few:.2f})")


def soak(folder: Path, corpus: Path | None) -> None:
    client = Client([MESHTUI, "serve"], workspace(folder, reference_servers(folder)))
    for runs in range(1, 40_001):
        _echo(client)
        if runs in (1_000, 5_000) or runs % 10_000 == 0:
            size = sum(path.stat().st_size for path in (folder / ".meshtui" / "state").rglob("*")) / 2**20
            print(f"after {runs:,} runs: memory {client.megabytes():.0f} MB, state folder {size:.1f} MB", flush=True)
    client.close()


def crowd(folder: Path, corpus: Path | None) -> None:
    client = Client([MESHTUI, "serve"], workspace(folder, reference_servers(folder)))
    _echo(client)
    terminal = Terminal([MESHTUI], folder)
    terminal.wait_for("3/3 up")
    terminal.idle(1, "\x0f")
    terminal.idle(1, "3")

    def at_once(tool: str, arguments: list[dict[str, object]]) -> list[dict[str, str]]:
        for item in arguments:
            client.send("tools/call", {"name": tool, "arguments": item})
        return [json.loads(client.receive()["content"][0]["text"]) for _ in arguments]

    def writes(run: int) -> dict[str, object]:
        call = f"filesystem.write_file(path=f'{folder}/out-{run}-{{n}}.txt', content='x')"
        return {"code": f"import asyncio\nawait asyncio.gather(*[{call} for n in range(5)])"}

    reports: list[dict[str, str]] = []
    elapsed = timed(lambda: reports.extend(at_once("execute-code", [writes(run) for run in range(100)])))
    terminal.wait_for("Review 500")
    held = sum(item["status"] == "pending" for item in reports)
    print(f"100 runs at once, 5 writes each: {held} held in {elapsed:,.0f} ms")
    terminal.idle(1)
    samples = []
    for _ in range(20):
        samples.append(timed(partial(terminal.wait_for, ".txt", keys="\x1b[B")))
        terminal.idle(0.2)
    print(f"a key in Review with 500 waiting: median {median(samples):.0f} ms, worst {max(samples):.0f} ms")
    terminal.close()
    ids = [item["id"] for item in json.loads(subprocess.check_output([MESHTUI, "proposals", "--json"], cwd=folder))]
    elapsed = timed(lambda: subprocess.run([MESHTUI, "approve", *ids], cwd=folder, check=True, capture_output=True))
    finals = at_once("get-run", [{"runId": item["runId"], "waitSeconds": 20} for item in reports])
    done = sum(item["status"] == "completed" for item in finals)
    print(
        f"approving all took {elapsed:,.0f} ms: {done} runs completed, {len(list(folder.glob('out-*')))} files written"
    )
    client.close()
