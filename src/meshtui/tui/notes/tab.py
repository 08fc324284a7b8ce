"""The Notes tab: what people and agents have written down about tools."""

import asyncio
import time

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container
from textual.timer import Timer

from meshtui.events import NotesChanged, ToolsChanged
from meshtui.notes.document import code_blocks
from meshtui.notes.drafts import from_last_result, template
from meshtui.notes.note import Target, Version
from meshtui.text import visible
from meshtui.tui.connected import stylesheet
from meshtui.tui.notes.coverage import Coverage
from meshtui.tui.notes.editor import NotePane, PreviewPane
from meshtui.tui.notes.history import History
from meshtui.tui.requests import EditNote, OpenCode, TabRequest
from meshtui.tui.tab import Tab
from meshtui.tui.widgets.dialogs import Choose, Confirm, Prompt
from meshtui.tui.widgets.text_editor import DRAFT_SECONDS

PREVIEW_SECONDS = 0.15


class NotesTab(Tab):
    DEFAULT_CSS = stylesheet(__file__)
    BINDINGS = [
        Binding("ctrl+s", "save", "Save", id="notes.save", tooltip="Save the note"),
        Binding("ctrl+r,f5,ctrl+j,ctrl+enter", "run", "Run", id="notes.run", tooltip="Run the note's Python example"),
        Binding("ctrl+l", "draft", "Draft", id="notes.draft", tooltip="Draft the note from the tool's last result"),
        Binding("ctrl+g", "history", "History", id="notes.history", tooltip="Compare and restore earlier versions"),
        Binding("n", "new", "Glob", id="notes.new", tooltip="Write a note on a glob of tools"),
        Binding("d", "delete", "Delete", id="notes.delete", tooltip="Delete the note"),
        Binding("ctrl+t", "discard", "Discard", id="notes.discard", tooltip="Discard the unsaved draft"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.coverage, self.note, self.preview = Coverage(), NotePane(), PreviewPane()
        self._previewing: Timer | None = None

    def compose(self) -> ComposeResult:
        yield self.coverage
        yield Container(self.note, self.preview, id="note-and-preview")

    def on_mount(self) -> None:
        self.refresh_on(self._follow, NotesChanged, ToolsChanged)

    def enter(self) -> None:
        self._follow()
        super().enter()

    async def receive(self, request: TabRequest) -> None:
        if isinstance(request, EditNote):
            self._edit(request.target)

    def on_rows_moved(self) -> None:
        self._open_selected()

    def on_input_changed(self) -> None:
        self._open_selected()

    def on_rows_chosen(self) -> None:
        self.note.enter()

    def on_text_area_changed(self) -> None:
        if self._previewing is None:
            self._previewing = self.set_timer(PREVIEW_SECONDS, self._preview)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action == "discard":
            return self.note.editor.has_draft
        return self.note.target is not None or action not in ("save", "run", "draft", "history", "new", "delete")

    def action_save(self) -> None:
        self.attempt(self.note.save)

    def action_discard(self) -> None:
        self.note.discard_draft()
        self.app.notify("The draft was discarded. ctrl+z in the editor brings it back.")

    def action_run(self) -> None:
        async def run() -> None:
            blocks = code_blocks(self.note.editor.text, ("python", "py", "python3"))
            if not blocks:
                self.app.notify("This note has no Python example. Put one in a ```python block.", severity="warning")
                return
            labels = [self.line(block, limit=55) for block in blocks]
            index = 0 if len(blocks) == 1 else await self.app.push_screen_wait(Choose("Run which example?", labels))
            if index is not None:
                await self.workbench.send(OpenCode(blocks[index], "example", is_example=True))

        self.attempt(run)

    def action_draft(self) -> None:
        async def draft(target: Target) -> None:
            tool = next((tool for tool in self.mesh.tools.all(target.server) if Target.of(tool) == target), None)
            if tool is None:
                self.app.notify("A draft comes from the result of one tool. Choose a tool in the list.")
                return
            is_write = self.mesh.tools.kind(tool) == "write"
            text = await asyncio.to_thread(from_last_result, tool, self.mesh.traffic, is_write=is_write)
            if self.note.target == target:
                outline = text or visible(self.mesh.mask(template(tool)))
                self.note.set_text(f"{self.note.editor.text.rstrip()}\n\n{outline}".lstrip("\n"))
                self.note.enter()
                empty = f"No result of {tool.name} is on record, so this is an empty outline."
                self.app.notify("Drafted from the last result. Take out any private data." if text else empty)

        if target := self.note.target:
            self.attempt(lambda: draft(target), group="draft")

    def action_history(self) -> None:
        async def choose(target: Target) -> None:
            versions, saved = self.mesh.notes.history(target), self.mesh.notes.text(target)
            if saved != (versions[0].markdown if versions else ""):
                versions.insert(0, Version(0, time.time(), target, "the file now", saved))
            if not versions:
                self.app.notify(f"{target} has never had a note.")
            elif version := await self.app.push_screen_wait(History(versions, self.note.editor.text)):
                self.note.set_text(visible(self.mesh.mask(version.markdown), keep_spaces=True))
                self.note.enter()
                self.app.notify("That version is in the editor. Save to restore it.")

        if target := self.note.target:
            self.attempt(lambda: choose(target))

    def action_new(self) -> None:
        async def ask(server: str) -> None:
            prompt = Prompt("Note on a glob of tools", f"{server}.*", hint=f"For example, {server}.list_*")
            if name := await self.app.push_screen_wait(prompt):
                self._edit(self.mesh.notes.target(name))

        if target := self.note.target:
            self.attempt(lambda: ask(target.server))

    def action_delete(self) -> None:
        async def delete(target: Target) -> None:
            question = Confirm(f"Delete the note on {target}?", "The history can restore it.", "Delete")
            if not (saved := self.mesh.notes.text(target)):
                self.app.notify(f"{target} has no note of meshtui's. CodeMesh's files are never changed.")
            elif await self.app.push_screen_wait(question):
                await self.mesh.notes.save(target, "", author=self.mesh.identity.actor, replacing=saved)

        if target := self.note.target:
            self.attempt(lambda: delete(target))

    def _edit(self, target: Target) -> None:
        self.coverage.extra = target
        self.coverage.action_clear_filter()
        self.coverage.reload(select=target)
        self._open_selected()
        self.note.enter()

    def _follow(self) -> None:
        if not self.display:
            return
        if self.note.editor.has_draft:
            # The open note keeps its row, even while its server restarts and lists no tools.
            self.coverage.extra = self.note.target
        self.coverage.reload()
        self._open_selected()
        self.note.follow_file()
        self._preview()

    def _open_selected(self) -> None:
        selected = self.coverage.rows.selected
        target = selected.target if selected else None
        if target != self.note.target or target is None:
            self.note.open(target)
            self.preview.view.scroll_home(animate=False)
            self._preview()

    def _preview(self) -> None:
        self._previewing = None
        target = self.note.target
        if target is None or target.server in self.mesh.servers:
            self.preview.show(target, self.note.editor.text)
        if (editor := self.note.editor).has_focus:
            # The note ends the stub, so both are scrolled to about the same distance from their ends.
            below, view = editor.document.line_count - 1 - editor.cursor_location[0], self.preview.view
            spare = max(below - view.size.height // 2, 0)
            self.call_after_refresh(lambda: view.scroll_to(y=view.max_scroll_y - spare, animate=False))
        self.set_timer(DRAFT_SECONDS, self.coverage.rows.refresh)
        self.refresh_bindings()
