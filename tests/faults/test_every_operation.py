"""Fails the Nth storage operation of a run that is held, approved and finished, for every N."""

import asyncio
import itertools
import json
import logging
from collections import Counter
from contextlib import suppress

import pytest

from meshtui import Mesh, MeshError
from meshtui.gateway.tools import AgentTools
from tests.faults.failing_storage import FailingStorage
from tests.support import sql, until

CODE = "await mock.echo()\nawait logged.bump(tag='logged {n}')\nawait mock.bump(tag='held {n}')\n'done'"
PATIENCE_SECONDS = 0.02


@pytest.fixture(autouse=True)
def hurried(monkeypatch):
    monkeypatch.setattr("meshtui.workspace.state.PATIENCE_SECONDS", PATIENCE_SECONDS)
    monkeypatch.setattr("meshtui.mesh.housekeeping.POLL_SECONDS", 0.004)
    # Their operations would take the place of the run's own in the count.
    monkeypatch.setattr("meshtui.mesh.housekeeping.SWEEP_SECONDS", 3600)
    monkeypatch.setattr("meshtui.mesh.housekeeping.PRUNE_SECONDS", 3600)
    monkeypatch.setattr("meshtui.runs.runner.LIVENESS_SECONDS", 0.02)
    monkeypatch.setattr("meshtui.calls.ledger.QUIET_SECONDS", 0.01)


class Play:
    """One agent and one person, each with a core of their own, as in two processes."""

    def __init__(self, project, gateway, person, agent_leaves):
        self.project, self.person, self.agent_leaves = project, person, agent_leaves
        self.agent = AgentTools(gateway.as_agent("tester"))
        self.storage = FailingStorage(gateway, person)

    async def ask(self, tool, **arguments):
        """Asks again where the gateway could only say that storage had failed."""
        while (answer := await self.agent.call(tool, arguments)).report is None:
            assert "disk is full" in answer.text
        return json.loads(answer.text)

    async def once(self, number):
        report = await self.ask("execute-code", code=CODE.format(n=number))
        if report["status"] == "pending":
            if self.agent_leaves:
                sql(self.project, "UPDATE runs SET owner = 'gone' WHERE id = ?", report["runId"])
            await self.approve(report["proposals"][0]["id"])
        while report["status"] in ("pending", "running"):
            report = await self.ask("get-run", runId=report["runId"], waitSeconds=30)
        self.storage.mend()
        await until(
            lambda: sql(self.project, "SELECT ended_at FROM runs WHERE id = ?", report["runId"]) not in ([], [(None,)])
        )
        return report

    async def approve(self, proposal_id):
        while sql(self.project, "SELECT state FROM proposals WHERE id = ?", proposal_id) == [("pending",)]:
            assert not self.sent(proposal_id), "A write was sent before it was approved."
            # Only an expected error may reach a host, which shows its message.
            with suppress(MeshError):
                await self.person.proposals.approve(proposal_id)

    def sent(self, proposal_id):
        [(tag,)] = sql(self.project, "SELECT request ->> '$.arguments.tag' FROM proposals WHERE id = ?", proposal_id)
        return {"tag": tag} in self.project.writes

    def check(self, number, report):
        sent = Counter(write["tag"].split()[0] for write in self.project.writes if write["tag"].endswith(f" {number}"))
        log = sql(self.project, "SELECT server, event FROM audit WHERE run_id = ? ORDER BY number", report["runId"])
        expected = [("logged", event) for event in ("sent", "applied") if sent["logged"]]
        expected += [("mock", event) for event in ("proposed", "approved", "running", "applied") if sent["held"]]
        assert (max(sent.values(), default=0) <= 1, log) == (True, expected), report
        if report["status"] == "completed":
            assert (report["result"], sent) == ("done", {"logged": 1, "held": 1})
        else:
            # It may fail only before its write is held, and must then say why, and what it had sent.
            assert ("disk is full" in report["error"]["message"], sent["held"]) == (True, 0), report
            assert [write["server"] for write in report.get("writes", ())] == ["logged"] * sent["logged"]
        assert sql(self.project, "SELECT status FROM runs WHERE id = ?", report["runId"]) == [(report["status"],)]
        assert sql(self.project, "SELECT * FROM snapshots") == []
        assert sql(self.project, "SELECT id FROM proposals WHERE state != 'applied'") == []


@pytest.mark.long
@pytest.mark.parametrize("agent_leaves", [False, True], ids=["sent by its owner", "taken over"])
@pytest.mark.parametrize("seconds", [0, PATIENCE_SECONDS * 2.5], ids=["once", "for a stretch"])
async def test_a_run_survives_the_failure_of_any_storage_operation(project, caplog, seconds, agent_leaves):
    project.configure({"mock": project.mock, "logged": project.mock | {"tools": {"bump": "allow"}}})
    async with Mesh.open(project.root) as gateway, Mesh.open(project.root) as person:
        play, endings = Play(project, gateway, person, agent_leaves), Counter()
        play.check(0, await play.once(0))
        for number in itertools.count(1):
            play.storage.fail_at(number, seconds)
            async with asyncio.timeout(60):
                report = await play.once(number)
            play.check(number, report)
            endings[report["status"]] += 1
            if not play.storage.has_failed:
                break
    assert endings["completed"] > 50, endings
    assert [record.getMessage() for record in caplog.records if record.levelno >= logging.ERROR] == []
    print(f"{number - 1} operations: {dict(endings)}")
