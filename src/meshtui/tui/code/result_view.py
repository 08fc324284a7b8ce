"""One result, as a table, a tree or raw text."""

import asyncio
import os
from pathlib import Path
from typing import Literal

from textual.app import ComposeResult
from textual.containers import Container
from textual.content import Content
from textual.widget import Widget
from textual.widgets import Tree

from meshtui.editor.results import Result, as_document
from meshtui.editor.tables import Table
from meshtui.servers.media import Media, save_media
from meshtui.text import count
from meshtui.tui.code.record_table import MAX_COLUMNS, RecordTable
from meshtui.tui.code.value_tree import Branch, ValueTree
from meshtui.tui.connected import Connected
from meshtui.tui.widgets.dialogs import Choose, Dialog, Prompt
from meshtui.tui.widgets.text_view import TextView
from meshtui.values import Json

Form = Literal["table", "tree", "raw"]


class ValueDialog(Dialog[None]):
    def __init__(self, title: str, value: Json) -> None:
        super().__init__(title, wide=True)
        self._value = value

    def compose_body(self) -> ComposeResult:
        yield TextView()

    def on_mount(self) -> None:
        self.query_one(TextView).show(as_document(self._value), None if isinstance(self._value, str) else "json")


class PlainView(TextView):
    """A view that leaves copying and saving to its pane, since it may show only a description of the value."""

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return action not in ("copy", "save")


class ResultView(Connected, Container):
    def __init__(self) -> None:
        super().__init__()
        self.result: Result | None = None
        self.media_beside: list[Media] = []
        """What the run's calls sent that is in no value."""
        self.form: Form = "raw"
        self.table = RecordTable()
        self._tree = ValueTree()
        self._raw = PlainView()
        self._preferred: Form | None = None
        self._filled: set[Form] = set()

    def compose(self) -> ComposeResult:
        self.table.display = self._tree.display = False
        yield from (self.table, self._tree, self._raw)

    @property
    def forms(self) -> list[Form]:
        if self.result is None or not isinstance(self.result.shown, dict | list) or not self.result.shown:
            return ["raw"]
        return ["table", "tree", "raw"] if self.result.table else ["tree", "raw"]

    @property
    def media(self) -> list[Media]:
        return [*(self.result.media if self.result else ()), *self.media_beside]

    @property
    def current(self) -> Widget:
        return {"table": self.table, "tree": self._tree, "raw": self._raw}[self.form]

    @property
    def size_in_words(self) -> str:
        value, table = (self.result.shown, self.result.table) if self.result else (None, None)
        if table:
            hidden = f", {MAX_COLUMNS} of {len(table.columns):,} columns" if len(table.columns) > MAX_COLUMNS else ""
            return count(len(table.records), "row") + hidden
        nouns: dict[type, str] = {str: "character", list: "item", dict: "key"}
        return count(len(value), nouns[type(value)]) if isinstance(value, str | list | dict) else ""

    def say(self, content: Content) -> None:
        """Show this in place of a result."""
        self.result = None
        self._raw.show_content(content)
        self._raw.scroll_home(animate=False)
        self._switch("raw")

    async def show(self, result: Result) -> None:
        self.result, self._filled = result, set()
        await self._fill(self._preferred if self._preferred and self._preferred in self.forms else self.forms[0])

    async def choose(self, form: Form) -> None:
        self._preferred = form
        await self._fill(form)

    async def document(self) -> str:
        """The whole value, with a table's rows in the order shown."""
        return await asyncio.to_thread(as_document, self._whole()) if self.result else self._raw.text

    async def save(self) -> None:
        kinds = [Content("JSON"), Content("CSV")]
        if self.result and self.result.table:
            choice = await self.app.push_screen_wait(Choose("Save the table as", kinds))
            if choice is None:
                return
            if choice == 1 and (table := Table.of(self._whole())):
                self.workbench.save(await asyncio.to_thread(table.to_csv), "result.csv")
                return
        is_text = self.result is None or isinstance(self.result.whole, str)
        self.workbench.save(await self.document(), "result.txt" if is_text else "result.json")

    async def save_media(self) -> None:
        media = self.media
        prompt = Prompt(f"Save {count(len(media), 'file')} in the folder", str(Path.cwd()))
        if folder := await self.app.push_screen_wait(prompt):
            paths = [await asyncio.to_thread(save_media, item, Path(os.path.expanduser(folder))) for item in media]
            self.notify(f"Saved {', '.join(path.name for path in paths)} in {folder}.")

    def on_record_table_opened(self, event: RecordTable.Opened) -> None:
        self.app.push_screen(ValueDialog(event.title, event.value))

    def on_tree_node_selected(self, event: Tree.NodeSelected[Branch]) -> None:
        if event.node.data and isinstance(event.node.data.value, str):
            self.app.push_screen(ValueDialog("Text", event.node.data.value))

    def _whole(self) -> Json:
        whole = self.result.whole if self.result else None
        if self.form == "table" and self.table.order and (table := Table.of(whole)):
            return table.sorted_by(self.table.order[0], descending=self.table.order[1]).records
        return whole

    async def _fill(self, form: Form) -> None:
        if (result := self.result) is None:
            return
        if form not in self._filled:
            if form == "table" and result.table:
                self.table.show(result.table)
            elif form == "tree":
                self._tree.show(result.shown)
            else:
                text = await asyncio.to_thread(lambda: result.text)
                if result is not self.result:
                    return
                self._raw.show(text or '""', None if isinstance(result.shown, str) else "json")
            self._filled.add(form)
        self._switch(form)

    def _switch(self, form: Form) -> None:
        had_focus, self.form = self.has_focus_within, form
        for child in self.children:
            child.display = child is self.current
        if had_focus:
            self.current.focus()
