"""What a write replaces is read from its server, checked again before it is sent, and can be put back."""

import asyncio
import json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from meshtui import Mesh
from meshtui.approvals.diffs import Diff, extent_of, keys_in_diff, mask_warning, true_diffs, unified, why_unknown
from meshtui.calls.call import Caller
from meshtui.errors import ConflictError
from meshtui.trust.preview import Preview
from meshtui.workspace.masking import Masker
from tests.approvals.wiki import Page, servers_of
from tests.support import MOCKS, core_of, first_id, hold, sql, until

WRITE = "await files.write_file(path='a.txt', content='new\\n')"
PAGES = {"command": [sys.executable, str(MOCKS / "pages.py"), "pages.json"]}
SAVE_PAGE = {"save_page": {"read": "fetch_page", "replaces": "text"}}


async def proposal_of(mesh, code):
    return mesh.proposals.get(first_id(await hold(mesh, code)))


def diff_of(proposal):
    return unified(true_diffs(proposal.preview, proposal.arguments), Masker())


async def applied(mesh, code):
    held = await hold(mesh, code)
    assert (await mesh.plans.approve((await mesh.plans.make(held.run_id)).id)).run.status == "completed"
    return held.run_id


async def undo(mesh, key):
    return [(item.state, item.why) for item in await mesh.undo.apply(await mesh.undo.prepare(key))]


async def test_an_overwrite_shows_what_it_drops_though_the_run_never_read_the_file(desk, folder):
    lines = [f"line {number}\n" for number in range(57)]
    (folder / "a.txt").write_text("".join(lines))
    held = await hold(desk, f"await files.write_file(path='a.txt', content={''.join(lines[:9])!r})")
    proposal = desk.proposals.get(first_id(held))
    extent = extent_of(true_diffs(proposal.preview, proposal.arguments))
    assert (extent.added, extent.removed, extent.is_large_removal, held.calls) == (0, 48, True, 1)
    assert diff_of(proposal).startswith("--- a.txt\n+++ a.txt\n@@ -7,51 +7,3 @@\n line 6\n")


texts = st.lists(st.sampled_from(["a\n", "b\n", "\n", "c\n" * 8]), max_size=12).map("".join)


@given(before=texts, after=texts)
def test_a_unified_diff_is_one_that_git_can_apply(tmp_path_factory, before, after):
    folder = tmp_path_factory.mktemp("patched")
    (folder / "f").write_text(before)
    if before != after:
        patch = unified([Diff("f", before, after)], Masker())
        subprocess.run(
            ["git", "apply", "-p0", "--unidiff-zero"], input=patch.encode(), cwd=folder, check=True, capture_output=True
        )
    assert (folder / "f").read_text() == after


@pytest.mark.parametrize(
    ("before", "meanwhile"),
    [(b"old\n", b"old\nmine\n"), (b"old\n", b"old\r\n"), (None, b""), (b"", None), (b"\xff1", b"\xff2")],
)
async def test_a_file_that_changes_while_its_write_waits_makes_it_stale(desk, folder, before, meanwhile):
    def put(data):
        (folder / "a.txt").unlink(missing_ok=True) if data is None else (folder / "a.txt").write_bytes(data)

    put(before)
    proposal = await proposal_of(desk, WRITE)
    put(meanwhile)
    assert (await desk.proposals.approve(proposal.id)).proposal.state == "stale"
    assert [path.read_bytes() for path in folder.iterdir()] == ([] if meanwhile is None else [meanwhile])


async def test_an_edit_that_aims_a_write_elsewhere_can_be_undone_there(desk, folder):
    (folder / "b.txt").write_text("b")
    proposal = await proposal_of(desk, WRITE)
    await desk.proposals.approve(proposal.id, {"path": "b.txt", "content": "edited"})
    await desk.get_run(proposal.run_id, None)
    assert (await undo(desk, proposal.id), (folder / "b.txt").read_text()) == ([("undone", "")], "b")


@pytest.mark.parametrize(("field", "state"), [("title", "stale"), ("body", "applied")])
async def test_a_record_is_compared_by_the_fields_that_the_write_sets(desk, wiki, field, state):
    proposal = await proposal_of(desk, "await wiki.update_page(id=1, title='Start')")
    assert diff_of(proposal).endswith('-"title": "Home"\n+"title": "Start"\n')
    setattr(wiki.pages[1], field, "mine")
    assert (await desk.proposals.approve(proposal.id)).proposal.state == state


@pytest.mark.parametrize(
    "settings",
    [{"tools": {"read_file": rule}} for rule in ("write", "allow", "deny", "secret")] + [{"rehearse": False}],
)
async def test_the_read_is_made_only_where_the_rules_call_it_a_read(project, desk, folder, settings):
    (folder / "a.txt").write_text("private")
    earlier = await proposal_of(desk, WRITE)
    project.configure(servers_of(project, **settings))
    proposal = await proposal_of(desk, WRITE)
    assert (diff_of(proposal), "previous content is unknown" in why_unknown(proposal)) == (None, True)
    states = [(await desk.proposals.approve(item.id)).proposal.state for item in (earlier, proposal)]
    assert states == ["stale", "applied"]


async def test_a_preview_ignores_tool_names_and_a_write_with_none_says_so(desk, folder):
    (folder / "a.txt").write_text("old\n")
    agent = desk.as_agent("tester")
    held = await agent.runs.start(WRITE, only_tools=await agent.tools.look_up("files.write_file")).outcome()
    assert "-old" in diff_of(desk.proposals.get(first_id(held)))
    assert why_unknown(await proposal_of(desk, "await mock.bump()")) == "The previous content is unknown."


@pytest.mark.parametrize(
    ("stored", "standing", "content"),
    [
        ({"p": {"text": "old", "views": 3}}, "found", "old"),
        ({"p": "[1,  2]"}, "found", "[1,  2]"),
        ({"p": {"error": "No such page."}}, "missing", None),
        ({"p": {"error": "502: host not found"}}, "unknown", "502: host not found"),
        ({"p": {"error": "The database is down."}}, "unknown", "The database is down."),
    ],
)
async def test_a_configured_preview_reads_the_field_or_the_unparsed_text(project, stored, standing, content):
    (project.root / "pages.json").write_text(json.dumps(stored))
    project.configure({"wiki": PAGES | {"previews": SAVE_PAGE}})
    async with Mesh.open(project.root) as mesh:
        preview = (await proposal_of(mesh, "await wiki.save_page(name='p', text='new', summary='why')")).preview
    assert (preview.source, preview.target) == ("wiki.fetch_page", {"name": "p"})
    assert (preview.standing, preview.content) == (standing, content)


async def test_a_configured_write_is_undone_by_what_was_read_back_unless_its_text_was_damaged(project):
    (project.root / "pages.json").write_text(
        json.dumps({"a": "old", "b": "caf\ufffd", "404": {"error": "404: locked"}})
    )
    project.configure({"wiki": PAGES | {"previews": SAVE_PAGE}})
    async with Mesh.open(project.root) as mesh:
        assert (await proposal_of(mesh, "await wiki.save_page(name='404', text='x')")).preview.standing == "unknown"
        run_id = await applied(mesh, "for name in 'ab':\n    await wiki.save_page(name=name, text='  new  ')")
        assert await undo(mesh, run_id) == [("left", "its previous content was not read faithfully"), ("undone", "")]
        assert [await mesh.call("wiki", "fetch_page", {"name": name}) for name in "ab"] == ["old", "new"]


@pytest.mark.parametrize(
    ("edits", "after"),
    [([("a", "b"), ("bb", "c")], "c\na\n"), ([("ab\r\na", "$&")], "$&\n"), ([(" ab", "c")], None)],
)
def test_the_reference_servers_edit_is_foreseen_only_where_it_is_exact(edits, after):
    preview = Preview("files.read_text_file", "read_text_file", {"path": "a"}, "edit", None, "found", "ab\r\na\r\n")
    assert preview.after({"edits": [{"oldText": old, "newText": new} for old, new in edits]}) == after


async def test_one_undo_restores_a_runs_files_exactly_and_lists_what_it_cannot(desk, folder):
    originals = {"a.txt": b"\xef\xbb\xbfone\r\ntwo", "b.txt": b"", "c.txt": b"c", "d.bin": b"\xff"}
    for name, data in originals.items():
        (folder / name).write_bytes(data)
    code = (
        f"for name in {[*originals, 'new.txt']}:\n    await files.write_file(path=name, content='x y')\n"
        "await files.edit_file(path='a.txt', old_text='y', new_text='z')\nawait mock.bump()"
    )
    run_id = await applied(desk, code)
    (folder / "c.txt").write_text("later")
    ready = await desk.undo.prepare(run_id)
    assert [(diff.before, diff.after) for diff in ready[0].diffs] == [("x z", "x y")]
    assert (folder / "a.txt").read_text() == "x z"
    assert [(item.target, item.state, item.why) for item in await desk.undo.apply(ready)] == [
        ("a.txt", "undone", ""),
        ("new.txt", "left", "the write created it, and files has no tool that deletes it"),
        ("d.bin", "left", "its previous content was not read faithfully"),
        ("c.txt", "left", "it has changed since it was written"),
        ("b.txt", "undone", ""),
        ("a.txt", "undone", ""),
        ("", "left", "meshtui knows no way to reverse this call"),
    ]
    assert [(folder / name).read_bytes() for name in originals] == [originals["a.txt"], b"", b"later", b"x y"]
    assert [entry.actor[:6] for entry in desk.audit.entries() if entry.event == "undone"] == ["person"] * 3
    assert (await undo(desk, run_id))[0] == ("undone before", "")


@pytest.mark.parametrize("change", ["content", "launch", "undone"])
async def test_undo_checks_again_after_it_has_been_shown(project, desk, folder, change):
    (folder / "a.txt").write_text("old")
    ready = await desk.undo.prepare(await applied(desk, WRITE))
    if change == "launch":
        project.configure(servers_of(project, paths=["."]))
        desk.servers.accept(desk.config.refresh().servers)
    elif change == "undone":
        await desk.undo.apply(ready)
    text = "mine" if change == "content" else "new\n"
    (folder / "a.txt").write_text(text)
    [done] = await desk.undo.apply(ready)
    assert (done.state, (folder / "a.txt").read_text()) == ("left", text)


async def test_records_are_restored_field_by_field_and_a_created_one_is_deleted(desk, wiki):
    code = (
        "await wiki.update_page(id=1, title='Start')\nawait wiki.update_page(id=1, title='Go')\n"
        "await wiki.set_page(id=5, title='Five')\nawait wiki.set_page(id=6, title='Six')"
    )
    run_id = await applied(desk, code)
    wiki.pages[1].body = wiki.pages[6].body = "mine"
    assert [state for state, _ in await undo(desk, run_id)] == ["left", "undone", "undone", "undone"]
    assert list(wiki.pages.values()) == [Page(id=1, title="Home", body="mine"), Page(id=6, title="Six", body="mine")]
    appended = await applied(desk, "await wiki.update_page(id=1, title='Start', append='!')")
    assert await undo(desk, appended) == [("left", "wiki.get_page does not show what append changed")]
    emptied = await applied(desk, "await wiki.update_page(id=1, title='Go', append='')")
    assert await undo(desk, emptied) == [("left", "wiki.get_page does not show what append changed")]


@pytest.mark.parametrize(("mode", "state"), [("audit", "undone"), ("direct", "left")])
async def test_a_logged_write_keeps_its_previous_content(project, desk, folder, mode, state):
    (folder / "a.txt").write_text("old")
    project.configure(servers_of(project), policy={"mode": mode})
    code = "import asyncio\nawait asyncio.gather(*[files.write_file(path='a.txt', content=n) for n in '123'])"
    report = await desk.as_agent("tester").run(code)
    assert ([state for state, _ in await undo(desk, report.run_id)], report.calls) == ([state] * 3, 3)
    assert ((folder / "a.txt").read_text() == "old") == (mode == "audit")


async def test_there_is_nothing_to_undo_for_a_write_that_was_not_sent(desk):
    held = await hold(desk, WRITE)
    for key in (held.run_id, first_id(held)):
        with pytest.raises(ConflictError, match="nothing to undo"):
            await desk.undo.prepare(key)


@pytest.mark.parametrize(("limit", "value"), [("DAYS_KEPT", -1), ("BYTES_KEPT", 1)])
async def test_previous_content_is_kept_within_limits_unless_its_write_still_waits(
    project, desk, monkeypatch, limit, value
):
    await applied(desk, WRITE)
    waiting = await proposal_of(desk, WRITE)
    monkeypatch.setattr(f"meshtui.trust.replacements.{limit}", value)
    core_of(desk).housekeeping.prune_if_possible()
    assert sql(project, "SELECT id FROM previews") == [(waiting.id,)]


async def test_nothing_is_kept_of_a_write_that_follows_a_secret(project, desk, folder):
    (folder / "a.txt").write_text("old")
    project.configure(
        servers_of(project, tools={"write_file": "allow"}) | {"mock": project.mock | {"tools": {"env": "secret"}}}
    )
    held = await hold(desk, f"await mock.env(name='HOME')\n{WRITE}\n1 / 0")
    await desk.proposals.approve(first_id(held))
    report = await desk.get_run(held.run_id, None)
    assert ("target" in report.writes[1], sql(project, "SELECT * FROM previews")) == (False, [])


async def test_an_edit_in_the_words_of_both_servers_hides_neither(desk, folder):
    (folder / "a.txt").write_text("teh title\nadmin = False\n")
    edit = {"path": "a.txt", "old_text": "False", "new_text": "True", "edits": [{"oldText": "teh", "newText": "the"}]}
    proposal = await proposal_of(desk, f"await files.edit_file({edit})")
    assert (diff_of(proposal), keys_in_diff(proposal)) == (None, [])
    assert "two edits" in why_unknown(proposal)


async def test_an_edit_that_changes_nothing_keeps_its_arguments_in_view(desk, folder):
    (folder / "a.txt").write_text("same")
    proposal = await proposal_of(desk, "await files.edit_file(path='a.txt', old_text='same', new_text='same')")
    assert keys_in_diff(proposal) == []


async def test_an_edit_is_not_planned_where_an_earlier_answer_decides_its_diff(desk, folder):
    (folder / "a.txt").write_text("x x")
    edit = "await files.edit_file(path='a.txt', old_text='x', new_text='y', replace_all=made['n'])"
    plan = await desk.plans.make((await hold(desk, f"made = await mock.bump(n=1)\n{edit}")).run_id)
    assert (plan.step_count, "decides what it changes" in plan.stopped) == (1, True)


@pytest.mark.parametrize("new", ["•••", "•••[1]", "another-secret"])
def test_a_line_whose_secret_changes_is_not_drawn_as_unchanged(new):
    (mask := Masker()).add(["the-first-secret", "another-secret"])
    text = unified([Diff("f", "KEY=the-first-secret\nN=0\n", f"KEY={new}\nN=1\n")], mask)
    assert "\n-KEY=•••[1]\n" in text
    assert "-secret" not in text


async def test_a_mask_that_is_written_back_is_pointed_out(desk, folder):
    (folder / "a.txt").write_text("KEY=value")
    proposal = await proposal_of(desk, "await files.write_file(path='a.txt', content='KEY=•••')")
    assert "the secret is lost" in mask_warning(proposal)
    assert [step.note for step in desk.plans.steps(await desk.plans.make(proposal.run_id))] == ["mask"]


async def test_an_undo_that_the_server_takes_and_ignores_is_not_called_done(desk, wiki):
    wiki.pages[1].title = ""
    run_id = await applied(desk, "await wiki.update_page(id=1, title='Start')")
    for _ in range(2):
        assert await undo(desk, run_id) == [
            ("left", "wiki.update_page was sent, but its target does not read as it did before")
        ]


async def test_an_undo_is_not_on_record_as_done_until_it_is(desk, wiki):
    run_id = await applied(desk, "await wiki.update_page(id=1, title='Start')")
    ready, pipeline = await desk.undo.prepare(run_id), core_of(desk).pipeline
    async with pipeline.turns.take("wiki", desk.proposals.get(ready[0].id).preview.turn, Caller()):
        undoing = asyncio.create_task(desk.undo.apply(ready))
        await until(lambda: any(entry.event == "undoing" for entry in desk.audit.entries()))
        assert desk.undo.is_possible(run_id)
    assert ((await undoing)[0].state, desk.undo.is_possible(run_id)) == ("undone", False)


async def test_undo_never_deletes_what_an_update_changed(desk, wiki):
    wiki.read_error = "Page 1 was not found."
    proposal = await proposal_of(desk, "await wiki.update_page(id=1, title='Start')")
    await desk.proposals.approve(proposal.id)
    await desk.get_run(proposal.run_id, None)
    assert await undo(desk, proposal.id) == [("left", "wiki.get_page did not find what wiki.update_page then changed")]


@pytest.mark.parametrize(
    ("pages", "name"), [({"p": {"text": "old", "colour": "red"}}, "p"), ({"titled": "old"}, "titled")]
)
async def test_a_text_is_not_restored_from_a_read_that_gives_more_or_less_than_is_stored(project, pages, name):
    (project.root / "pages.json").write_text(json.dumps(pages))
    project.configure({"wiki": PAGES | {"previews": SAVE_PAGE}})
    async with Mesh.open(project.root) as mesh:
        run_id = await applied(mesh, f"await wiki.save_page(name={name!r}, text='new')")
        assert await undo(mesh, run_id) == [("left", "it was not read back as it was written")]


async def test_of_two_writes_to_one_file_by_two_names_the_second_is_stale(desk, folder):
    (folder / "a.txt").write_text("old")
    (folder / "link").symlink_to("a.txt")
    code = "import asyncio\nawait asyncio.gather(*[files.write_file(path=n, content=n) for n in ('a.txt', 'link')])"
    decision = await desk.plans.approve((await desk.plans.make((await hold(desk, code)).run_id)).id)
    assert [item["state"] for item in decision.run.proposals] == ["applied", "stale"]
