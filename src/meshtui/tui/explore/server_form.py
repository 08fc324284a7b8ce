"""The dialog that adds or edits a server."""

import re
from collections.abc import Awaitable, Callable

from msgspec.structs import replace
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widgets import Button, Static

from meshtui.errors import MeshError
from meshtui.mesh.servers import local_sources
from meshtui.text import count
from meshtui.tui.connected import stylesheet
from meshtui.tui.explore.importing import ImportDialog
from meshtui.tui.explore.server_fields import COMMON, KINDS, SCHEMA, Editing, suggest_id
from meshtui.tui.explore.switch import Switch
from meshtui.tui.forms.form import SchemaForm
from meshtui.tui.widgets.dialogs import Buttons, Choose, Dialog
from meshtui.values import JsonObject, as_text, compact, digest
from meshtui.workspace.config.editing import check_server
from meshtui.workspace.config.launch import resolve_launch
from meshtui.workspace.config.settings import URL_SCHEMES
from meshtui.workspace.importing import plan_import, read_pasted
from meshtui.workspace.importing.credentials import doubts, find_secrets
from meshtui.workspace.importing.moving import store_secrets

_CONFIG_TEXT = re.compile(r'\s*(\{|```(json|toml|ya?ml)|\[mcp_servers|"[^"\n]*"\s*:|//|mcpServers:)')


class ServerForm(Dialog[str]):
    """Gives the id of the server that was saved."""

    DEFAULT_CSS = stylesheet(__file__)
    BINDINGS = [
        Binding("ctrl+s", "save", "Save", id="server_form.save"),
        Binding("ctrl+r,f5", "test", "Test", id="server_form.test", tooltip="Test the connection, without saving"),
        Binding("ctrl+t", "next_kind", "Kind", id="server_form.kind", tooltip="Command, URL, inline or OpenAPI"),
        Binding("ctrl+g", "watch", "Reload on save", id="server_form.watch", tooltip="Watch the command's source file"),
    ]
    TITLE = "Server"
    HELP = """Paste a command line, a URL, or the JSON from a server's README into the first field. Test connection
    starts the server once with these settings, and saves nothing. If you close the form, what you typed is kept."""

    def __init__(self, server_id: str | None) -> None:
        super().__init__("Add a server" if server_id is None else f"Edit {server_id}")
        self._id_before = server_id
        original = {} if server_id is None else self.mesh.servers[server_id].config.model_dump(exclude_unset=True)
        self._editing = Editing(original, self.mesh.workspace.root, self.mesh.mask)
        self._kinds = Switch(self._show_kind, tuple(KINDS))
        self.form = SchemaForm(
            SCHEMA,
            initial=self._editing.fields() | ({"id": server_id} if server_id else {}),
            draft_key=f"server {server_id} {digest(original)}",
            take_paste=self._take_paste,
        )
        self.form.only = ()
        self._kept = Static(id="kept")
        self._outcome = Static()
        self._offer = Static()
        self._sources: list[str] = []

    def compose_body(self) -> ComposeResult:
        yield self._kinds
        yield self.form
        yield VerticalScroll(self._outcome, self._offer, self._kept, id="outcome", can_focus=False)
        yield Buttons(
            Button("Save", "primary", id="save", compact=True),
            Button("Test connection", id="test", compact=True),
            Button("Discard", id="discard", compact=True),
        )

    async def on_mount(self) -> None:
        await self._show_kind(self.form.value(strict=False).get("kind", "Command"))
        if self.form.has_restored:
            self._say("This is what you typed earlier and did not save. Discard drops it.", "$text-warning")

    def on_schema_form_changed(self) -> None:
        """Offer to watch the local files that the command names, while nothing is watched."""
        try:
            settings = self._editing.settings(self.form.value(strict=False), self._kinds.current)
            command: JsonObject = {key: settings[key] for key in ("command", "args", "cwd") if key in settings}
            launch = resolve_launch("server", check_server("server", command), self.mesh.workspace.root)
            sources = [] if settings.get("watch") else local_sources(launch)
        except MeshError:
            sources = []
        if sources != self._sources:
            self._sources, names = sources, ", ".join(sources)
            self._offer.update(self.line(names and f"ctrl+g reloads it whenever {names} is saved.", "$text-primary"))
            self.refresh_bindings()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return action != "watch" or bool(self._sources)

    async def action_watch(self) -> None:
        await self._fill(self.form.value(strict=False) | {"watch": self._sources}, self._kinds.current)

    def action_discard(self) -> None:
        self.form.drop_draft()
        self.close()

    async def action_next_kind(self) -> None:
        await self._show_kind(self._kinds.neighbour(1))

    def action_test(self) -> None:
        async def test() -> None:
            server_id, settings = await self._read()
            self._say("◌ Connecting…", "$text-warning")
            connection = await self.mesh.servers.test(server_id, check_server(server_id, settings))
            info = connection.info
            about = f"{info.name} {info.version}, protocol {info.protocol}: " if info else ""
            tools = count(len(connection.tools or ()), "tool")
            self._say("\n".join([f"✓ Connected to {about}{tools}.", *connection.warnings]), "$text-success")

        self._work(test)

    def action_save(self) -> None:
        async def save() -> None:
            server_id, settings = await self._read()
            if (written := await self._without_secrets(server_id, settings)) is None:
                return
            if self._id_before is None:
                self.mesh.config_editor.add_server(server_id, written)
            else:
                self.mesh.config_editor.update_server(self._id_before, written, new_id=server_id)
            self.form.drop_draft()
            self.close(server_id)

        self._work(save)

    async def _without_secrets(self, server_id: str, settings: JsonObject) -> JsonObject | None:
        """Offer to move the secrets that the config does not hold already. None if the person goes back."""
        config, workspace = self.mesh.config.current, self.mesh.workspace
        check_server(server_id, settings)
        before = config.servers[self._id_before].launch_settings if self._id_before in config.servers else {}
        kept = {secret.value for secret in find_secrets(server_id, before)}
        secrets = [secret for secret in find_secrets(server_id, settings) if secret.value not in kept]
        for note in set(doubts(settings)) - set(doubts(before)):
            self.app.notify(note, severity="warning")
        if not secrets:
            return settings
        place = workspace.secrets_file.relative_to(workspace.root)
        options = [self.line(f"Move it to {place}, out of git"), Content("Write it into the config as it is")]
        answer = await self.app.push_screen_wait(Choose(f"{secrets[0].place} looks like a secret", options))
        if answer == 0:
            return store_secrets({server_id: settings}, {server_id: secrets}, config, workspace)[server_id]
        return None if answer is None else settings

    async def _read(self) -> tuple[str, JsonObject]:
        fields = self.form.value()
        first = as_text(fields.get(KINDS[self._kinds.current][0])).strip()
        if self._kinds.current == "Command" and first.lower().startswith(URL_SCHEMES):
            await self._fill({key: value for key, value in fields.items() if key != "command"} | {"url": first}, "URL")
            fields = self.form.value()
        settings = self._editing.settings(fields, self._kinds.current)
        return as_text(fields.get("id")).strip() or suggest_id(settings), settings

    def _take_paste(self, path: str, text: str) -> bool:
        if path not in ("command", "url", "id"):
            return False
        if _CONFIG_TEXT.match(text):
            self._work(lambda: self._take_config(text))
            return True
        line = re.sub(r"\s*\\\n\s*", " ", re.sub(r"(?m)^```.*$", "", text)).strip()
        fields = self.form.value(strict=False)
        if path == "id" or fields.get(path):
            return False
        key, kind = ("url", "URL") if path == "url" or line.lower().startswith(URL_SCHEMES) else ("command", "Command")
        self._work(lambda: self._fill(fields | {key: line}, kind))
        return True

    async def _take_config(self, text: str) -> None:
        imported = read_pasted(text, self.mesh.workspace.root)
        if len(imported.entries) > 1:
            if added := await self.app.push_screen_wait(
                ImportDialog(plan_import([imported], self.mesh.config.current))
            ):
                self.close(added[0])
            return
        entry = imported.entries[0]
        kind = replace(self._editing, original=entry.settings).kind
        self._editing = replace(self._editing, original=self._editing.kept(kind) | entry.settings)
        await self._fill(self._editing.fields() | {"id": self._id_before or entry.id}, kind)
        self._say("\n".join(["Filled in from the pasted text.", *entry.dropped, *imported.skipped]), "")

    async def _fill(self, fields: JsonObject, kind: str) -> None:
        await self.form.load(fields | {"kind": kind})
        await self._show_kind(kind)

    async def _show_kind(self, kind: str) -> None:
        kind = kind if kind in KINDS else "Command"
        self._kinds.show(tuple(KINDS), kind)
        self.form.root.child("kind").text = kind
        self.form.only = (*KINDS[kind], *COMMON)
        await self.form.show_rows()
        self.form.enter()
        kept = ", ".join(f"{key} = {compact(value)}" for key, value in self._editing.kept(kind).items())
        self._kept.update(self.literal(kept and f"Kept as they are: {kept}", "$text-muted"))
        self.on_schema_form_changed()

    def _work(self, work: Callable[[], Awaitable[None]]) -> None:
        async def run() -> None:
            try:
                await work()
            except MeshError as error:
                self._say(f"✗ {error}", "$text-error")

        self.attempt(run, group="form")

    def _say(self, text: str, style: str) -> None:
        self._outcome.update(self.literal(text, style))
