"""Completion, the signature and diagnostics for the editor that is showing."""

from collections.abc import Callable

from textual.content import Content
from textual.geometry import Offset
from textual.timer import Timer
from textual.widget import Widget
from textual.widgets import Static
from textual.worker import Worker

from meshtui.catalog.tool import Tool
from meshtui.editor.candidates import type_of
from meshtui.editor.completion import MAX_ASSISTED_CHARACTERS, CallSite
from meshtui.editor.cursor import locate
from meshtui.editor.diagnostics import diagnose
from meshtui.editor.language_server import LanguageServerError
from meshtui.editor.variables import Variables
from meshtui.events import ServerChanged, ShapesChanged, ToolsChanged
from meshtui.text import count
from meshtui.tui.code.editor import CodeEditor
from meshtui.tui.code.menu import ROWS, Menu
from meshtui.tui.connected import Connected

CHECK_SECONDS = 0.4
"""The pause in typing after which the code is checked."""
_STEPS = {"up": -1, "down": 1, "pageup": -ROWS, "pagedown": ROWS}


class Assistance(Connected, Static):
    """The line under the editor. It shows the problem at the cursor, or else the signature of the call there."""

    def __init__(self, variables: Variables, menu: Menu, show_api: Callable[[Tool], None]) -> None:
        super().__init__()
        self.editor: CodeEditor | None = None
        self._variables = variables
        self._menu = menu
        self._show_api = show_api
        self._completing: Worker[None] | None = None
        self._offered_at: tuple[str, int] | None = None
        self._dot_added_at: tuple[str, int] | None = None
        self._check_timer: Timer | None = None
        self._is_editing = False
        self._has_warned = False
        self._had_problems = False

    def on_mount(self) -> None:
        self._completer = self.mesh.editor.completer(self._variables)
        self.refresh_on(self.check, ToolsChanged, ServerChanged, ShapesChanged, every=0.2)

    async def on_unmount(self) -> None:  # type: ignore[override]
        await self._completer.inference.close()

    def attach(self, editor: CodeEditor) -> None:
        self.editor = editor
        self.dismiss()
        self.check()

    def text_changed(self) -> None:
        self._is_editing = True
        self.workers.cancel_group(self, "check")
        if self.editor and self.editor.problems:
            self.editor.mark([], None)
        if self._check_timer:
            self._check_timer.stop()
        self._check_timer = self.set_timer(CHECK_SECONDS, self.check)

    def cursor_moved(self) -> None:
        if self._menu.display and not self._is_current():
            # Typing moves the cursor too, and then a new list is on its way.
            self.set_timer(0.05, lambda: None if self._is_current() else self._menu.hide())
        self.describe()

    def complete(self, *, asked: bool = False, only_if_open: bool = False) -> None:
        if self.editor and (self._menu.display or not only_if_open):
            editor = self.editor
            self._completing = self.attempt(lambda: self._complete(editor, asked), group="complete")

    def complete_at_tab(self) -> None:
        """Complete the word. If Tab was pressed before the menu had appeared, take the menu's first entry."""

        async def take_first(editor: CodeEditor) -> None:
            await self._complete(editor, asked=True)
            self.accept()

        if (editor := self.editor) and self._completing and not self._completing.is_finished:
            self.attempt(lambda: take_first(editor), group="complete")
        else:
            self.complete(asked=True)

    def dismiss(self) -> None:
        self.workers.cancel_group(self, "complete")
        self._menu.hide()

    def take_key(self, key: str) -> bool:
        menu, editor = self._menu, self.editor
        added_at, self._dot_added_at = self._dot_added_at, None
        if key == "full_stop" and editor and added_at == (editor.text, editor.cursor_offset_in_text):
            return True
        if not menu.display or not self._is_current():
            if key in ("escape", "enter"):
                self.dismiss()
            return False
        if key in _STEPS:
            menu.step(_STEPS[key])
        elif key == "tab" or (key == "enter" and menu.takes_enter):
            self.accept()
        elif key in ("escape", "enter"):
            self.dismiss()
            return key == "escape"
        else:
            return False
        return True

    def accept(self) -> None:
        chosen = self._menu.chosen
        if self.editor and chosen and self._is_current():
            self.dismiss()
            self.editor.take(chosen)
            code, offset = self.editor.text, self.editor.cursor_offset_in_text
            if code.endswith(".", 0, offset):
                self._dot_added_at = (code, offset)
            if chosen.leads_on:
                self.complete()

    def preview(self) -> None:
        if (chosen := self._menu.chosen) and chosen.tool:
            self._show_api(chosen.tool)

    def check(self) -> None:
        async def check(editor: CodeEditor) -> None:
            # The type checker is a process of its own, which just looking at a snippet should not start.
            inference = self._completer.inference if self._is_editing else None
            checker = self.mesh.tools.checker(editor.text, self._variables.names)
            async for findings in diagnose(checker, editor.text, inference):
                editor.mark(findings, editor.failure)
                self.describe()

        if self._check_timer:
            self._check_timer.stop()
        if self._menu.display:
            self._check_timer = self.set_timer(CHECK_SECONDS, self.check)
        elif editor := self.editor:
            self.attempt(lambda: check(editor), group="check")

    def describe(self) -> None:
        if (editor := self.editor) is None:
            return
        code, row = editor.text, editor.cursor_location[0]
        site = self._completer.call_at(code, editor.cursor_offset_in_text)
        if site and not (self._menu.chosen and self._menu.chosen.tool):
            self._show_api(site.tool)
        # Code that is being typed is unfinished, and then the signature is the greater help.
        problems = [] if self._menu.display else editor.problems
        here = next((item for item in problems if item.line == row + 1), None)
        if problem := here or (None if site else next(iter(problems), None)):
            sign = "✗" if problem.severity == "error" else "!"
            text = self.line(f"{sign} line {problem.line}: {problem.message}", f"$text-{problem.severity}", 400)
        elif len(code) > MAX_ASSISTED_CHARACTERS:
            text = self.line(f"{len(code):,} characters: too many for completion and checks.", "$text-muted")
        else:
            text = self._signature(site) if site else Content()
        self.update(text, layout=False)
        if self._had_problems != bool(editor.problems):
            self._had_problems = bool(editor.problems)
            self.refresh_bindings()
        if isinstance(self.parent, Widget):
            number = len({(item.line, item.severity) for item in editor.findings} or problems)
            # Setting the subtitle draws the whole pane again, so it is set only when it changes.
            if (subtitle := count(number, "problem") if number else "") != (self.parent.border_subtitle or ""):
                self.parent.border_subtitle = subtitle

    def _signature(self, site: CallSite) -> Content:
        tool, parts = site.tool, []
        names = sorted(tool.parameters, key=lambda name: not tool.parameters[name].required)
        place = names.index(site.keyword) if site.keyword in names else 0
        if len(tool.name) + sum(len(name) + 4 for name in names[:place]) > self.size.width // 2:
            names, parts = names[place:], [Content("…")]
        for name in names[:30]:
            item = tool.parameters[name]
            if name == site.keyword:
                parts.append(self.line(f"{name}: {type_of(tool.input, item)}", "bold $text-primary"))
            else:
                parts.append(self.line(name if item.required else f"{name}=…"))
        return Content.assemble(self.line(tool.name), "(", Content(", ").join(parts), ")")

    def _is_current(self) -> bool:
        return bool(self.editor and self._offered_at == (self.editor.text, self.editor.cursor_offset_in_text))

    async def _complete(self, editor: CodeEditor, asked: bool) -> None:
        code, offset = place = editor.text, editor.cursor_offset_in_text
        try:
            items = await self._completer.complete(code, offset, asked=asked)
        except LanguageServerError as error:
            items = []
            if not self._has_warned:
                self._has_warned = True
                self.notify(f"Result keys and attributes cannot be completed: {error}", severity="warning")
        if place != (editor.text, editor.cursor_offset_in_text):
            return
        is_whole = bool(items) and code[items[0].start : offset] == items[0].text
        if not items or not editor.has_focus or (is_whole and len(items) == 1):
            self._menu.hide()
            return
        self._offered_at, cursor = place, locate(code, offset)
        is_begun = bool(cursor.word or cursor.quote or cursor.receiver is not None or cursor.previous == "=")
        start = editor.cursor_screen_offset - Offset(len(cursor.word), 0)
        self._menu.show(items, start, takes_enter=(asked or is_begun) and not is_whole)
