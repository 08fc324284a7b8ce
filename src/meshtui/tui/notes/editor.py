"""The text of one note, and the stub that it will appear in."""

from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content
from textual.widgets import Static

from meshtui.errors import ConflictError, MeshError
from meshtui.notes.note import Target, covers
from meshtui.text import visible
from meshtui.tui.tab import Pane
from meshtui.tui.widgets.dialogs import Confirm
from meshtui.tui.widgets.text_editor import Drafts, TextEditor
from meshtui.tui.widgets.text_view import TextView

_PLACEHOLDER = "What should an agent know? Write Markdown, or press ctrl+l to start from the last result."


def draft_key(target: Target) -> str:
    return f"note {target!r}"


class NotePane(Pane):
    TITLE = "Note"
    HELP = (
        "Markdown that agents read beside the tool's types, and that search looks through. Say what comes back, and "
        "give a Python example in a fenced block.\n\nUnsaved text is kept as a draft, also when you quit. If the file "
        "changes meanwhile, the draft stays, and saving asks first. To delete a note, save it empty."
    )
    BINDINGS = [Binding("escape", "leave", "List", id="notes.leave", tooltip="Go back to the list")]

    def __init__(self) -> None:
        super().__init__()
        self.editor = TextEditor(language="markdown", placeholder=_PLACEHOLDER, highlight_cursor_line=False)
        self.target: Target | None = None
        self._base = ""
        """The saved note that the text in the editor started from."""
        self._is_base_stored = False
        self._warning = Static(classes="warning")

    def compose(self) -> ComposeResult:
        yield self._warning
        yield self.editor

    def open(self, target: Target | None) -> None:
        self.target, self.editor.disabled = target, target is None
        if target is None:
            self.editor.open("no note", "")
        else:
            saved = self.mesh.notes.text(target)
            self.editor.open(draft_key(target), self._shown(saved))
            base = Drafts(self.mesh.workspace).get(f"base of {draft_key(target)}") if self.editor.has_draft else None
            self._base, self._is_base_stored = saved if base is None else base, False
        self._describe()

    def follow_file(self) -> None:
        """Take up an outside edit, unless that would lose a draft."""
        if self.target and self.mesh.notes.text(self.target) != self._base and not self.editor.has_draft:
            self.open(self.target)
        self._describe()

    def set_text(self, text: str) -> None:
        """Replace the whole text, as one edit that can be undone."""
        self.editor.history.checkpoint()
        self.editor.replace(text, (0, 0), self.editor.document.end)
        self.editor.move_cursor((0, 0))

    def discard_draft(self) -> None:
        if self.target:
            self._base, self._is_base_stored = self.mesh.notes.text(self.target), False
            self.set_text(self._shown(self._base))
            self.editor.mark_saved()

    async def save(self) -> None:
        if (target := self.target) is None:
            return
        notes, text, author = self.mesh.notes, self.editor.text, self.mesh.identity.actor
        try:
            await notes.save(target, text, author=author, replacing=self._base)
        except ConflictError as error:
            question = Confirm("Replace the newer note?", f"{error} That version stays in the history.", "Replace")
            if not await self.app.push_screen_wait(question):
                return
            await notes.save(target, text, author=author)
        self.editor.mark_saved()
        Drafts(self.mesh.workspace).drop(f"base of {draft_key(target)}")
        self._base, self._is_base_stored = notes.text(target), False
        self._describe()
        self.app.notify(f"Saved the note on {target}." if self._base else "Deleted. The history can restore it.")

    def on_text_area_changed(self) -> None:
        if self.target and self.editor.has_draft and not self._is_base_stored:
            self._is_base_stored = True
            try:
                Drafts(self.mesh.workspace).put(f"base of {draft_key(self.target)}", self._base)
            except MeshError as error:
                self.app.notify(str(error), severity="error")
        self._describe()

    def action_leave(self) -> None:
        self.screen.minimize()
        self.screen.focus_previous()

    def _shown(self, text: str) -> str:
        return visible(self.mesh.mask(text), keep_spaces=True)

    def _describe(self) -> None:
        state = Content.styled("unsaved", "$text-warning") if self.editor.has_draft else ""
        self.set_title(str(self.target or self.TITLE), state)
        warning = ""
        if self.target and self.mesh.notes.text(self.target) != self._base:
            warning = "⚠ The saved note has changed since this draft began. ctrl+g compares them."
        elif self.target and self._shown(self._base) != self._base:
            warning = "⚠ Secrets are masked and hidden characters spelled out. Saving keeps them that way."
        self._warning.display = bool(warning)
        self._warning.update(Content(warning))


class PreviewPane(Pane):
    TITLE = "What the agent sees"
    HELP = (
        "The stub that get-tool-apis returns, with the note as it stands in the editor. For a note on a server or a "
        "glob, the first tool that it covers is shown."
    )

    def __init__(self) -> None:
        super().__init__()
        self.view = TextView(empty="The stub appears here once the server has listed a tool that the note covers.")

    def compose(self) -> ComposeResult:
        yield self.view

    def show(self, target: Target | None, markdown: str) -> None:
        mesh = self.mesh
        covered = (tool for tool in mesh.tools.all(target.server) if covers(target, tool)) if target else iter(())
        tool = next(covered, None)
        if target is None or tool is None:
            self.view.show("")
            return
        try:
            with mesh.notes.supposing(target, markdown):
                self.view.show(mesh.tools.api([tool]), "python", keep_place=True)
        except MeshError as error:
            self.view.show(str(error))
        self.set_title(self.TITLE, f"{len(self.view.text):,} characters")
