"""meshtui, toolplane, FastMCP CodeMode and a direct call, taking turns in one run."""

import json
from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median
from time import perf_counter

import tomli_w

from benchmarks.speed.rig import MESHTUI, TOOLS, Client, reference_servers, timed, workspace

STARTS = 5
WARM_ROUNDS = 15


@dataclass(frozen=True)
class Contender:
    command: list[str]
    tool: str
    call: str | None
    """How its snippets call `echo`; None for the direct client."""

    def run(self, client: Client, calls: int) -> None:
        if self.call is None:
            for _ in range(calls):
                client.call(self.tool, "Echo: x", message="x")
        elif calls == 1:
            client.call(self.tool, "Echo: x", code=f"return await {self.call}")
        else:
            client.call(
                self.tool, "Echo: x", code=f"for i in range({calls}):\n    last = await {self.call}\nreturn last"
            )


def compare(folder: Path, corpus: Path | None) -> None:
    servers, peers = reference_servers(folder), TOOLS / "peers" / "bin"
    workspace(folder, servers)
    entries = {name: {"command": command[0], "args": command[1:]} for name, command in servers.items()}
    (folder / "toolplane.toml").write_text(tomli_w.dumps({"mcp": {"servers": entries}}))
    contenders = {
        "meshtui": Contender([MESHTUI, "serve"], "execute-code", 'everything.echo(message="x")'),
        "toolplane": Contender(
            [str(peers / "toolplane"), "serve", "mcp", "--config", "toolplane.toml"],
            "execute_code",
            'everything_echo(message="x")',
        ),
        "FastMCP CodeMode": Contender(
            [str(peers / "python"), str(Path(__file__).with_name("fastmcp_gateway.py")), json.dumps(servers)],
            "execute",
            'call_tool("everything_echo", {"message": "x"})',
        ),
        "direct": Contender(servers["everything"], "echo", None),
    }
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
