import json
import stat

import pytest

from meshtui import Mesh
from meshtui.errors import ArgumentError, UsageError
from meshtui.gateway.tools import AgentTools
from meshtui.text import clip, one_line
from meshtui.workspace.masking import Masker
from tests.support import first_id, hold, sql

TOKEN = "tok-4f9a8b7c6d5e"
PHRASE = "correct-horse-battery"


def files_holding(project, text):
    files = [path for path in (project.root / ".meshtui" / "state").rglob("*") if path.is_file()]
    return [path.name for path in files if text.encode() in path.read_bytes()]


@pytest.mark.long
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
        with pytest.raises(UsageError, match="decided singly"):
            await mesh.offers.make("allow", proposal)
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


async def read_secret(project, code):
    """Gives the report of a run whose first call, to a secret tool, is held. Its gateway has gone."""
    project.configure({"mock": project.mock | {"env": {"WORDS": PHRASE}, "tools": {"env": "secret", "reply": "allow"}}})
    async with Mesh.open(project.root) as gateway:
        return await hold(gateway, f"it = await mock.env(name='WORDS')\n{code}")


@pytest.mark.long
@pytest.mark.parametrize("ending", ["it", "raise ValueError(it)"])
async def test_whoever_takes_a_secret_run_over_is_not_shown_its_output(project, ending):
    held = await read_secret(project, f"print(it)\n{ending}")
    done = project.cli("approve", first_id(held), "--json")
    assert (json.loads(done.stdout)[0]["state"], PHRASE in done.stdout + done.stderr) == ("applied", False)
    async with Mesh.open(project.root) as mesh:
        assert (await mesh.as_agent("tester").get_run(held.run_id)).output == f"{PHRASE}\n"


async def test_what_follows_a_secret_stays_out_of_the_audit_log(project):
    code = "await mesh.raw('mock', 'reply', {'result': {'isError': True, 'content': [{'type': 'text', 'text': it}]}})"
    held = await read_secret(project, f"{code}\nawait mock.bump(tag=it)")
    async with Mesh.open(project.root) as person:
        second = (await person.proposals.approve(first_id(held))).run.proposals[1]["id"]
        await person.proposals.approve(second, {"tag": PHRASE, "n": 1})
    log = project.cli("audit").stdout
    assert (log.count('"applied"'), log.count('"failed"'), PHRASE in log) == (2, 1, False)


@pytest.mark.long
async def test_a_secret_that_no_agent_collects_is_erased_after_a_day(project):
    project.cli("approve", first_id(await read_secret(project, "it")))
    for hours, is_kept in ((23, True), (25, False)):
        sql(project, "UPDATE runs SET ended_at = strftime('%s') - ?", hours * 3600)
        project.cli("proposals")
        assert bool(files_holding(project, PHRASE)) is is_kept


@pytest.mark.parametrize("limit", [500, 1_000, 8_000])
@pytest.mark.parametrize("rule", ["allow", "write"])
async def test_a_token_that_lies_across_a_cut_is_masked_whole(project, monkeypatch, limit, rule):
    monkeypatch.setenv("ACCOUNT", TOKEN)
    project.configure({"mock": project.mock | {"env": {"ACCOUNT": "${ACCOUNT}"}, "tools": {"fail": rule}}})
    code = f"await mock.fail(message='x' * {limit - len(TOKEN) + 1} + await mock.env(name='ACCOUNT') + 'y' * 99)"
    async with Mesh.open(project.root) as mesh:
        report = await mesh.as_agent("tester").run(code)
        for proposal_id in mesh.proposals.pending_ids():
            await mesh.proposals.approve(proposal_id)
        final = await mesh.as_agent("tester").get_run(report.run_id, None)
    stored = sql(
        project, "SELECT detail FROM audit UNION SELECT outcome FROM proposals UNION SELECT progress FROM runs"
    )
    assert (final.error.type, TOKEN[:4] in f"{final} {stored}") == ("ToolError", False)


@pytest.mark.parametrize("cut", [clip, one_line])
def test_a_secret_is_masked_even_where_it_was_cut_before_it_could_be(cut):
    mask = Masker()
    mask.add([TOKEN])
    for limit in range(10, 10 + len(TOKEN)):
        assert TOKEN[:4] not in mask(cut(f"sent {TOKEN} and more", limit))
    assert mask("it took… a while") == "it took… a while"


@pytest.mark.parametrize("secret", ['with "quotes" in', "back\\slash\nand line", "ünïcode-sécret"])
def test_every_spelling_is_masked_inside_a_nested_value(secret):
    mask = Masker()
    mask.add([secret])
    for spelling in mask.spellings:
        assert mask.value([{"a": f"<{spelling}>"}]) == [{"a": "<•••>"}]
    assert mask.value([clip(secret, 6)])[0].startswith("•••…")


@pytest.mark.parametrize("rules", [{}, {"env": "secret"}])
async def test_a_secret_in_place_of_a_tools_name_stays_out_of_the_audit_log(project, rules):
    variable = "WORDS" if rules else "API_TOKEN"
    project.configure({"mock": project.mock | {"env": {variable: TOKEN}, "tools": rules}, "other": project.mock})
    async with Mesh.open(project.root) as mesh:
        code = f"await mesh.call('other', 'x' * 190 + await mock.env(name='{variable}'))"
        report = await mesh.as_agent("tester").runs.start(code, only_server="mock").outcome()
        if rules:
            await mesh.proposals.approve(first_id(report))
            await mesh.get_run(report.run_id, None)
    [(name,)] = sql(project, "SELECT tool FROM audit WHERE event = 'refused'")
    assert TOKEN[:6] not in name
