"""Importing other clients' servers: a preview, and the choice of which."""

import asyncio
import os
from pathlib import Path

from textual.app import App, ComposeResult
from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widgets import Button, Checkbox, OptionList, Static

from meshtui.text import count
from meshtui.tui.connected import Connected, stylesheet
from meshtui.tui.widgets.dialogs import Buttons, Dialog, Prompt
from meshtui.workspace.importing import Entry, Plan, apply_import, plan_import, read_file, read_found
from meshtui.workspace.paths import Workspace


async def import_found(host: Connected) -> None:
    sources = await asyncio.to_thread(read_found, host.mesh.workspace.root)
    host.app.push_screen(ImportDialog(plan_import(sources, host.mesh.config.current)))


async def _announce(app: App[object], workspace: Workspace, added: list[str]) -> None:
    from meshtui.workspace.connecting import route_summaries

    summaries = await asyncio.to_thread(route_summaries, workspace)
    hint = " To connect an agent, press C in Review." if summaries is None else ""
    app.notify(f"Added {count(len(added), 'server')}.{hint}", timeout=8 if hint else None)
    for summary in (summaries or {}).values():
        app.notify(f"{summary} To switch them off, press C in Review.", severity="warning", timeout=20)


def from_home(path: str) -> str:
    return path.replace(f"{Path.home()}{os.sep}", f"~{os.sep}", 1)


class _Servers(OptionList):
    """Enter imports. A click still takes or leaves a server."""

    BINDINGS = [Binding("enter", "screen.import", "Import", id="import.accept")]


class ImportDialog(Dialog[list[str]]):
    """Gives the ids of the servers that were added."""

    DEFAULT_CSS = stylesheet(__file__)
    TITLE = "Import"
    HELP = """The servers in other MCP clients' configs. Importing changes none of those files and starts nothing: you
    are shown each server's launch settings first. Beneath the list is what was left out of the one under the cursor."""
    BINDINGS = [
        Binding("ctrl+s", "import", "Import", id="import.apply", show=False),
        Binding("space", "choose", "Choose", id="import.choose", tooltip="Take or leave this server"),
        Binding("a", "choose_all", "All/none", id="import.all"),
        Binding("f", "read_file", "File", id="import.file", tooltip="Import from a file that you name"),
    ]

    def __init__(self, plan: Plan) -> None:
        super().__init__("Import servers", wide=True)
        self._plan = plan
        self._left_out: set[int] = set()
        self._list = _Servers(compact=True)
        self._about = Static()
        self._move = Checkbox(value=True, compact=True)
        self._apply = Button("Import", "primary", id="import", compact=True)

    def compose_body(self) -> ComposeResult:
        yield self._list
        yield VerticalScroll(self._about, id="about")
        yield self._move
        yield Buttons(
            self._apply,
            Button("From a file", id="read_file", compact=True),
            Button("Cancel", id="cancel", compact=True),
        )

    def on_mount(self) -> None:
        workspace = self.mesh.workspace
        self._move.label = Content(f"Move secrets to {workspace.secrets_file.relative_to(workspace.root)}, out of git")
        self._show()

    @property
    def chosen(self) -> Plan:
        return Plan(Plan([item for place, item in enumerate(self._plan.entries) if place not in self._left_out]).new)

    def on_option_list_option_highlighted(self) -> None:
        self._explain()

    def on_option_list_option_selected(self) -> None:
        self.action_choose()

    def action_choose(self) -> None:
        if self._list.highlighted is not None:
            self._left_out ^= {self._list.highlighted}
            self._show()

    def action_choose_all(self) -> None:
        self._left_out = set(range(len(self._plan.entries))) if self.chosen.entries else set()
        self._show()

    def action_read_file(self) -> None:
        async def read() -> None:
            root = self.mesh.workspace.root
            if path := await self.app.push_screen_wait(Prompt("Import from", hint="The path of a client's config.")):
                imported = await asyncio.to_thread(read_file, root / os.path.expanduser(path), root)
                self._plan, self._left_out = plan_import([imported], self.mesh.config.current), set()
                self._show()

        self.attempt(read)

    def action_import(self) -> None:
        async def apply() -> None:
            if self.is_active and self.chosen.entries:
                mesh = self.mesh
                added = apply_import(self.chosen, mesh.config_editor, mesh.workspace, move_secrets=self._move.value)
                # The app runs it, because a dialog's workers are cancelled when it closes.
                self.app.run_worker(_announce(self.app, mesh.workspace, added), exit_on_error=False)
                self.close(added)

        self.attempt(apply)

    def _show(self) -> None:
        entries, cursor, place = self._plan.entries, self._list.highlighted or 0, self._list.scroll_y
        width = min(max((len(entry.id) for entry in entries), default=0), 24)
        self._list.set_options(
            self._row(entry, index not in self._left_out, width) for index, entry in enumerate(entries)
        )
        self._list.scroll_y, self._list.highlighted = place, cursor
        self._move.display = self.chosen.has_secrets
        self._apply.label = f"Import {len(self.chosen.entries)}"
        self._apply.disabled = not self.chosen.entries
        self._explain()

    def _row(self, entry: Entry, is_chosen: bool, width: int) -> Content:
        name = self.line(entry.id).truncate(width, ellipsis=True, pad=True)
        if entry.is_duplicate:
            return Content.assemble(
                " =  ", name, self.line(f"already here as {entry.duplicate_of}").pad_left(2)
            ).stylize("dim")
        mark = ("[x] ", "bold $text-success") if is_chosen else "[ ] "
        notes = (" ! " if entry.dropped else "   ", "$text-warning")
        return Content.assemble(mark, name, notes, self.line(entry.summary, "$text-muted"))

    def _explain(self) -> None:
        lines = [Content("No servers were found. f reads a file that you name.")]
        if self._list.highlighted is not None:
            entry = self._plan.entries[self._list.highlighted]
            secrets = ", ".join(dict.fromkeys(secret.place for secret in entry.secrets))
            facts = {
                "From": f"{from_home(entry.source)} ({entry.client})",
                "Runs" if "command" in entry.settings else "Reaches": entry.summary,
                "Renamed": entry.renamed_from and f"a different server is named {entry.renamed_from}",
                "State": "" if entry.settings.get("enabled", True) else "disabled",
                "Secrets": secrets,
                "Denied": ", ".join(entry.denied),
                "Gets": "command" in entry.settings and "few of your variables; name others in its pass_env",
            }
            lines = [
                Content.assemble((f"{key:<9}", "$text-muted"), self.literal(text))
                for key, text in facts.items()
                if text
            ]
            lines += [self.literal(f"! {text}", "$text-warning") for text in entry.dropped]
        lines += [self.literal(f"Skipped {from_home(text)}", "$text-error") for text in self._plan.skipped]
        self._about.update(Content("\n").join(lines))
