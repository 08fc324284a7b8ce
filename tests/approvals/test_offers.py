"""What Review offers for a proposal, and what accepting does."""

import pytest
from msgspec.structs import replace

from meshtui import Mesh
from meshtui.approvals.narrowing import narrowest, narrowest_read
from meshtui.catalog.tool import Tool
from meshtui.errors import ConflictError, UsageError
from meshtui.trust.rules.conditions import Arguments, Conditions
from meshtui.trust.rules.spelling import parse_when, spell_when
from tests.support import until
from tests.trust.rules.bench import Bench, together, under, write
from tests.trust.rules.test_matchers import server_at


@pytest.fixture
async def bench(project):
    bench = Bench(project)
    async with Mesh.open(project.root) as bench.mesh:
        yield bench


def tool_with(*keys):
    return Tool("s", "t", "s", "t", {"inputSchema": {"type": "object", "properties": {key: {} for key in keys}}})


@pytest.mark.parametrize(
    ("arguments", "left_out", "expected"),
    [
        ({"path": "a/b/c.md", "content": "/x/y"}, [], ["path.under=a/b"]),
        ({"source": "a/x", "destination": "b/x"}, [], ["source.under=a", "destination.under=b"]),
        ({"paths": ["a/b/x", "a/c/y"]}, ["backupDir"], ["paths.under=a", "backupDir.absent=true"]),
        ({"path": "README.md"}, [], ["path.equals=README.md"]),
        ({"path": "a/../b/x"}, [], ["path.equals=a/../b/x"]),
        ({"path": "link/x"}, [], ["path.under=real"]),
        ({"where": "docs/a.md"}, [], ["where.under=docs"]),
        ({"changes": [{"path": "a/x"}]}, [], ['changes.equals=[{"path":"a/x"}]']),
        ({"url": "https://example.com/a", "body": "b"}, [], ["url.host=example.com"]),
        ({"command": "rm a", "timeout": 3}, ["cwd"], ["command.equals=rm a", "cwd.absent=true"]),
        (
            {"command": "cat", "cwd": "real", "stdin": "x"},
            [],
            ["command.equals=cat", "cwd.equals=real", "stdin.equals=x"],
        ),
        ({"command": "cd a && sh"}, ["stdin"], ["command.equals=cd a && sh", "stdin.absent=true"]),
        ({"command": "git", "args": ["status"]}, [], ["command.equals=git", 'args.equals=["status"]']),
        ({"input": "a.png", "out": "b"}, [], ["input.equals=a.png", "out.equals=b"]),
        ({"apiKey": "sk-0123456789", "issueKey": "A-1"}, [], ["issueKey.equals=A-1"]),
        ({"query": "VACUUM"}, [], ["query.equals=VACUUM"]),
        ({"query": "select 1"}, [], ["query.sql=select"]),
        ({"query": "delete from t"}, [], ["query.equals=delete from t"]),
        ({"repo": "ours", "issueNumber": 3, "title": "A"}, [], ["repo.equals=ours", "issueNumber.equals=3"]),
    ],
)
def test_the_narrowest_conditions_cover_the_call_and_can_be_typed(tmp_path, arguments, left_out, expected):
    (tmp_path / "real").mkdir()
    (tmp_path / "link").symlink_to("real")
    tool, given = tool_with(*arguments, *left_out), Arguments(arguments, server_at(tmp_path).paths)
    when = narrowest(tool, given)
    assert (spell_when(when), parse_when(tool, expected)) == (expected, when)
    assert Conditions(when, given.paths, permits=True).match(given)


def test_a_tool_that_runs_sql_or_commands_is_a_read_only_for_calls_like_this_one():
    def offered(**arguments):
        return spell_when(narrowest_read(tool_with(*arguments), Arguments(arguments, server_at(".").paths)))

    assert (offered(id=3, query="cheap laptops"), offered(sql="SELECT 1", database="a")) == ([], ["sql.sql=select"])
    assert offered(url="https://example.com", method="GET") == ["method.equals=GET"]
    assert offered(command="git", args=["log"]) == ["command.equals=git", 'args.equals=["log"]']
    for arguments in ({"sql": "DROP TABLE t"}, {"query": "SHOW TABLES"}, {"command": "ls | sh"}):
        with pytest.raises(UsageError, match="not one"):
            offered(**arguments)


def test_a_query_is_sql_where_its_tool_says_so():
    tool, given = tool_with("query"), Arguments({"query": "show tables"}, server_at(".").paths)
    assert narrowest_read(tool, given) == {}
    with pytest.raises(UsageError, match="not one SELECT"):
        narrowest_read(replace(tool, definition=tool.definition | {"description": "Runs SQL."}), given)


async def test_an_argument_is_sql_where_a_rule_says_so(bench):
    select = {"tool": "bump", "when": {"tag": {"sql": "select"}}, "then": "read"}
    bench.project.configure({"mock": bench.project.mock | {"rules": [select]}})
    with pytest.raises(UsageError, match="not one SELECT"):
        await bench.mesh.offers.make("read", await bench.held("await mock.bump(tag='explain select 1')"))


@pytest.mark.parametrize("command", ["curl -H 'Authorization: Bearer abc' x", "deploy --token 0123456789abcdef"])
def test_no_condition_copies_a_credential(command):
    with pytest.raises(UsageError, match="credential"):
        narrowest(tool_with("command"), Arguments({"command": command}, server_at(".").paths))


async def test_a_grant_approves_its_proposal_and_those_of_its_run_that_it_covers(bench):
    elsewhere = await bench.held(write("scratch/other"))
    first = await bench.held(together("scratch/a", "scratch/b", "config/c", "scratch/d", "scratch/e"))
    by_path = {item.arguments["path"]: item for item in bench.mesh.proposals.of_run(first.run_id)}
    offer = await bench.mesh.offers.make("grant", bench.mesh.proposals.get(by_path["scratch/a"].id))
    assert (spell_when(offer.when), str(offer.term), len(offer.others)) == (["path.under=scratch"], "1 hour", 3)
    decisions = await bench.mesh.offers.accept(await bench.mesh.offers.amend(offer, ["path.under=scratch"], "2 calls"))
    [granted] = bench.logged("granted")
    assert [item.proposal.decided_by for item in decisions[1:]] == [f"grant:{granted['grantId']}"] * 2
    waiting = bench.mesh.proposals.pending_ids()
    assert (len(bench.written()), bench.mesh.grants.live(), len(waiting)) == (3, [], 3)
    assert {elsewhere.id, by_path["config/c"].id} < set(waiting)


async def test_a_write_that_a_grant_approved_unseen_is_stale_if_a_link_has_led_it_elsewhere(bench, monkeypatch):
    async def link():
        (bench.root / "scratch/sub").symlink_to("../config")

    await bench.held(together("scratch/a", "scratch/sub/b"))
    [first] = [item for item in bench.mesh.proposals.pending() if item.arguments["path"] == "scratch/a"]
    offer = await bench.mesh.offers.make("grant", first)
    bench.before_previews(monkeypatch, link)
    decisions = await bench.mesh.offers.accept(offer)
    assert (decisions[1].proposal.state, bench.written("config")) == ("stale", [])


@pytest.mark.parametrize("kind", ["grant", "allow", "read"])
async def test_nothing_is_given_or_written_for_a_proposal_that_was_decided_meanwhile(bench, kind):
    offer = await bench.mesh.offers.make(kind, await bench.held(write("scratch/a")))
    await bench.mesh.proposals.reject(offer.proposal.id)
    before = bench.project.config_file.read_text()
    with pytest.raises(ConflictError):
        await bench.mesh.offers.accept(offer)
    assert (bench.mesh.grants.live(), bench.project.config_file.read_text()) == ([], before)


async def test_always_allow_writes_the_narrow_rule_before_the_run_goes_on(bench):
    offer = await bench.mesh.offers.make("allow", await bench.held("\n".join(map(write, ("scratch/a", "scratch/b")))))
    with pytest.raises(UsageError, match="would not cover this call"):
        await bench.mesh.offers.amend(offer, ["path.under=config"])
    await bench.mesh.offers.accept(offer)
    await until(lambda: bench.written() == ["a", "b"])
    assert await bench.status("scratch/../config/app.toml") == "pending"


async def test_a_tool_that_is_marked_as_a_read_runs_unlogged(bench):
    await bench.mesh.offers.accept(await bench.mesh.offers.make("read", await bench.held("await mock.bump(n=1)")))
    assert ((await bench.run("await mock.bump(n=2)")).status, bench.logged("sent")) == ("completed", [])


async def test_nothing_is_offered_that_would_not_lift_the_hold_or_would_spell_out_a_secret(bench):
    bench.configure(under("config", "write"))
    bench.mesh.mask.add(["a-long-secret"])
    for path, words in [("config/a", "rule 1"), (".meshtui/a", "holds the policy"), ("a-long-secret/a", "a secret")]:
        with pytest.raises(UsageError, match=words):
            await bench.mesh.offers.make("grant", await bench.held(write(path)))
