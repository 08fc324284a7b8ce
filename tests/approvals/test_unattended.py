"""What agents wrote without being asked is summed up until the person marks it as seen."""

import threading

import pytest

from meshtui import Mesh
from meshtui.approvals import unattended
from meshtui.approvals.tally import Mark, Write, tally
from tests.approvals.wiki import servers_of
from tests.support import first_id, hold, sql, until

LONG = "".join(f"line {n}\n" for n in range(50))


@pytest.fixture
def audited(project, desk):
    project.configure(servers_of(project), policy={"mode": "audit"})
    return desk


async def work(mesh, code):
    report = await mesh.as_agent("tidy").run(code)
    assert report.status == "completed", report
    return report


async def lines(mesh):
    summary = await mesh.unattended.summary()
    return [(group.tool, group.place, group.effects) for group in summary.groups]


def write(target, *, is_path=True):
    return Write(target, 1, 0, "tidy", None, "files", "put", target, is_path, "new")


async def test_writes_are_summed_up_by_tool_and_folder_with_losses_first(audited, folder):
    for name in ("scratch", "config", "src"):
        (folder / name).mkdir()
    (folder / "config/app.toml").write_text("a = 1\n")
    (folder / "src/main.py").write_text(LONG)
    await work(
        audited,
        """\
await files.write_file(path="src/main.py", content="line 0\\n")
await files.write_file(path="scratch/../config/app.toml", content="a = 2\\n")
await wiki.create_page(title="Plans")
for n in range(4):
    await files.write_file(path=f"scratch/n{n}.md", content="x")
""",
    )
    assert await lines(audited) == [
        ("write_file", "src/", {"large removal": 1}),
        ("write_file", "config/", {"overwrite": 1}),
        ("create_page", "Plans", {"other": 1}),
        ("write_file", "scratch/", {"new": 4}),
    ]
    worst = (await audited.unattended.summary()).groups[0].writes[0]
    (folder / "src/main.py").write_text("changed since")
    [diff] = (await audited.unattended.change(worst)).diffs
    assert (worst.agent, worst.lines_lost, diff.before, diff.after) == ("tidy", 49, LONG, "line 0\n")


async def test_a_record_has_a_diff_and_a_write_with_no_preview_has_its_arguments(audited):
    await work(audited, "await wiki.update_page(id=1, title='Start')\nawait mock.bump(n=7)")
    first, second = [
        await audited.unattended.change(group.writes[0]) for group in (await audited.unattended.summary()).groups
    ]
    assert [(diff.before, diff.after) for diff in first.diffs] == [('"title": "Home"\n', '"title": "Start"\n')]
    assert (second.diffs, second.arguments) == ([], {"n": 7})


async def test_a_write_too_long_for_the_audit_log_still_has_its_target(audited):
    await work(audited, "await files.write_file(content='x' * 30_000, path='big.txt')")
    assert await lines(audited) == [("write_file", "./", {"new": 1})]


async def test_only_what_ran_unasked_and_did_not_fail_is_counted(project, desk):
    await desk.proposals.approve(first_id(await hold(desk)))
    await desk.run("await mock.bump(n=2)")
    project.configure(servers_of(project), policy={"mode": "audit"})
    await work(
        desk,
        """\
import asyncio
await mock.echo()
await asyncio.gather(*[wiki.delete_page(id=n) for n in (7, 1, 8)], return_exceptions=True)
""",
    )
    assert await lines(desk) == [("delete_page", "id 1", {"deletion": 1})]


async def test_a_write_that_got_no_answer_is_shown_as_such(audited):
    await audited.as_agent("tidy").run("await mock.crash()")
    assert await lines(audited) == [("crash", "", {"unanswered": 1})]


async def test_what_was_seen_stays_seen_for_other_processes_and_later_writes_do_not(project, audited):
    await work(audited, "await mock.bump(n=1)")
    earlier = await audited.unattended.summary()
    await work(audited, "await mock.bump(n=2)")
    shown = await audited.unattended.summary()
    await work(audited, "await mock.bump(n=3)")
    await audited.unattended.mark_seen(shown)
    await audited.unattended.mark_seen(earlier)
    async with Mesh.open(project.root) as restarted:
        assert await lines(restarted) == await lines(audited) == [("bump", "n 3", {"other": 1})]


async def test_a_log_that_was_emptied_and_uses_its_numbers_again_hides_nothing(project, audited):
    await work(audited, "for n in range(3):\n    await mock.bump(n=n)")
    await audited.unattended.mark_seen(await audited.unattended.summary())
    await work(audited, "await mock.bump(n=4)")
    outdated = await audited.unattended.summary()
    sql(project, "DELETE FROM audit")
    await work(audited, "await mock.bump(n=8)")
    assert await lines(audited) == [("bump", "n 8", {"other": 1})]
    await audited.unattended.mark_seen(await audited.unattended.summary())
    await audited.unattended.mark_seen(outdated)
    assert await lines(audited) == []
    sql(project, "DELETE FROM audit")
    await work(audited, "await mock.bump(n=9)")
    assert await lines(audited) == [("bump", "n 9", {"other": 1})]
    sql(project, "DELETE FROM audit")
    assert await lines(audited) == []


async def test_looking_does_not_make_a_deleted_database_again(project, audited):
    await work(audited, "await mock.bump(n=1)")
    project.delete_state()
    assert await lines(audited) == []


async def test_writes_of_several_runs_are_undone_newest_first(audited, folder):
    (folder / "a.txt").write_text("0")
    for n in (1, 2):
        await work(audited, f"await files.write_file(path='a.txt', content='{n}')\nawait mock.bump(n=1)")
    writes = [write for group in (await audited.unattended.summary()).groups for write in group.writes]
    done = await audited.undo.apply(await audited.undo.prepare_writes(sorted(writes, key=lambda write: write.number)))
    assert ([item.state for item in done], (folder / "a.txt").read_text()) == (["undone"] * 2 + ["left"] * 2, "0")
    assert await lines(audited) == [("bump", "n 1", {"other": 2}), ("write_file", "./", {"undone": 2})]


async def test_a_secret_in_a_logged_write_is_not_kept_with_it(project, audited):
    audited.mask.add(["hunter2hunter2"])
    await work(audited, "await files.write_file(path='a.txt', content='hunter2' * 2)")
    [(written,)] = sql(project, "SELECT written FROM previews")
    assert ("hunter2" in written, "a.txt" in written) == (False, True)


async def test_the_work_is_done_off_the_loop_in_turns_and_only_once(audited, monkeypatch):
    await work(audited, "for n in range(5):\n    await files.write_file(path=f'{n}.txt', content='x')")
    threads, measure = [], unattended.extent_of
    monkeypatch.setattr(unattended, "_TURN_SECONDS", 0)
    monkeypatch.setattr(unattended, "extent_of", lambda diffs: threads.append(threading.get_ident()) or measure(diffs))
    assert await lines(audited) == await lines(audited) == [("write_file", "./", {"new": 5})]
    assert (len(threads), threading.get_ident() in threads) == (5, False)


def test_many_folders_and_targets_go_under_wider_headings():
    writes = [write(f"docs/part{n}/index.md") for n in range(40)] + [write("/etc/hosts"), write("README.md")]
    writes += [write(f"issue {n}", is_path=False) for n in range(9)]
    groups = tally(writes, Mark()).groups
    assert {item.place: len(item.writes) for item in groups} == {"docs/": 40, "9 targets": 9, "/etc/": 1, "./": 1}


async def test_each_run_has_the_count_of_the_writes_that_it_has_done(project, desk):
    held = await hold(desk, "await mock.echo()\nfor n in range(2):\n    await mock.bump(n=n)")

    async def counts():
        runs = desk.history.recent(10)
        found = await desk.history.write_counts(runs)
        assert found == {run.id: len(desk.history.record(run.id).writes) for run in runs}
        return list(found.values())

    assert await counts() == [0]
    await desk.proposals.approve(first_id(held))
    await until(desk.proposals.pending_ids)
    assert await counts() == [1]
    await desk.run("for n in range(3):\n    await mock.bump(n=n)\nawait mock.crash()")
    assert await counts() == [4, 1]


async def test_a_statement_that_deletes_counts_as_a_deletion(audited):
    await work(audited, "await wiki.run_sql(sql='DROP TABLE t')")
    assert await lines(audited) == [("run_sql", "DROP TABLE t", {"deletion": 1})]
