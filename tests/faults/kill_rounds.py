"""Kill a gateway and two racing approvers with SIGKILL at seeded moments, then check what they left.

    python tests/faults/kill_rounds.py --rounds 200 --seed 1

The seed fixes who is killed, and after how many steps of the work. The rest is left to the system's scheduler.
"""

import argparse
import asyncio
import json
import multiprocessing
import os
import random
import socket
import sqlite3
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2]))

from meshtui import Mesh
from meshtui.cli.app import app
from meshtui.errors import ConflictError
from tests.support import Project, core_of

# Children are forked with the libraries loaded, which makes a round several times quicker.
PROCESSES = multiprocessing.get_context("forkserver")
PRELOADED = ["__main__", "mcp", "meshtui.gateway.server", "jsonschema", "filelock", "watchfiles", "pydantic_monty"]
PATIENCE_SECONDS = 120

SNIPPETS = [
    "for n in range(3):\n    await mock.bump(tag=f'in turn {n}', seconds=0.01)",
    "import asyncio\nawait asyncio.gather(*[mock.bump(tag=f'gathered {n}', seconds=0.01) for n in range(3)])",
    "try:\n    await mock.bump(tag='reject')\nexcept PermissionError:\n    await mock.bump(tag='after a rejection')",
    "await mock.bump(tag='leave')",
    "import asyncio\nmade = await mock.bump(tag='plan')\nawait mock.bump(tag='plan: skip')\n"
    "await asyncio.gather(*[mock.bump(tag=f\"{made['tag']}: child {n}\", seconds=0.01) for n in range(2)])\n"
    "await mock.bump(tag='plan: unseen' if made['tag'] == 'plan' else 'plan: last')",
]
NOTES = {"mock.echo": "A note on echo.", "mock.slow": "A note on slow."}
OLD_NOTE = "# mock.env\n\nA note that was there before.\n"
STEPS = 56
"""About how many audit entries a round makes once its approvers begin."""


def be_gateway(root, wire):
    os.dup2(wire.fileno(), 0)
    os.dup2(wire.fileno(), 1)
    app(["-C", str(root), "serve"])


async def decide(mesh, proposal):
    tag = proposal.arguments.get("tag")
    with suppress(ConflictError):
        if tag == "plan":
            await mesh.plans.approve((await mesh.plans.make(proposal.run_id)).id, skip=[2])
        else:
            rejects = tag in ("reject", "plan: unseen")
            await (mesh.proposals.reject if rejects else mesh.proposals.approve)(proposal.id)


def be_approver(root, seed, signal):
    async def work():
        choose = random.Random(seed).choice
        async with Mesh.open(root) as mesh:
            signal.send("ready")
            signal.recv()
            while True:
                if waiting := [item for item in mesh.proposals.pending() if item.arguments.get("tag") != "leave"]:
                    await decide(mesh, choose(waiting[:2]))
                await asyncio.sleep(0.005)

    asyncio.run(work())


def be_survivor(root):
    """Does what a new gateway and a person would do afterwards: adopt the runs, and decide all that waits."""

    async def work():
        async with asyncio.timeout(PATIENCE_SECONDS), Mesh.open(root) as mesh:
            core_of(mesh).takeover.adopt_ownerless()
            while core_of(mesh).runs.unfinished() or any(item.is_open for item in mesh.proposals.everything()):
                for proposal in mesh.proposals.pending():
                    await decide(mesh, proposal)
                await asyncio.sleep(0.01)

    asyncio.run(work())


class Round:
    def __init__(self, folder, seed):
        self.random = random.Random(seed)
        self.project = Project(folder / "project")
        self.notes_file = self.project.root / ".meshtui" / "augmentations" / "mock.md"
        self.notes_file.parent.mkdir()
        self.notes_file.write_text(OLD_NOTE)
        self.processes = []
        self.promised = []
        """The proposals that the agent was told of."""

    def play(self):
        try:
            self._work_and_kill()
        finally:
            for process in self.processes:
                process.kill()
                process.join()
        survivor = self._spawn(be_survivor)
        survivor.join()
        return [*(["what was left could not be brought to an end"] if survivor.exitcode else []), *self._faults()]

    def rows(self, query):
        with closing(sqlite3.connect(self.project.root / ".meshtui" / "state" / "state.db", timeout=60)) as database:
            return database.execute(query).fetchall()

    def _spawn(self, role, *arguments):
        process = PROCESSES.Process(target=role, args=(self.project.root, *arguments))
        process.start()
        self.processes.append(process)
        return process

    def _work_and_kill(self):
        ours, theirs = socket.socketpair()
        ours.settimeout(PATIENCE_SECONDS)
        with ours, theirs, ours.makefile("rw") as wire:
            self._spawn(be_gateway, theirs)
            signals = [PROCESSES.Pipe() for _ in range(2)]
            for _, far in signals:
                self._spawn(be_approver, self.random.random(), far)
            self._propose(wire)
            for near, _ in signals:
                if not near.poll(PATIENCE_SECONDS):
                    raise TimeoutError("An approver did not start.")
            first = self._steps()
            for near, _ in signals:
                near.send("go")
            victims = self.random.sample(self.processes, 3)
            for victim, step in zip(victims, sorted(self.random.choices(range(STEPS), k=3)), strict=True):
                self._wait_for_step(first + step)
                time.sleep(self.random.random() * 0.005)
                victim.kill()
        if any(process.exitcode not in (None, -9) for process in self.processes):
            raise RuntimeError("A process ended before it was killed.")

    def _propose(self, wire):
        def ask(method, **params):
            print(json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}), file=wire, flush=True)
            return json.loads(wire.readline())["result"]

        def call(name, **arguments):
            return ask("tools/call", name=name, arguments=arguments)["content"][0]["text"]

        ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo={"name": "agent", "version": "1"})
        print(json.dumps({"jsonrpc": "2.0", "method": "notifications/initialized"}), file=wire, flush=True)
        for work in self.random.sample([*SNIPPETS, *NOTES], len(SNIPPETS) + len(NOTES)):
            if work in NOTES:
                answer = call("add-augmentation", toolName=work, markdown=NOTES[work])
                self.promised.append(answer.split(" as ")[1].split(".")[0])
            else:
                self.promised += [item["id"] for item in json.loads(call("execute-code", code=work))["proposals"]]

    def _steps(self):
        return self.rows("SELECT count(*) FROM audit")[0][0]

    def _wait_for_step(self, step):
        """Or until the work has stalled, as it does once a run has failed or both approvers are dead."""
        seen, since = -1, 0
        while (now := self._steps()) < step and (now != seen or time.monotonic() - since < 0.5):
            if now != seen:
                seen, since = now, time.monotonic()
            time.sleep(0.002)

    def _faults(self):
        sent = Counter(write["tag"] for write in self.project.writes)
        yield from (f"{tag} ran {times} times" for tag, times in sent.items() if times > 1)
        proposals = self.rows("SELECT id, state, json_extract(request, '$.arguments.tag') FROM proposals")
        log = self.rows("SELECT proposal_id, event, actor FROM audit ORDER BY number")
        for tag in sent.keys() - {tag for _, state, tag in proposals if state in ("applied", "unknown")}:
            yield f"{tag} ran with no proposal that says so"
        for proposal_id, state, tag in proposals:
            events = [event for about, event, _ in log if about == proposal_id]
            approvers = [actor for about, event, actor in log if (about, event) == (proposal_id, "approved")]
            if events[-1:] != [state] or len(set(events)) < len(events):
                yield f"{tag} is {state}, but its log is {events}"
            if tag in sent and (events[:3] != ["proposed", "approved", "running"] or "person" not in approvers[0]):
                yield f"{tag} ran unapproved: {events}"
            if state == "applied" and tag and tag not in sent:
                yield f"{tag} is applied, but never reached the server"
            if state not in ("applied", "unknown", "rejected", "skipped", "withdrawn"):
                yield f"{tag} ended as {state}"
        known = {proposal_id for proposal_id, _, _ in proposals}
        yield from (f"{lost} was lost" for lost in {*self.promised, *(about for about, _, _ in log if about)} - known)
        if sent.keys() & {"plan: skip", "plan: unseen", "plan: last"}:
            yield "a plan sent a write that was skipped, or that it did not show"
        if self.rows("SELECT count(*) FROM plans WHERE state IN ('approved', 'lapsed')") != [(1,)]:
            yield "not exactly one of the racing plans was approved"
        if "reject" in sent or "leave" not in sent:
            yield "the rejected write ran, or the one left waiting did not outlast the kills"
        notes = self.notes_file.read_text()
        for text in (*NOTES.values(), OLD_NOTE.splitlines()[-1]):
            if notes.count(text) != 1:
                yield f"{text!r} is in the notes {notes.count(text)} times"
        if self.rows("SELECT count(*) FROM snapshots") != [(0,)] or self.rows("PRAGMA integrity_check") != [("ok",)]:
            yield "a snapshot outlived its run, or the database is damaged"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1, help="of the first round; each further round adds one")
    options = parser.parse_args()
    PROCESSES.set_forkserver_preload(PRELOADED)
    states, failures = Counter(), 0
    for seed in range(options.seed, options.seed + options.rounds):
        with tempfile.TemporaryDirectory(prefix="meshtui-kill-", ignore_cleanup_errors=True) as folder:
            game = Round(Path(folder), seed)
            faults = game.play()
            states.update(state for (state,) in game.rows("SELECT state FROM proposals"))
        failures += bool(faults)
        print(f"seed {seed}: {'; '.join(faults) or 'ok'}", flush=True)
    print(f"{options.rounds} rounds, {failures} failed. Proposals ended as: {dict(states.most_common())}")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
