"""Rules on arguments, as an agent's calls meet them."""

import json
import threading

import pytest

from meshtui.errors import ConfigError
from meshtui.tap.secrets import SecretTools
from meshtui.trust.rules import sql
from meshtui.workspace.config.parsing import parse_config
from meshtui.workspace.config.rules import ArgumentRule
from tests.trust.rules.bench import rule, under, write


@pytest.mark.parametrize(
    ("table", "rules", "status"),
    [
        ({}, [under("scratch")], "completed"),
        ({}, [under("config")], "pending"),
        ({}, [under("scratch", tool="edit_*")], "pending"),
        ({"write_file": "write"}, [under("scratch", tool="write_*")], "completed"),
        ({"write_file": "allow"}, [under("scratch", "write")], "pending"),
        ({"write_file": "allow"}, [under("config", "deny")], "completed"),
        ({}, [under("scratch"), under(".", "write")], "pending"),
        ({}, [under("scratch", "secret"), under(".", "deny")], "failed"),
        ({"write_file": "secret"}, [under("scratch")], "pending"),
        ({"write_file": "secret"}, [under("scratch", "deny")], "failed"),
        ({"*": "deny"}, [under("scratch")], "failed"),
    ],
)
async def test_the_strictest_matching_rule_wins_but_not_over_a_closed_tool(bench, table, rules, status):
    bench.configure(*rules, tools=table)
    assert (await bench.status("scratch/a"), bench.written()) == (status, ["a"] if status == "completed" else [])


async def test_the_log_and_the_proposal_name_the_rule_that_decided(bench):
    bench.configure(under("scratch"), under("config", "write"), rule("deny", content={"equals": "bad"}))
    await bench.run(write("scratch/a"))
    met, missed = await bench.held(write("config/a")), await bench.held(write("a"))
    refused = await bench.run("await files.write_file(path='scratch/a', content='bad')")
    assert [bench.logged(event)[0]["rule"] for event in ("sent", "proposed", "refused")] == [
        "rule 1 of files (allow: write_file when path is under scratch/)",
        met.request.rule,
        'rule 3 of files (deny: write_file when content is "bad")',
    ]
    assert met.request.rule.startswith("rule 2 ") and "rule 3 of files" in refused.error.message
    assert missed.request.doubt == "rule 1 does not match: it applies only if path is under scratch/"
    assert [len(entry["changes"]) for entry in bench.logged("policy-changed")] == [3]


async def test_no_rule_lifts_read_only_mode_or_the_tripwire_even_through_a_link(bench):
    (bench.root / "scratch/link").symlink_to("../.meshtui")
    bench.configure(under("."))
    for path in (".meshtui/config.toml", "scratch/link/config.toml"):
        assert "holds the policy" in (await bench.held(write(path))).request.held_because
    bench.configure(under("."), mode="read-only")
    assert await bench.status("scratch/a") == "failed"


async def test_a_link_that_is_made_while_a_logged_write_waits_sends_it_to_review(bench, monkeypatch):
    async def link():
        (bench.root / "scratch/sub").symlink_to("../config")

    bench.configure(under("scratch"))
    bench.before_previews(monkeypatch, link)
    assert (await bench.status("scratch/sub/a"), bench.written("config"), bench.logged("sent")) == ("pending", [], [])


async def test_a_link_into_a_denied_folder_that_is_made_while_a_proposal_waits_stops_its_approval(bench):
    bench.configure(under("config", "deny"))
    proposal = await bench.held(write("scratch/sub/a"))
    (bench.root / "scratch/sub").symlink_to("../config")
    with pytest.raises(PermissionError, match="rule 1 of files"):
        await bench.mesh.proposals.approve(proposal.id)
    assert bench.written("config") == []


@pytest.mark.parametrize("closing", [under("config", "secret", "read_file"), under("config", "secret")])
async def test_no_preview_reads_what_a_rule_keeps_secret_for_those_arguments(bench, closing):
    for folder in ("scratch", "config"):
        (bench.root / folder / "a").write_text("old text")
    bench.configure(closing)
    assert (await bench.held(write("scratch/a"))).request.preview.content == "old text"
    assert "old text" not in repr(await bench.held(write("config/a")))


async def test_a_result_that_is_secret_by_its_arguments_is_not_kept(bench):
    (bench.root / "config/key").write_text("the-hidden-words")
    bench.configure(under("config", "secret", "read_file"), rule("deny", "read_file", path={"equals": "config/key"}))
    bench.mesh.config.refresh()
    assert (await bench.mesh.run("await files.read_file(path='config/key')")).has_secret
    assert (await bench.held("await files.read_file(path='config/other')")).request.secret
    tool = await bench.mesh.calls.live_tool("files", "read_file")
    assert (await bench.mesh.calls.send(tool, {"path": "config/key"}, unchecked=True)).call.verdict.access.is_secret
    tapped = SecretTools(bench.mesh.config, "files")
    assert (tapped.exist(), tapped.include("read_file"), tapped.include("write_file")) == (True, True, False)


async def test_sql_is_parsed_off_the_event_loop(bench, monkeypatch):
    threads, judge = [], sql._judge
    monkeypatch.setattr(sql, "_judge", lambda *given: threads.append(threading.current_thread()) or judge(*given))
    sql.is_select.cache_clear()
    bench.configure(rule("allow", content={"sql": "select"}))
    await bench.grant("old_text.sql=select", tool="files.edit_file")
    await bench.run("await files.write_file(path='a', content='SELECT 1')")
    await bench.run("await files.edit_file(path='b', old_text='SELECT 2', new_text='')")
    assert (len(bench.logged("sent")), len(threads), threading.current_thread() in threads) == (2, 2, False)


HEAD = '# Mine.\n[servers.files]\ninline = "filesystem"\n\n[[servers.files.rules]]\ntool = "a"\nthen = "read"\n\n'
RULE = '[[servers.files.rules]]\ntool = "write_file"\nwhen = {}\nthen = "allow"\n'


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        (RULE.format('{ path = { undr = "docs" } }'), 11, "rules.2.when.path.undr: unknown key. Did you mean under?"),
        (RULE.format('{ path = "docs" }'), 11, "should name an argument and a matcher"),
        (RULE.format("{ path = {} }"), 11, "needs a matcher"),
        (RULE.format('{ path = { under = "docs/*" } }'), 11, "no glob or variable"),
        (RULE.format('{ path = { under = "" } }'), 11, "should name a folder"),
        (RULE.format('{ n = { max = "3" } }'), 11, "should be a number"),
        (RULE.format("{ n = { equals = 2026-01-01 } }"), 11, "should be a JSON value"),
        (RULE.format("{ n = { one_of = [] } }"), 11, "at least 1"),
        (RULE.format('{ url = { host = "https://example.com" } }'), 11, "a host alone"),
        (RULE.format('{ c = { command = "git status" } }'), 11, "a list of words"),
        (RULE.format('{ c = { command = ["git status"] } }'), 11, "a list of words"),
        (RULE.format('{ q = { sql = "insert" } }'), 11, "should be 'select'"),
        (RULE.format("{}").replace("allow", "alow"), 12, "Did you mean allow?"),
        (RULE.format("{}").replace("when", "whn"), 11, "Did you mean when?"),
        ('[[servers.files.rules]]\ntool = "a"\n', 9, "then: is missing"),
        ('[servers.b]\nurl = "http://b"\n[servers.b.rules]\ntool = "a"\n', 11, "[[servers.b.rules]]"),
        ('[servers.b]\nurl = "http://b"\nrules = [\n{tool = "a", then = "read"},\n{tool = "a"},\n]\n', 13, "rules.2"),
        ('[servers.b]\nurl = "http://b"\npath_base = "${HOME}"\n', 11, "no glob or variable"),
    ],
)
def test_a_bad_rule_is_an_error_that_names_its_line(text, line, words):
    with pytest.raises(ConfigError) as caught:
        parse_config(HEAD + text, "config.toml")
    assert f"config.toml, line {line}: " in str(caught.value) and words in str(caught.value)


async def test_a_bad_rule_closes_what_good_rules_and_grants_had_opened(bench):
    bench.configure(under("scratch"))
    await bench.grant("path.under=config")
    assert [await bench.status(path) for path in ("scratch/a", "config/a")] == ["completed"] * 2
    bench.configure(under("scratch"), under("config", "dny"))
    assert [await bench.status(path) for path in ("scratch/b", "config/b")] == ["pending"] * 2
    command = bench.project.cli("grants")
    assert command.returncode == 2 and ", line " in command.stderr


async def test_edits_keep_rules_with_their_server_and_comments_with_their_table(project, mesh):
    other = '# The other one.\n[servers.b]\nurl = "http://b"\n'
    project.config_file.write_text(HEAD + other)
    for _ in range(2):
        mesh.config_editor.add_rule("files", ArgumentRule(**under("docs")))
    grown = HEAD + RULE.format('{ path = { under = "docs" } }') + "\n" + other
    assert project.config_file.read_text() == grown
    settings = mesh.config.current.servers["files"].model_dump(exclude_unset=True)
    mesh.config_editor.update_server("files", settings, new_id="disk")
    assert project.config_file.read_text() == grown.replace("servers.files", "servers.disk")
    mesh.config_editor.remove_server("disk")
    assert project.config_file.read_text() == "# Mine.\n\n" + other


async def test_a_rule_is_added_to_a_server_that_is_written_on_one_line(project, mesh):
    project.config_file.write_text('# Mine.\nservers = { files = { inline = "filesystem" } }\n')
    mesh.config_editor.add_rule("files", added := ArgumentRule(**under("docs")))
    assert mesh.config.current.servers["files"].rules == [added]


@pytest.mark.long
async def test_the_doctor_warns_of_rules_that_cannot_work(bench):
    rules = [under("scratch"), rule("allow", pth={"under": "a"}), under("a", tool="writeFile")]
    bench.configure(*rules, under("a", tool="edit_file"), tools={"edit_*": "deny"})
    bench.mesh.config.refresh()
    found = [item.message for item in await bench.mesh.diagnose("files") if item.message.startswith("Rule")]
    assert [message[:6] for message in found] == ["Rule 2", "Rule 3", "Rule 4"]
    assert "Did you mean path?" in found[0] and "Did you mean write_file?" in found[1] and "never applies" in found[2]
    bench.project.configure({"mock": bench.project.mock | {"rules": [under("a", tool="bump")]}})
    assert "Set path_base" in bench.project.cli("doctor").stdout


@pytest.mark.long
async def test_explain_says_what_a_call_would_meet_and_sends_and_spends_nothing(bench):
    bench.configure(under("scratch"), under("private", "deny", "read_file"))
    grant = await bench.grant("path.under=config", calls=1)
    entries = len(list(bench.mesh.audit.entries()))
    for tool, path, action, words in [
        ("write_file", "scratch/a", "log", "rule 1 of files"),
        ("write_file", "config/a", "log", grant.id),
        ("write_file", "scratch/../a", "hold", "it has .. or ~"),
        ("read_file", "a", "run", "readOnlyHint"),
        ("read_file", "~/a", "refuse", "rule 2 of files"),
    ]:
        answer = json.loads(bench.project.cli("explain", "files", tool, f"path={path}", "--json").stdout)
        assert answer["action"] == action and words in answer["because"]
    assert (len(list(bench.mesh.audit.entries())), bench.mesh.grants.live()[0].used, bench.written()) == (
        entries,
        0,
        [],
    )


async def test_a_link_into_a_denied_folder_that_is_made_after_the_approval_makes_it_stale(bench, monkeypatch):
    async def link():
        (bench.root / "scratch/sub").symlink_to("../config")

    bench.configure(under("config", "deny"))
    proposal = await bench.held(write("scratch/sub/a"))
    bench.before_previews(monkeypatch, link)
    assert ((await bench.mesh.proposals.approve(proposal.id)).proposal.state, bench.written("config")) == ("stale", [])
