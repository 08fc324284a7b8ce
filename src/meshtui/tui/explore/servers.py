"""The Servers pane."""

import time
from typing import NamedTuple

from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content
from textual.widgets import Static

from meshtui.errors import UsageError
from meshtui.events import ConfigChanged, ServerChanged, ToolsChanged
from meshtui.mesh.servers import ServerHandle
from meshtui.tui.explore.reports import SIGNS, state_word
from meshtui.tui.explore.selection import Moved, Opened, Server
from meshtui.tui.requests import ShowTraffic
from meshtui.tui.tab import Pane
from meshtui.tui.widgets.dialogs import Confirm, Prompt
from meshtui.tui.widgets.rows import Rows, spread
from meshtui.tui.widgets.time_format import span


class _Row(NamedTuple):
    server: Server
    name: Content
    status: Content
    remarks: tuple[Content, ...] = ()
    """Further lines, which say why the server has failed or what it printed last."""

    def draw(self, width: int) -> Content:
        return Content("\n  ").join([spread(self.name, self.status, width), *self.remarks])


class ServersPane(Pane):
    TITLE = "Servers"
    HELP = """The servers of this workspace, each with its state or its number of tools. The one under the cursor
    narrows the Tools pane, and its details, error and stderr are on the right.

    Changes are written to .meshtui/config.toml, and its comments are kept."""
    BINDINGS = [
        Binding("s", "accept", "Start", id="servers.accept", tooltip="Review a server's new settings, and start it"),
        Binding("l", "sign_in", "Sign in", id="servers.sign_in", tooltip="Sign in to the server with OAuth"),
        Binding("a", "add", "Add", id="servers.add", tooltip="Add a server"),
        Binding("e", "edit", "Edit", id="servers.edit", tooltip="Edit or test the server"),
        Binding("r", "restart", "Restart", id="servers.restart", tooltip="Restart the server"),
        Binding("d", "open('Doctor')", "Doctor", id="servers.doctor", tooltip="Diagnose the server"),
        Binding("w", "watch", "Reload on save", id="servers.watch", tooltip="Restart it when its source file is saved"),
        Binding("space", "enable", "On/off", id="servers.enable", tooltip="Enable or disable the server"),
        Binding("x,delete", "remove", "Remove", id="servers.remove", tooltip="Remove the server"),
        Binding("m", "import", "Import", id="servers.import", tooltip="Import servers from other clients"),
        Binding("p", "add_path", "Path", id="servers.path", tooltip="Add a folder to an inline filesystem server"),
        Binding("t", "traffic", "Traffic", id="servers.traffic", tooltip="Show the server's traffic"),
        Binding("L", "sign_out", "Sign out of the server", id="servers.sign_out", show=False),
        Binding("v", "open('Details')", "Read the server's details", id="servers.details", show=False),
        Binding("E", "open('Stderr')", "Read the server's stderr", id="servers.stderr", show=False),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.rows = Rows[_Row](lambda row: row.server, _Row.draw, "", height=lambda row: 1 + len(row.remarks))
        self._hint = Static(Content("No servers yet.\na adds one; m imports."), classes="hint")

    def compose(self) -> ComposeResult:
        yield self.rows
        yield self._hint

    def on_mount(self) -> None:
        self.refresh_on(self.update_rows, ServerChanged, ToolsChanged, ConfigChanged)
        self.set_interval(1, self._tick)
        self.update_rows()

    @property
    def server_id(self) -> str | None:
        found = self.rows.selected.server.id if self.rows.selected else None
        return found if found is not None and found in self.mesh.servers else None

    @property
    def subject(self) -> Server:
        return Server(self.server_id)

    @property
    def connection(self) -> ServerHandle:
        return self.mesh.servers[self.server_id or ""]

    def select(self, server_id: str | None) -> None:
        """List the servers as they are now, with the cursor on this one, or else on "All servers"."""
        servers = list(self.mesh.servers)
        total = sum(len(item.tools or ()) for item in servers if item.config.enabled)
        everything = _Row(Server(None), Content("  All servers"), Content.styled(f"{total:,}", "$text-muted"))
        chosen = Server(server_id if any(item.id == server_id for item in servers) else None)
        self.rows.show([everything, *map(self._server_row, servers)] if servers else [], select=chosen)
        self._hint.display = not servers
        self.refresh_bindings()
        self.post_message(Moved())

    def update_rows(self) -> None:
        self.select(self.server_id)

    def on_rows_moved(self) -> None:
        self.refresh_bindings()
        self.post_message(Moved())

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action in ("add", "import", "open"):
            return action != "open" or bool(self.mesh.servers.ids())
        if self.server_id is None:
            return action == "accept" and bool(self.mesh.servers.unaccepted())
        connection = self.connection
        is_own, may_run = not connection.is_provided, connection.state not in ("disabled", "unaccepted")
        is_http = connection.config.transport in ("http", "sse")
        return {
            "accept": connection.state == "unaccepted",
            "restart": may_run,
            # Adding a path or a watch would accept the launch settings unseen, so they must be accepted first.
            "add_path": may_run and connection.config.inline == "filesystem",
            "watch": action == "watch" and may_run and bool(connection.unwatched_sources),
            "sign_in": may_run and is_http,
            "sign_out": may_run and is_http,
            "traffic": True,
        }.get(action, is_own)

    def action_add(self) -> None:
        self._edit(None)

    def action_edit(self) -> None:
        self._edit(self.server_id)

    def action_import(self) -> None:
        from meshtui.tui.explore.importing import import_found

        self.attempt(lambda: import_found(self))

    def action_accept(self) -> None:
        self.workbench.ask_consent(self.server_id)

    def action_restart(self) -> None:
        self.connection.restart()

    def action_open(self, view: str) -> None:
        self.post_message(Opened(view))

    def action_traffic(self) -> None:
        self.app.call_later(self.workbench.send, ShowTraffic(self.connection.id))

    def action_sign_in(self) -> None:
        from meshtui.tui.explore.signing_in import SignIn

        self.app.push_screen(SignIn(self.connection))

    def action_sign_out(self) -> None:
        from meshtui.tui.explore.signing_in import sign_out

        connection = self.connection
        self.attempt(lambda: sign_out(self, connection))

    def action_enable(self) -> None:
        connection = self.connection

        async def switch() -> None:
            self.mesh.config_editor.set_enabled(connection.id, not connection.config.enabled)

        self.attempt(switch)

    def action_watch(self) -> None:
        connection = self.connection

        async def watch() -> None:
            sources = connection.unwatched_sources
            settings = connection.config.model_dump(exclude_unset=True) | {"watch": sources}
            self.mesh.config_editor.update_server(connection.id, settings)
            self.app.notify(f"{connection.id} now restarts when {', '.join(sources)} is saved.")

        self.attempt(watch)

    def action_remove(self) -> None:
        server_id = self.connection.id

        async def remove() -> None:
            text = f"{server_id} and its rules are taken out of the config. Its notes are kept."
            if await self.app.push_screen_wait(Confirm(f"Remove {server_id}?", text, "Remove")):
                self.mesh.config_editor.remove_server(server_id)

        self.attempt(remove)

    def action_add_path(self) -> None:
        connection, config = self.connection, self.connection.config

        async def add() -> None:
            hint = f"It has {', '.join(config.paths) or 'none yet'}. A path may be relative to the workspace."
            path = await self.app.push_screen_wait(Prompt(f"Add a folder to {connection.id}", hint=hint))
            if not path or path in config.paths:
                return
            if not connection.launch.path(path).is_dir():
                raise UsageError(f"{connection.launch.path(path)} is not a folder, so it was not added.")
            settings = config.model_dump(exclude_unset=True) | {"paths": [*config.paths, path]}
            self.mesh.config_editor.update_server(connection.id, settings)

        self.attempt(add)

    def _edit(self, server_id: str | None) -> None:
        from meshtui.tui.explore.server_form import ServerForm

        self.app.push_screen(ServerForm(server_id), lambda saved: self.select(saved) if saved else None)

    def _tick(self) -> None:
        if any(item.state == "starting" for item in self.mesh.servers):
            self.update_rows()

    def _server_row(self, connection: ServerHandle) -> _Row:
        sign, style = SIGNS[connection.state]
        if connection.state == "ready" and not connection.needs_sign_in:
            status = Content.styled(f"{'! ' * bool(connection.warnings)}{len(connection.tools or ()):,}", "$text-muted")
        elif connection.state == "starting":
            status = Content.styled(f"starting {span(time.monotonic() - connection.starting_since)}", style)
        else:
            status = Content.styled(state_word(connection), style)
        remarks = []
        if connection.state in ("failed", "starting"):
            error = (connection.error or "").removeprefix(f"{connection.id}: ")
            remarks = error.splitlines()[:1] + connection.stderr(1)
        name = Content.assemble((sign, style), " ", self.line(connection.id))
        return _Row(Server(connection.id), name, status, tuple(self.line(text, "$text-muted") for text in remarks))
