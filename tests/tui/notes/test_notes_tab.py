import pytest

from meshtui.notes.note import Target
from meshtui.servers.traffic.log import TrafficFilter
from meshtui.tui.requests import EditNote, OpenCode
from tests.support import until
from tests.tui.driving import open_app, see

ECHO = Target("mock", "echo")


async def edit(pilot, target=ECHO):
    await pilot.app.mesh.tools.settle(patience=None)
    await pilot.app.send(EditNote(target))
    await pilot.pause()
    return await pilot.app.show_tab("notes")


@pytest.mark.long
async def test_typing_is_previewed_in_the_stub_before_it_is_saved(project):
    async with open_app(project.root, size=(80, 24)) as pilot:
        tab, mesh = await edit(pilot), pilot.app.mesh
        await pilot.press(*"Zebra")
        await until(lambda: "Zebra" in tab.preview.view.text)
        assert "Zebra" not in mesh.tools.api(mesh.tools.all())
        await pilot.press("ctrl+s")
        await see(pilot, "1/7")
        assert mesh.notes.current_text(ECHO) == "Zebra"


@pytest.mark.long
async def test_an_outside_edit_is_taken_up_but_never_costs_a_draft_even_across_a_restart(project):
    path = project.root / ".meshtui/augmentations/mock.md"
    path.parent.mkdir()
    async with open_app(project.root) as pilot:
        tab = await edit(pilot)
        path.write_text("# mock.echo\n\nfirst\n")
        pilot.app.mesh.notes.reload()
        await until(lambda: tab.note.editor.text == "first")
        await pilot.press(*"my")
    path.write_text("# mock.echo\n\ntheirs\n")
    async with open_app(project.root) as pilot:
        tab, notes = await edit(pilot), pilot.app.mesh.notes
        await see(pilot, "The saved note has changed")
        assert tab.note.editor.text == "myfirst"
        await pilot.press("ctrl+s")
        await see(pilot, "Replace the newer note?")
        await pilot.press("y")
        await until(lambda: notes.text(ECHO) == "myfirst")
        assert [version.markdown for version in notes.history(ECHO)] == ["myfirst", "theirs"]


@pytest.mark.long
async def test_a_deleted_note_is_restored_from_its_history(project):
    async with open_app(project.root) as pilot:
        notes = pilot.app.mesh.notes
        await pilot.app.mesh.add_note("mock.echo", "Worth keeping.")
        await edit(pilot)
        await pilot.press("escape", "d")
        await see(pilot, "Delete the note")
        await pilot.press("y")
        await see(pilot, "deleted")
        await pilot.press("ctrl+g")
        await see(pilot, "+ Worth keeping.")
        await pilot.press("enter")
        await see(pilot, "unsaved")
        await pilot.press("ctrl+s")
        await until(lambda: notes.text(ECHO) == "Worth keeping.")


async def test_a_draft_from_the_last_result_has_an_example_that_runs(project, monkeypatch):
    async with open_app(project.root) as pilot:
        mesh = pilot.app.mesh
        await mesh.call("mock", "echo", {"rows": [{"id": 1}]})
        await until(lambda: any(row.seconds for row in mesh.traffic.exchanges(TrafficFilter(method="call"), 1)))
        tab = await edit(pilot)
        await pilot.press("ctrl+l")
        await until(lambda: "`rows[].id`: int" in tab.note.editor.text)
        sent = []

        async def send(request):
            sent.append(request)

        monkeypatch.setattr(pilot.app, "send", send)
        await pilot.press("ctrl+r")
        (request,) = await until(lambda: sent)
        assert isinstance(request, OpenCode)
        assert request.is_example
        assert (await mesh.run(request.code)).result == {"rows": [{"id": 1}]}


@pytest.mark.long
async def test_an_example_cannot_write_and_leaves_no_variables(project):
    code = "import operator\nkept = await mock.echo()\nawait operator.methodcaller('bu' + 'mp', n=1)(mock)"
    async with open_app(project.root) as pilot:
        await pilot.app.mesh.add_note("mock.echo", f"```python\n{code}\n```")
        await edit(pilot)
        await pilot.press("ctrl+r")
        await see(pilot, "writes are off")
        assert (pilot.app.query_one("CodeTab").variables.names, project.writes) == ([], [])


@pytest.mark.long
async def test_a_note_on_a_glob_covers_its_tools(project):
    async with open_app(project.root) as pilot:
        await edit(pilot)
        await pilot.press("escape", "n")
        await see(pilot, "Note on a glob")
        await pilot.press(*"mock.e*", "enter")
        await see(pilot, "─ mock.e* ─")
        await pilot.press("x", "ctrl+s")
        await see(pilot, "2/7")


async def test_a_draft_from_a_write_marks_its_example_as_one(project):
    async with open_app(project.root) as pilot:
        await pilot.app.mesh.call("mock", "bump", {"n": 1})
        await until(
            lambda: any(row.answer_size for row in pilot.app.mesh.traffic.exchanges(TrafficFilter(tool="bump"), 1))
        )
        await pilot.app.send(EditNote(Target("mock", "bump")))
        await pilot.press("ctrl+l")
        await until(lambda: "# This call is a write" in pilot.app.query_one("NotePane").editor.text)
