import json
import stat

import pytest

from meshtui import Mesh
from meshtui.errors import ArgumentError, RefusedError
from meshtui.gateway.tools import AgentTools

TOKEN = "tok-4f9a8b7c6d5e"
PHRASE = "correct-horse-battery"


def files_holding(project, text):
    files = [path for path in (project.root / ".meshtui" / "state").rglob("*") if path.is_file()]
    return [path.name for path in files if text.encode() in path.read_bytes()]


async def test_a_variable_is_masked_everywhere_and_still_sent_exactly(project, monkeypatch):
    monkeypatch.setenv("ACCOUNT", TOKEN)
    project.configure({"mock": project.mock | {"env": {"ACCOUNT": "${ACCOUNT}"}}})
    code = "it = await mock.env(name='ACCOUNT')\nprint(it)\nawait mock.bump(tag=it)\nraise ValueError(it)"
    async with Mesh.open(project.root) as mesh:
        agent = AgentTools(mesh.as_agent("tester"))
        held = await agent.call("execute-code", {"code": code})
        [proposal] = mesh.proposals.pending()
        shown = [project.cli("proposals").stdout, project.cli("proposals", "--json").stdout]
        with pytest.raises(ArgumentError, match="stands for a secret"):
            await mesh.proposals.approve(proposal.id, {"tag": "•••", "n": 1})
        await mesh.proposals.approve(proposal.id)
        ended = await agent.call("get-run", {"runId": proposal.run_id, "waitSeconds": 60})
    for text in (held.text, ended.text, *shown, project.cli("audit").stdout):
        assert TOKEN not in text
        assert "•••" in text or json.dumps("•••") in text
    assert project.writes == [{"tag": TOKEN}]


async def test_a_secret_result_leaves_no_trace_once_the_agent_has_its_report(project):
    project.configure({"mock": project.mock | {"env": {"WORDS": PHRASE}, "tools": {"env": "secret"}}})
    code = "it = await mock.env(name='WORDS')\nprint(it * 500)\nawait mock.echo(a=it)\nawait mock.bump(n=1)\nit"
    async with Mesh.open(project.root) as mesh:
        agent = mesh.as_agent("tester")
        held = await agent.run(code)
        [proposal] = mesh.proposals.pending()
        assert not mesh.proposals.can_always_allow(proposal)
        with pytest.raises(RefusedError):
            await mesh.proposals.always_allow(proposal.id)
        await mesh.proposals.approve(proposal.id)
        await mesh.proposals.approve((await agent.get_run(held.run_id, None)).proposals[1]["id"])
        assert (await agent.get_run(held.run_id, None)).result == PHRASE
        again = await agent.get_run(held.run_id)
        assert (again.result, again.output, "erased" in again.warnings[0]) == (None, "", True)
        assert files_holding(project, PHRASE) == []
    assert files_holding(project, PHRASE) == []


async def test_the_state_folder_is_private_and_ignores_itself(mesh):
    folder = mesh.workspace.state_folder
    assert (stat.S_IMODE(folder.stat().st_mode), (folder / ".gitignore").read_text()) == (0o700, "*\n")
