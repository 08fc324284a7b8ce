"""meshtui, toolplane, FastMCP CodeMode and a direct call, taking turns in one run."""

import asyncio
import itertools
import json
from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median
from time import perf_counter

import tomli_w
from pydantic_monty import AsyncMonty

from benchmarks.speed.rig import MESHTUI, TOOLS, Client, reference_servers, timed, workspace

STARTS = 5
WARM_ROUNDS = 15
DUEL_ROUNDS = 60


@dataclass(frozen=True)
class Contender:
    command: list[str]
    tool: str
    call: str | None
    """How its snippets call `echo`, with MESSAGE for the argument; None for the direct client."""

    def run(self, client: Client, calls: int, word: str | None = None) -> None:
        """With a `word`, each call has another message that starts with it. Otherwise all are the same."""
        last = f"Echo: {word}{calls - 1}" if word else "Echo: x"
        if self.call is None:
            for _ in range(calls):
                client.call(self.tool, last, message="x")
        elif calls == 1:
            call = self.call.replace("MESSAGE", f'"{word}0"' if word else '"x"')
            client.call(self.tool, last, code=f"return await {call}")
        else:
            call = self.call.replace("MESSAGE", f'"{word}" + str(i)' if word else '"x"')
            client.call(self.tool, last, code=f"for i in range({calls}):\n    last = await {call}\nreturn last")


def _contenders(folder: Path) -> dict[str, Contender]:
    servers, peers = reference_servers(folder), TOOLS / "peers" / "bin"
    workspace(folder, servers)
    entries = {name: {"command": command[0], "args": command[1:]} for name, command in servers.items()}
    (folder / "toolplane.toml").write_text(tomli_w.dumps({"mcp": {"servers": entries}}))
    return {
        "meshtui": Contender([MESHTUI, "serve"], "execute-code", "everything.echo(message=MESSAGE)"),
        "toolplane": Contender(
            [str(peers / "toolplane"), "serve", "mcp", "--config", "toolplane.toml"],
            "execute_code",
            "everything_echo(message=MESSAGE)",
        ),
        "FastMCP CodeMode": Contender(
            [str(peers / "python"), str(Path(__file__).with_name("fastmcp_gateway.py")), json.dumps(servers)],
            "execute",
            'call_tool("everything_echo", {"message": MESSAGE})',
        ),
        "direct": Contender(servers["everything"], "echo", None),
    }


def compare(folder: Path, corpus: Path | None) -> None:
    contenders = _contenders(folder)
    samples: dict[tuple[str, str], list[float]] = defaultdict(list)
    clients: dict[str, Client] = {}
    for _ in range(STARTS):
        for name, contender in contenders.items():
            if name in clients:
                clients[name].close()
            began = perf_counter()
            clients[name] = Client(contender.command, folder)
            samples[name, "start to tools/list, ms"].append((perf_counter() - began) * 1000)
            contender.run(clients[name], 1)
            samples[name, "start to first result, ms"].append((perf_counter() - began) * 1000)
    for name, contender in contenders.items():
        contender.run(clients[name], 100)
    for _ in range(WARM_ROUNDS):
        for name, contender in contenders.items():
            samples[name, "1 call, ms"] += [timed(partial(contender.run, clients[name], 1)) for _ in range(10)]
            samples[name, "100 calls, ms"].append(timed(partial(contender.run, clients[name], 100)))
    for name, client in clients.items():
        samples[name, "memory, MB"].append(client.megabytes())
        samples[name, "tools/list, characters"].append(len(json.dumps(client.tools, separators=(",", ":"))))
        client.close()
    print(f"| median | {' | '.join(contenders)} | meshtui / toolplane |")
    for measure in dict.fromkeys(measure for _, measure in samples):
        figures = [median(samples[name, measure]) for name in contenders]
        print(f"| {measure} | {' | '.join(f'{figure:,.2f}' for figure in figures)} | {figures[0] / figures[1]:.2f} |")
    for calls, measure in ((1, "1 call, ms"), (100, "100 calls, ms")):
        direct, monty = median(samples["direct", measure]), asyncio.run(_bare_monty(calls))
        times = median(samples["meshtui", measure]) / (direct + monty)
        print(f"floor of {measure}: direct {direct:.2f} + bare Monty {monty:.2f}; meshtui takes {times:.1f} times that")


def duel(folder: Path, corpus: Path | None) -> None:
    """Only meshtui and toolplane take turns, and no snippet or argument comes twice, so no cache can help."""
    contenders = {name: item for name, item in _contenders(folder).items() if name in ("meshtui", "toolplane")}
    clients = {name: Client(contender.command, folder) for name, contender in contenders.items()}
    words = (f"m{number}-" for number in itertools.count())
    samples: dict[tuple[str, int], list[float]] = defaultdict(list)
    for name, contender in contenders.items():
        contender.run(clients[name], 100, next(words))
    for _ in range(DUEL_ROUNDS):
        for name, contender in contenders.items():
            for calls in [1] * 10 + [100]:
                samples[name, calls].append(timed(partial(contender.run, clients[name], calls, next(words))))
    for client in clients.values():
        client.close()
    for calls in (1, 100):
        own, peer = (median(samples[name, calls]) for name in contenders)
        print(f"{calls} in a snippet: meshtui {own:.2f} ms, toolplane {peer:.2f} ms ({own / peer:.2f})")


async def _bare_monty(calls: int) -> float:
    """Milliseconds for a snippet whose calls the host answers at once, with nothing of meshtui around it."""

    async def echo(message: str) -> str:
        return message

    code = f'for i in range({calls}):\n    last = await echo(message="x")\nlast'
    samples = []
    async with AsyncMonty() as pool:
        for _ in range(100):
            began = perf_counter()
            async with pool.checkout() as session:
                assert await session.feed_run(code, external_lookup={"echo": echo}) == "x"
            samples.append((perf_counter() - began) * 1000)
    # Monty's threads abort the interpreter if it exits the moment that the pool has closed.
    await asyncio.sleep(0.05)
    return median(samples)
