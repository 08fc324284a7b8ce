import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from meshtui import Mesh

pytestmark = pytest.mark.long


@pytest.fixture
async def held(project):
    """The id of a proposal whose agent has left."""
    async with Mesh.open(project.root) as gateway:
        report = await gateway.as_agent("tester").run("await mock.bump(n=900, tag='a\\x1b[2J')", reason="to count")
    return report.proposals[0]["id"]


async def test_a_proposal_is_listed_edited_approved_and_audited(project, held):
    [listed] = json.loads(project.cli("proposals", "--json").stdout)
    assert listed.keys() >= {"id", "runId", "agent", "server", "tool", "arguments", "state"}
    text = project.cli("proposals").stdout
    assert ("to count" in text, '"n": 900' in text, "\x1b" in text) == (True, True, False)

    for wrong in ("{", "[]", '{"n": "wide"}'):
        assert project.cli("approve", held, "--args", wrong).returncode == 2
    done = project.cli("approve", held, "--args", '{"n": 300}')
    assert (done.returncode, "applied" in done.stdout, "took over" in done.stderr) == (0, True, True)
    assert project.writes == [{"n": 300}]

    log = [json.loads(line) for line in project.cli("audit").stdout.splitlines()]
    assert [entry["event"] for entry in log] == ["proposed", "approved", "running", "applied"]
    assert (log[1]["actor"].startswith("person"), log[1]["editedArguments"]) == (True, {"n": 300})


async def test_of_two_commands_at_once_one_approves_and_the_other_is_told(project, held):
    with ThreadPoolExecutor() as pool:
        winner, loser = sorted(pool.map(lambda _: project.cli("approve", held), "ab"), key=lambda done: done.returncode)
    assert (winner.returncode, loser.returncode, "already decided" in loser.stderr) == (0, 1, True)
    assert len(project.writes) == 1


async def test_a_rejection_is_kept_with_its_reason(project, held):
    assert project.cli("reject", held, "--reason", "not today").returncode == 0
    [listed] = json.loads(project.cli("proposals", "--all", "--json").stdout)
    assert (listed["state"], listed["outcome"], project.writes) == ("rejected", "not today", [])
