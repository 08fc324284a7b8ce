import json
import os
import subprocess

import pytest

from tests.support import MESHTUI

pytestmark = pytest.mark.long

LOOP = "for name in 'abc':\n    await files.write_file(path=name, content='new\\n')"


@pytest.fixture
def files(project):
    folder = project.root / "data"
    folder.mkdir()
    for name in "abc":
        (folder / name).write_bytes(b"old\n")
    project.configure({"mock": project.mock, "files": {"inline": "filesystem", "cwd": "data", "paths": ["data"]}})
    return lambda: "".join((folder / name).read_text()[0] for name in "abc")


def held(project, code):
    return json.loads(project.cli("run", "--as-agent", "robot", "--json", "-c", code).stdout)


def test_a_run_is_planned_approved_and_undone_from_the_shell(project, files):
    run_id, diff = held(project, LOOP)["runId"], "--- a\n+++ a\n@@ -1,1 +1,1 @@\n-old\n+new\n"
    assert json.loads(project.cli("proposals", "--json").stdout)[0]["diff"] == diff
    assert "-old\n    +new" in project.cli("proposals").stdout
    plan = json.loads(project.cli("plan", run_id, "--json").stdout)
    first = {"step": 1, "server": "files", "tool": "write_file", "arguments": {"path": "a", "content": "new\n"}}
    assert (plan["runId"], plan["complete"], plan["stopped"]) == (run_id, True, None)
    assert (plan["steps"][0], len(plan["steps"])) == (first | {"diff": diff}, 3)
    assert "3. files.write_file  c" in project.cli("plan", plan["id"]).stdout
    assert (project.cli("approve", plan["id"], "--skip", "2").returncode, files()) == (0, "non")
    void = project.cli("approve", plan["id"])
    assert (void.returncode, "is void" in void.stderr) == (1, True)
    shown = project.cli("undo", run_id)
    assert (shown.returncode, "-new\n  +old" in shown.stdout, files()) == (1, True, "non")
    done = project.cli("undo", run_id, "--yes", "--json")
    assert (done.returncode, [item["state"] for item in json.loads(done.stdout)], files()) == (0, ["undone"] * 2, "ooo")


@pytest.mark.parametrize(("answer", "status", "left"), [(b"y\n", 0, "ooo"), (b"\n", 1, "noo")])
def test_in_a_terminal_undo_asks_first(project, files, answer, status, left):
    pty = pytest.importorskip("pty")
    proposal_id = held(project, LOOP)["proposals"][0]["id"]
    project.cli("approve", proposal_id)
    keyboard, terminal = pty.openpty()
    os.write(keyboard, answer)
    command = [*MESHTUI, "-C", str(project.root), "undo", proposal_id]
    done = subprocess.run(command, stdin=terminal, capture_output=True, text=True, timeout=120, check=False)
    for descriptor in (keyboard, terminal):
        os.close(descriptor)
    assert (done.returncode, "Undo 1 write?" in done.stderr, files()) == (status, True, left)


def test_a_plan_that_lapses_says_what_differed_and_exits_with_3(project):
    run_id = held(project, "is_real = await mock.bump(n=0) == {'n': 0}\nawait mock.bump(n=int(is_real))")["runId"]
    done = project.cli("approve", json.loads(project.cli("plan", run_id, "--json").stdout)["id"])
    assert (done.returncode, "another value for n" in done.stderr, project.writes) == (3, True, [{"n": 0}])


def test_rejecting_one_of_several_warns_and_skipping_lets_the_run_go_on(project):
    code = "import asyncio\nawait asyncio.gather(*[mock.bump(n=n) for n in range(3)])"
    first, second, _ = (item["id"] for item in held(project, code)["proposals"])
    assert project.cli("approve", first, "--skip", "1").returncode == 2
    skipped = project.cli("skip", first, "--reason", "Not now")
    assert (skipped.returncode, "skipped  mock.bump: Not now" in skipped.stdout) == (0, True)
    assert "1 other waiting write will be withdrawn. `meshtui skip`" in project.cli("reject", second).stderr


def test_a_spent_plan_is_not_offered_again(project):
    plan_id = json.loads(project.cli("plan", held(project, "await mock.bump(n=1)")["runId"], "--json").stdout)["id"]
    project.cli("approve", plan_id)
    done = project.cli("plan", plan_id)
    assert (done.returncode, "already approved" in done.stderr, done.stdout) == (1, True, "")


def test_plan_needs_no_id_while_only_one_run_waits(project, files):
    none = project.cli("plan")
    assert (none.returncode, "No run is waiting" in none.stderr) == (2, True)
    run_id = held(project, LOOP)["runId"]
    assert json.loads(project.cli("plan", "--json").stdout)["runId"] == run_id
    held(project, LOOP.replace("abc", "cb"))
    several = project.cli("plan")
    assert (several.returncode, "`meshtui proposals`" in several.stderr, files()) == (2, True, "ooo")
