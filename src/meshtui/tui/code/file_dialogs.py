"""The dialogs that take a buffer to and from files and history. Call them from a worker."""

import time
from pathlib import Path
from typing import Any

from textual.content import Content
from textual.screen import Screen

from meshtui.catalog.names import camel_case, snake_case
from meshtui.editor.export import export_script
from meshtui.editor.snippets import saved_snippets, snippet_path
from meshtui.errors import ConflictError, UsageError
from meshtui.tui.code.editor_pane import EditorPane
from meshtui.tui.code.picker import Picker
from meshtui.tui.widgets.dialogs import Choose, Confirm, Prompt

RUNS_LISTED = 200
_SIGNS = {"completed": ("✓", "$text-success"), "failed": ("✗", "$text-error")}


async def save(pane: EditorPane, *, ask: bool) -> None:
    buffer, workspace = pane.buffer, pane.mesh.workspace
    path = None if ask else buffer.path
    if path is None:
        hint = "A name saves it in .meshtui/snippets/. A path with a slash saves it there."
        name = await pane.app.push_screen_wait(Prompt("Save the snippet", hint=hint))
        if not name:
            return
        path = snippet_path(workspace, name)
    try:
        pane.buffers.save(buffer, path)
    except ConflictError:
        if not await _settle(pane, path):
            return
    pane.list_buffers()
    is_snippet = path.resolve().parent == workspace.snippets_folder.resolve()
    pane.notify(f"Saved {path.name}. It also runs with: meshtui run {path.stem}" if is_snippet else f"Saved {path}.")


async def _settle(pane: EditorPane, path: Path) -> bool:
    """Ask the person about a conflict with the file, and return whether the file was replaced."""
    buffer = pane.buffer
    is_own = path.resolve() == buffer.path
    options = ["Open the file as it is now, and keep my text in another buffer", "Replace the file with my text"]
    title = f"{path.name} {'was changed outside this editor' if is_own else 'exists'}"
    choice = await pane.app.push_screen_wait(Choose(title, [Content(option) for option in options]))
    if choice == 1:
        pane.buffers.save(buffer, path, overwrite=True)
    elif choice == 0:
        if is_own:
            pane.buffers.detach(buffer)
        await pane.open_file(path)
    return choice == 1


async def close(pane: EditorPane) -> None:
    buffer = pane.buffer
    question: Screen[Any] = Confirm(
        f"Close {buffer.name}?", "It has text that is not saved, which would be gone.", "Discard"
    )
    if not (buffer.is_changed and buffer.text.strip()) or await pane.app.push_screen_wait(question):
        pane.buffers.close(buffer)
        await pane.show(pane.buffers.last_used)


async def choose_file(pane: EditorPane) -> None:
    workspace, buffers = pane.mesh.workspace, list(pane.buffers.all)
    files = [path for path in saved_snippets(workspace) if all(path.resolve() != item.path for item in buffers)]
    rows = [(item.name, "open") for item in buffers] + [(path.name, "saved snippet") for path in files]
    labels = [Content.assemble(pane.line(name), "  ", (kind, "$text-muted")) for name, kind in rows]
    choice = await pane.app.push_screen_wait(Picker("Open", labels, "A name, or the path of any file"))
    if isinstance(choice, str):
        path = snippet_path(workspace, choice)
        if not (found := next((item for item in (workspace.root / choice, path) if item.is_file()), None)):
            raise UsageError(f"There is no file {path}.")
        await pane.open_file(found)
    elif choice is not None:
        await (pane.show(buffers[choice]) if choice < len(buffers) else pane.open_file(files[choice - len(buffers)]))


async def choose_past_run(pane: EditorPane) -> None:
    history = pane.mesh.history
    runs = [run for run in history.recent(RUNS_LISTED) if run.agent is None]
    if not runs:
        raise UsageError("You have run nothing yet. Agents' runs are in Activity.")
    labels = [
        Content.assemble(
            _SIGNS.get(run.status, ("-", "$text-muted")),
            (time.strftime(" %d %b %H:%M  ", time.localtime(run.started_at)), "$text-muted"),
            pane.line(run.title),
        )
        for run in runs
    ]

    def code_of(index: int) -> str:
        return history.record(runs[index].id).request.code.lstrip("\n")

    choice = await pane.app.push_screen_wait(Picker("History", labels, "Filter", code_of))
    if isinstance(choice, int):
        await pane.open_code(code_of(choice), time.strftime("run of %H:%M", time.localtime(runs[choice].started_at)))


async def export(pane: EditorPane) -> None:
    buffer, mesh = pane.buffer, pane.mesh
    servers = {name: key for key, name in mesh.tools.server_names().items()}
    spellings = {spelling: key for name, key in servers.items() for spelling in (key, camel_case(name))} | servers
    script = export_script(buffer.text, mesh.workspace.root, spellings)
    pane.workbench.save(script, f"{snake_case(Path(buffer.name).stem)}_script.py")
