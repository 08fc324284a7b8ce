import json

import pytest

from meshtui.assistant.batch import Batch
from meshtui.assistant.errors import ModelError
from meshtui.assistant.settings import resolve
from tests.assistant.scripted_model import Reply, running


@pytest.mark.long
async def test_a_batch_keeps_questions_apart_writes_nothing_and_resumes(project, model, mesh):
    project.configure(assistant=model.settings(), policy={"mode": "direct"})
    questions = project.root / "questions.txt"
    questions.write_text("\ufeff# A remark\r\nFirst?\r\n\r\nSecond?\r\nFirst?")
    batch = Batch(mesh, resolve(mesh), questions)
    model.replies += [running("await mock.bump(n=1)"), Reply("One."), Reply(status=429)]
    with pytest.raises(ModelError, match="rate limit"):
        [record async for record in batch.run()]
    with batch.answers_file.open("a") as file:
        file.write('{"question": "Sec')
    model.replies += [Reply("Two."), Reply("One again.")]
    assert [record["answer"] async for record in batch.run()] == ["Two.", "One again."]
    assert ("First?" in model.requests[3], batch.remaining(), project.writes) == (False, {}, [])
    assert json.loads(batch.answers_file.read_text().splitlines()[0])["calls"][0]["state"] == "failed"


@pytest.mark.long
def test_the_command_prints_the_answer_and_exits_with_3_for_a_held_write(project, model):
    model.replies += [running("await mock.bump(n=1)", thinking="Hm."), Reply("It \x1b[2J waits.")]
    done = project.cli("ask", "Bump it.")
    assert (done.returncode, done.stdout) == (3, "It \\x1b[2J waits.\n")
    assert all(part in done.stderr for part in ("Hm.", "await mock.bump(n=1)", "meshtui approve p_"))


@pytest.mark.long
async def test_a_batch_feeds_the_decision_log(project, model, mesh):
    questions = project.root / "questions.txt"
    questions.write_text("Say it back.")
    model.replies += [
        Reply(calls=[("discover-tools", {"query": "echo it"})]),
        running("await mock.echo()"),
        Reply("Ok."),
    ]
    assert len([record async for record in Batch(mesh, resolve(mesh), questions).run()]) == 1
    assert "echo it" in project.cli("search-report", "--json").stdout
