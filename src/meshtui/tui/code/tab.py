"""The Code tab: the editor, the API of the call under its cursor, and the last run."""

from functools import partial
from pathlib import Path

from textual.app import ComposeResult
from textual.binding import Binding

from meshtui.editor import lines
from meshtui.editor.variables import Variables
from meshtui.errors import MeshError
from meshtui.mesh.runs import StartedRun
from meshtui.runs.check.finding import Finding
from meshtui.runs.records import RunRecord
from meshtui.text import count
from meshtui.tui.code import file_dialogs
from meshtui.tui.code.api_pane import ApiPane
from meshtui.tui.code.editor import CodeEditor
from meshtui.tui.code.editor_pane import EditorPane
from meshtui.tui.code.run_pane import RunPane
from meshtui.tui.code.tests_pane import TestsPane
from meshtui.tui.connected import stylesheet
from meshtui.tui.requests import InsertCode, OpenCode, OpenFile, TabRequest
from meshtui.tui.tab import SAVE_TEST, Tab
from meshtui.tui.widgets.timeline import Timeline


class CodeTab(Tab):
    DEFAULT_CSS = stylesheet(__file__)
    BINDINGS = [
        Binding("ctrl+r,f5,ctrl+j,ctrl+enter", "run", "Run", id="code.run", tooltip="Run the selection, or all"),
        Binding("escape", "cancel", "Cancel", id="code.cancel", tooltip="Cancel the run"),
        Binding("escape", "cross", "Move between the editor and the result", id="code.cross", show=False),
        Binding(
            "ctrl+g", "go_to_problem", "Problem", id="code.problem", tooltip="Go to the failing line or next problem"
        ),
        Binding("ctrl+s", "save", "Save", id="code.save", tooltip="Save the snippet"),
        SAVE_TEST,
        Binding(
            "ctrl+backslash,shift+f5", "run_tests", "Tests", id="code.tests", key_display="^\\", tooltip="Run all tests"
        ),
        Binding("ctrl+l", "open", "Open", id="code.open", tooltip="Open a buffer, a saved snippet or a file"),
        Binding("ctrl+n", "new_buffer", "New", id="code.new", tooltip="Start a new buffer", show=False),
        Binding("f3", "history", "History", id="code.history", tooltip="Open the code of a past run"),
        Binding("ctrl+t,ctrl+pagedown", "step_buffer(1)", "Next buffer", id="code.next", show=False),
        Binding(
            "ctrl+circumflex_accent,alt+t,ctrl+pageup",
            "step_buffer(-1)",
            "Previous buffer",
            id="code.previous",
            show=False,
        ),
        # The letters are for terminals that send no alt keys. They work wherever no text is being typed.
        Binding("X,alt+w", "close_buffer", "Close the buffer (alt+w in the editor)", id="code.close", show=False),
        Binding(
            "S,alt+s", "save(True)", "Save under another name (alt+s in the editor)", id="code.save_as", show=False
        ),
        Binding(
            "E,alt+e",
            "export",
            "Export as a script for full Python (alt+e in the editor)",
            id="code.export",
            show=False,
        ),
        Binding("f12,alt+r", "reset", "Reset the variables", id="code.reset", show=False),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.variables = Variables()
        self.api = ApiPane()
        self.editing = EditorPane(self.mesh.editor.buffers(), self.variables, self.api.show)
        self.outcome = RunPane()
        self.tests = TestsPane(self._open_at)
        """Shown in place of the last run while the tab has the class `-tests`."""
        self._run: StartedRun | None = None
        self._ran_in: CodeEditor | None = None

    def compose(self) -> ComposeResult:
        yield from (self.editing, self.api, self.outcome, self.tests)

    def on_mount(self) -> None:
        for problem in self.editing.buffers.problems:
            self.notify(problem, severity="error")

    async def receive(self, request: TabRequest) -> None:
        try:
            match request:
                case InsertCode(code):
                    self.editing.editor.insert_line(code)
                    self.editing.enter()
                case OpenFile(path):
                    await self.editing.open_file(path)
                case OpenCode(code, name, is_example):
                    await self.editing.open_code(code, name)
                    if is_example:
                        self._start(self.editing.editor.text, is_example=True)
        except MeshError as error:
            self.notify(str(error), severity="error")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action == "go_to_problem":
            return bool(self.editing.editor.problems or (self._ran_in and self._ran_in.failure))
        if action == "save_test":
            return self.outcome.record is not None and self._run is None and not self.has_class("-tests")
        return {"cancel": self._run is not None, "cross": self._run is None}.get(action, True)

    async def on_timeline_chosen(self, event: Timeline.Chosen) -> None:
        if event.call.line and (editor := await self._return_to_run()):
            editor.move_cursor((event.call.line - 1, 0), center=True)

    def action_run(self) -> None:
        self.editing.follow_file()
        editor = self.editing.editor
        start, end = sorted(map(editor.offset_of, editor.selection))
        self._start(lines.placed(editor.text, start, end) if editor.selected_text.strip() else editor.text)

    def action_cancel(self) -> None:
        if self._run:
            self.mesh.history.cancel(self._run.record.id)

    def action_cross(self) -> None:
        self.screen.minimize()
        if self.editing.has_focus_within:
            (self.tests if self.has_class("-tests") else self.outcome).enter()
        else:
            self.editing.enter()

    async def action_go_to_problem(self) -> None:
        if self._ran_in and self._ran_in.failure:
            await self._return_to_run()
        editor = self.editing.editor
        places = [(item.line - 1, item.column - 1) for item in editor.problems]
        here = editor.cursor_location
        if places:
            later = (place for place in sorted(places) if place > here)
            editor.move_cursor(
                places[0] if editor.failure and here != places[0] else next(later, places[0]), center=True
            )
        editor.focus()

    def action_reset(self) -> None:
        self.notify(f"Forgot {count(len(self.variables.names), 'variable')}.")
        self.variables.reset()
        self._variables_changed()

    def action_save(self, ask: bool = False) -> None:
        self.attempt(partial(file_dialogs.save, self.editing, ask=ask))

    def action_save_test(self) -> None:
        from meshtui.tui.save_test import save_test

        async def save(record: RunRecord) -> None:
            path = self._ran_in.buffer.path if self._ran_in else None
            await save_test(self, await self.mesh.test_drafts.of_run(record, path.stem if path else ""))

        if self.outcome.record:
            self.attempt(partial(save, self.outcome.record), group="test")

    def action_run_tests(self) -> None:
        folder = self.mesh.workspace.tests_folder.resolve()
        for buffer in self.editing.buffers.all:
            if buffer.is_changed and buffer.path and buffer.path.is_relative_to(folder):
                self.notify(f"{buffer.name} has unsaved changes, and is run as it is on disk.", severity="warning")
        self.screen.minimize()
        self.tests.enter()
        self.tests.run_all()

    def action_open(self) -> None:
        self.attempt(partial(file_dialogs.choose_file, self.editing))

    def action_history(self) -> None:
        self.attempt(partial(file_dialogs.choose_past_run, self.editing))

    def action_export(self) -> None:
        self.attempt(partial(file_dialogs.export, self.editing))

    def action_close_buffer(self) -> None:
        self.attempt(partial(file_dialogs.close, self.editing))

    async def action_new_buffer(self) -> None:
        await self.editing.new_buffer()

    async def action_step_buffer(self, step: int) -> None:
        buffers = self.editing.buffers.all
        await self.editing.show(buffers[(buffers.index(self.editing.buffer) + step) % len(buffers)])

    def _start(self, code: str, *, is_example: bool = False) -> None:
        if self._run:
            self.notify("A run is still going. Escape cancels it.", severity="warning")
        elif not code.strip():
            self.notify("There is nothing to run yet.")
        else:
            self.editing.assistance.dismiss()
            self.editing.store()
            try:
                # An agent may have written an example. It must not write, nor leave functions for later runs to call.
                notebook = None if is_example else self.variables.notebook
                self._run = self.mesh.runs.start(code, notebook=notebook, read_only=is_example)
            except MeshError as error:
                self.notify(str(error), severity="error")
                return
            if self.tests.has_focus_within:
                self.editing.enter()
            self.remove_class("-tests")
            editor = self._ran_in = self.editing.editor
            editor.mark(editor.findings, None)
            self.outcome.begin(self._run.record)
            self.refresh_bindings()
            self.attempt(partial(self._see_through, self._run, editor, editor.text))

    async def _see_through(self, run: StartedRun, editor: CodeEditor, text: str) -> None:
        record, notebook = run.record, self.variables.notebook
        before = notebook.state
        try:
            await run.outcome()
            if notebook is self.variables.notebook and notebook.state is not before:
                self.variables.note(record.request.code)
            error = record.error
            if error and error.line and editor.text == text and error.line <= editor.document.line_count:
                column = len(lines.margin(editor.document[error.line - 1])) + 1
                editor.mark(editor.findings, Finding(error.line, column, error.type, f"{error.type}: {error.message}"))
            self._variables_changed()
            await self.outcome.finish(record)
        finally:
            self._run = None
        self.refresh_bindings()

    async def _open_at(self, path: Path, line: int | None) -> None:
        await self.editing.open_file(path)
        if line:
            self.editing.editor.move_cursor((line - 1, 0), center=True)

    async def _return_to_run(self) -> CodeEditor | None:
        """Show the editor of the last run and return it, or return None if its buffer has been closed."""
        if self._ran_in and self._ran_in.buffer in self.editing.buffers.all:
            await self.editing.show(self._ran_in.buffer)
            return self._ran_in
        self._ran_in = None
        return None

    def _variables_changed(self) -> None:
        number = len(self.variables.names)
        self.outcome.border_subtitle = f"{count(number, 'variable')} kept · f12 resets" if number else ""
        self.editing.assistance.check()
