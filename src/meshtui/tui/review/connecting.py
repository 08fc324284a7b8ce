"""Connecting an agent: the choice of client, what will change in its file, and its routes around the gate."""

import asyncio
from collections.abc import Iterator

from textual.app import App, ComposeResult
from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widgets import Button, OptionList, Static

from meshtui.approvals.diffs import Diff
from meshtui.text import count, one_line
from meshtui.tui.connected import Connected, stylesheet
from meshtui.tui.widgets.dialogs import Buttons, Choose, Dialog
from meshtui.tui.widgets.diff_lines import diff_lines, marked
from meshtui.tui.widgets.sheet import Line, Sheet
from meshtui.workspace.connecting import CLIENTS, DirectRoute, Setup, approval_warning, direct_routes, plan_setup
from meshtui.workspace.paths import Workspace


async def connect_agent(host: Connected) -> None:
    app, workspace, clients = host.app, host.mesh.workspace, list(CLIENTS.values())
    index = await app.push_screen_wait(Choose("Connect an agent", [Content(client.title) for client in clients]))
    if index is None:
        return
    client = clients[index]
    setup = await asyncio.to_thread(plan_setup, client, workspace)
    if not setup.is_change:
        news = [f"{client.title} is connected already.", *setup.remarks]
    elif await app.push_screen_wait(WriteEntry(setup)):
        await asyncio.to_thread(setup.write)
        news = [f"Connected {client.title}.", client.next_step]
    else:
        return
    off = []
    try:
        routes, warnings = await asyncio.to_thread(direct_routes, client, workspace)
        for warning in warnings:
            app.notify(warning, severity="warning")
        chosen = await app.push_screen_wait(SwitchOff(routes)) if routes else None
        for route in chosen or ():
            if route.switch:
                await asyncio.to_thread(route.switch.switch_off)
                off.append(route.name)
    finally:
        news += [f"Switched off {one_line(', '.join(off), 60)}."] if off else []
        # Said last, since the notice would cover the second dialog's buttons.
        app.notify(" ".join(news), timeout=12)


async def warn_if_nothing_asks(app: App[None], workspace: Workspace) -> None:
    if warning := await asyncio.to_thread(approval_warning, workspace):
        app.notify(warning, severity="warning", timeout=20)


class WriteEntry(Dialog[bool]):
    DEFAULT_CSS = stylesheet(__file__)
    TITLE = "Connect"
    HELP = """The entry that makes this client start meshtui's gateway. Nothing else in its file changes, and a copy
    of the file is first kept under backups in your user data folder."""
    BINDINGS = [Binding("ctrl+s", "write", "Write", id="connect.write")]

    def __init__(self, setup: Setup) -> None:
        super().__init__(f"Connect {setup.client.title}", wide=True)
        self._setup = setup

    def compose_body(self) -> ComposeResult:
        path = self._setup.place.path
        target = f", a link to {path.resolve()}" if path.is_symlink() else ""
        doing = "Change {}, after a backup:" if path.exists() else "Create {}:"
        yield Static(self.literal(doing.format(f"{path}{target}"), "bold"))
        yield Sheet()
        yield Buttons(Button("Write", "primary", id="write", compact=True), Button("Cancel", id="cancel", compact=True))

    def on_mount(self) -> None:
        def lines() -> Iterator[Line]:
            for text in setup.remarks:
                yield Line(Content.styled("! ", "bold $text-warning"), marked(mask(text), "$text-warning"))
            yield from diff_lines(Diff(setup.name, *setup.preview()), mask)

        setup, mask = self._setup, self.mesh.mask
        self.query_one(Sheet).prepare(lines)

    def action_write(self) -> None:
        if not self.query_one(Sheet).is_preparing:
            self.close(True)


class SwitchOff(Dialog[list[DirectRoute]]):
    """Gives the routes to switch off. Its key is not that of the dialog before it, which may still be held down."""

    DEFAULT_CSS = stylesheet(__file__)
    TITLE = "Direct routes"
    HELP = """The client has entries of its own for these servers of the workspace. An agent that uses one is not held,
    refused or logged. With them off, it reaches the same servers through the gateway. Each file is backed up first."""
    BINDINGS = [
        Binding("y", "switch_off", "Switch off", id="connect.switch_off"),
        Binding("space", "choose", "Choose", id="connect.choose", tooltip="Take or leave this entry"),
    ]

    def __init__(self, routes: list[DirectRoute]) -> None:
        reached = count(len({route.server_id for route in routes}), "server")
        super().__init__(f"{routes[0].client.title} also reaches {reached} directly", wide=True)
        self._routes = routes
        self._chosen = {index for index, route in enumerate(routes) if route.is_suggested}
        self._list, self._about = OptionList(compact=True), Static()
        self._apply = Button("Switch off", "primary", id="switch_off", compact=True)

    def compose_body(self) -> ComposeResult:
        yield Static(Content.styled("⚠ Writes through these entries pass no gate.", "bold $text-warning"))
        yield self._list
        yield VerticalScroll(self._about)
        yield Buttons(self._apply, Button("Leave them on", id="cancel", compact=True))

    def on_mount(self) -> None:
        self._show()

    def on_option_list_option_highlighted(self, event: OptionList.OptionHighlighted) -> None:
        route = self._routes[event.option_index]
        doubt = "" if route.is_certain else "Its settings differ from the workspace's, so it may be another server. "
        self._about.update(self.literal(f"{doubt}{route.switch}" if route.switch else str(route)))

    def on_option_list_option_selected(self) -> None:
        self.action_choose()

    def action_choose(self) -> None:
        if (index := self._list.highlighted) is not None and self._routes[index].switch:
            self._chosen ^= {index}
            self._show()

    def action_switch_off(self) -> None:
        if self._chosen:
            self.close([self._routes[index] for index in sorted(self._chosen)])

    def _show(self) -> None:
        cursor, width = self._list.highlighted or 0, min(max(len(route.name) for route in self._routes), 24)
        self._list.set_options(
            Content.assemble(
                ("[x] ", "bold $text-success") if index in self._chosen else "[ ] " if route.switch else "    ",
                self.line(route.name).truncate(width, ellipsis=True, pad=True),
                self.line(str(route.path), "$text-muted").pad_left(2),
            )
            for index, route in enumerate(self._routes)
        )
        self._list.highlighted = cursor
        self._apply.label = f"Switch off {len(self._chosen)}"
        self._apply.disabled = not self._chosen
