"""What the stdio tap adds to a server's start and to a call, and what recording its agent costs the gateway.

Run it as `python -m benchmarks.tap`. Contenders take turns, so that other load on the machine falls on all alike.
"""

import statistics
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import psutil

from benchmarks.speed.rig import MESHTUI, TOOLS, Client, timed
from meshtui.servers.traffic.log import TrafficFilter, TrafficLog
from meshtui.tap.agent import AgentRecord
from meshtui.tap.chunks import Chunk
from meshtui.workspace.masking import Masker
from meshtui.workspace.paths import Workspace
from tests.support import Project, scripted
from tests.tap.taps import call, line

STARTS = 15
ROUNDS = 10
CALLS = 300
MAX_ADDED_MILLISECONDS = 200
MAX_CALL_RATIO = 2.5
EVERYTHING = TOOLS / "node_modules" / "@modelcontextprotocol" / "server-everything" / "dist" / "index.js"
SERVERS = {"a bare Python server": scripted()["command"], "server-everything": ["node", str(EVERYTHING), "stdio"]}
WITHOUT_AGENT_FRAMES = (
    "from meshtui.tap.agent import AgentRecord; AgentRecord.add = lambda *given, **options: None;"
    "from meshtui.cli import main; main()"
)


def start(command: list[str], folder: Path) -> float:
    """Milliseconds until the tools are listed."""
    began = time.perf_counter()
    with closing(Client(command, folder)):
        return (time.perf_counter() - began) * 1000


def calls(commands: list[list[str]], folder: Path, tool: str, **arguments: str) -> list[tuple[list[float], float]]:
    """For each command, the time of every call, and its own process's CPU time for one, in milliseconds."""
    clients = [Client(command, folder) for command in commands]
    times: list[list[float]] = [[] for _ in clients]
    for client in clients:
        client.call(tool, "marker", **arguments)
    time.sleep(2)
    before = [cpu(client) for client in clients]
    for _ in range(ROUNDS):
        for client, own in zip(clients, times, strict=True):
            own += [timed(lambda client=client: client.call(tool, "marker", **arguments)) for _ in range(CALLS)]
            # What is left to record must not slow the next contender.
            time.sleep(0.4)
    used = [(cpu(client) - earlier) / (ROUNDS * CALLS) for client, earlier in zip(clients, before, strict=True)]
    for client in clients:
        client.close()
    return list(zip(times, used, strict=True))


def cpu(client: Client) -> float:
    return sum(psutil.Process(client.process.pid).cpu_times()[:2]) * 1000


def measure_tap(name: str, server: list[str], project: Project) -> bool:
    commands = [server, [MESHTUI, "tap", "--name", name, "--", *server]]
    starts = [[start(command, project.root) for command in commands] for _ in range(STARTS)]
    direct_start, tapped_start = map(statistics.median, zip(*starts, strict=True))
    print(f"{name}\n  start: {direct_start:.0f} ms direct, {tapped_start:.0f} ms tapped")
    (direct, _), (tapped, _) = calls(commands, project.root, "echo", message="marker")
    [recorded] = TrafficLog.of(Workspace(project.root)).summary(TrafficFilter(server=name))
    assert recorded.calls == ROUNDS * CALLS + 1, recorded
    for average in (statistics.median, statistics.mean):
        before, after = average(direct), average(tapped)
        print(f"  call, {average.__name__}: {before:.3f} ms direct, {after:.3f} ms tapped, {after / before:.2f} times")
    is_quick = statistics.median(tapped) <= MAX_CALL_RATIO * statistics.median(direct)
    return is_quick and tapped_start - direct_start <= MAX_ADDED_MILLISECONDS


def measure_gateway(project: Project) -> None:
    commands = {"without": [sys.executable, "-c", WITHOUT_AGENT_FRAMES, "serve"], "with": [MESHTUI, "serve"]}
    results = calls(list(commands.values()), project.root, "execute-code", code="await mock.echo(a='marker')")
    print("the gateway, for a snippet with one call")
    for label, (times, used) in zip(commands, results, strict=True):
        figures = f"median {statistics.median(times):.2f} ms, mean {statistics.mean(times):.2f} ms, CPU {used:.2f} ms"
        print(f"  {label} its agent's frames: {figures}")


def measure_agent_record(project: Project) -> None:
    """The same cost by itself, since it is smaller than the variation between two gateways."""
    log = TrafficLog.of(Workspace(project.root))
    result = {"content": [{"type": "text", "text": "x" * 100}], "isError": False}
    requests = [call(number, "execute-code", code="await mock.echo(a='marker')") for number in range(ROUNDS * CALLS)]
    answers = [line(id=number, result=result) for number in range(len(requests))]
    record, began, on_loop = AgentRecord(log, Masker()), time.process_time(), time.thread_time()
    for request, answer in zip(requests, answers, strict=True):
        record.add([Chunk(time.time(), "client", request), Chunk(time.time(), "server", answer)])
    on_loop = (time.thread_time() - on_loop) / len(requests) * 1000
    record.close()
    in_all = (time.process_time() - began) / len(requests) * 1000
    print(f"  recording one call alone: CPU {in_all:.3f} ms, of which {on_loop:.3f} ms is on the call's path")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        project = Project(Path(folder, "project"))
        met = [measure_tap(name, server, project) for name, server in SERVERS.items()]
        measure_gateway(project)
        measure_agent_record(project)
    sys.exit(0 if all(met) else "The tap missed a target.")


if __name__ == "__main__":
    main()
