"""The workbench: the tabs, and what works in all of them."""

import asyncio
import math
import time
from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any, cast, get_args

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container
from textual.content import Content
from textual.reactive import Reactive
from textual.screen import Screen
from textual.widget import Widget

from meshtui.error_log import error_log
from meshtui.events import ConfigChanged, Notice, ProposalsChanged, StoreChanged
from meshtui.mesh import Mesh
from meshtui.tui import clipboard, external_editor
from meshtui.tui.alerts import Alerts
from meshtui.tui.bars import KeyBar, TopBar
from meshtui.tui.base import ThemedApp
from meshtui.tui.connected import Connected
from meshtui.tui.keys import Action
from meshtui.tui.palette import Actions, Performer
from meshtui.tui.questions import ScreenPerson
from meshtui.tui.requests import TabRequest
from meshtui.tui.settings import save_theme
from meshtui.tui.tab import TAB_NAMES, Pane, Tab, tab_class
from meshtui.tui.widgets.dialogs import Choose
from meshtui.values import digest
from meshtui.workspace.config.settings import Mode

_MODES = {
    "queue": "an agent's write waits for your approval",
    "audit": "it runs, and is logged",
    "direct": "it runs",
    "read-only": "it is refused",
}
_PREPARE_REVIEW_SECONDS = 0.3
"""Long enough for the notice of a new proposal, or the first screen, to be drawn first."""
_PRESENT_SECONDS = 2
"""Someone who has pressed a key in Review this recently sees a new proposal, and is not called to it."""
_ONLY_ON_THE_MAIN_SCREEN = ("jump", "show_tab", "maximise", "command_palette")


class MainScreen(Connected, Screen[None]):
    AUTO_FOCUS = ""
    focused: Reactive[Widget | None] = Reactive(None, repaint=False)
    """Textual would draw the whole screen again at each move of the focus. The widgets that change do so themselves."""
    ALLOW_IN_MAXIMIZED_VIEW = "Bar, .-textual-system"

    def compose(self) -> ComposeResult:
        yield TopBar()
        yield Container(id="tabs")
        yield KeyBar()

    async def on_mount(self) -> None:
        app = cast("Workbench", self.app)
        self.listen(Notice, lambda notice: app.notify(notice.text, severity=notice.severity))
        self.refresh_on(app.follow_config, ConfigChanged)
        self.refresh_on(app.count_proposals, ProposalsChanged, StoreChanged, every=0.02)
        # Before the first layout, so that no empty frame is drawn and then waited on.
        await app.begin()


class Workbench(ThemedApp[None]):
    COMMANDS = {Actions}
    BINDINGS = [
        Binding("f1", "help", "Help", id="app.help", tooltip="Explain the focused pane", priority=True),
        Binding("ctrl+q", "quit", "Quit", id="app.quit", priority=True),
        Binding("ctrl+p", "command_palette", "Commands", id="app.palette", tooltip="List every action", priority=True),
        Binding("ctrl+o", "jump", "Jump", id="app.jump", tooltip="Jump to a pane or a tab", priority=True),
        Binding("f2", "maximise", "Maximise or restore the pane", id="app.maximise", show=False, priority=True),
        Binding("f8", "choose_theme", "Change the theme", id="app.theme", show=False),
        Binding("f9", "choose_mode", "Change the mode for agents' writes", id="app.mode", show=False),
        Binding("f10", "edit_config", "Open the config in $VISUAL or $EDITOR", id="app.config", show=False),
        *(
            Binding(str(number), f"show_tab('{name}')", f"Go to {name.capitalize()}", id=f"app.{name}", show=False)
            for number, name in enumerate(TAB_NAMES, 1)
        ),
    ]

    def __init__(
        self, mesh: Mesh, first: TabRequest | None = None, once_drawn: Callable[[], object] = lambda: None
    ) -> None:
        """`mesh` is open, and outlives the app. `first` chooses the tab to start in."""
        error_log.mask = mesh.mask
        super().__init__(mesh.mask)
        self.mesh = mesh
        self.current_tab = first.tab if first else TAB_NAMES[0]
        self.waiting = 0
        self.has_begun = False
        self._first = first
        self._once_drawn = once_drawn
        self._main = MainScreen(id="_default")
        self._tabs: dict[str, Tab] = {}
        self._switching = asyncio.Lock()
        self._seen_proposals: set[str] | None = None
        self._last_asked = ""
        self._last_input = -math.inf
        self._alerts = Alerts(self, mesh.mask(mesh.workspace.root.name))

    def get_default_screen(self) -> Screen[None]:
        return self._main

    def on_mount(self) -> None:
        # This is published whenever the settings have been read again.
        self.theme_changed_signal.subscribe(self, lambda _: self._alerts.show(self.settings.notices, self.waiting))

    async def on_unmount(self) -> None:
        await self._alerts.close()

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key | events.MouseDown):
            self._last_input = time.monotonic()
        await super().on_event(event)

    async def begin(self) -> None:
        """Show the first tab. A step that fails, as it may on a full disk, does not stop the later ones."""
        try:
            self.count_proposals()
        except Exception as error:
            self.report(error)
        try:
            await (self.send(self._first) if self._first else self.show_tab(self.current_tab))
        finally:
            self.call_after_refresh(self._go_live)

    def _go_live(self) -> None:
        """Start the servers and the watchers. This waits for the first screen, so that it does not delay it."""
        self._once_drawn()
        self.mesh.set_prompt_handler(ScreenPerson(self))
        self.run_worker(self.follow_settings, exit_on_error=False)  # type: ignore[arg-type]
        self.has_begun = True
        self.mesh.start_background()
        self.follow_config()

    async def show_tab(self, name: str) -> Tab:
        async with self._switching:
            self._main.minimize()
            if self.current_tab in self._tabs:
                self._tabs[self.current_tab].leave()
            self.current_tab = name
            with self.batch_update():
                for key, tab in self._tabs.items():
                    tab.display = key == name
                await self._mount_tab(name)
                self._main.set_focus(None)
                self._main.query_one(TopBar).refresh()
                try:
                    self._tabs[name].enter()
                except Exception:
                    # The tab could not read its state. It still needs the focus, or none of its keys would work.
                    Tab.enter(self._tabs[name])
                    raise
            return self._tabs[name]

    async def _mount_tab(self, name: str) -> None:
        if name not in self._tabs:
            tab = self._tabs[name] = tab_class(name)()
            tab.display = name == self.current_tab
            await self._main.query_one("#tabs").mount(tab)

    async def _prepare_review(self) -> None:
        """Mount Review out of sight once something waits, so that opening it has only to draw."""
        if self.waiting:
            async with self._switching:
                await self._mount_tab("review")

    async def send(self, request: TabRequest) -> None:
        """Show the tab that a request is for, and hand it over."""
        await (await self.show_tab(request.tab)).receive(request)

    async def perform(self, action: Action) -> None:
        """Run an action from the palette, in the pane that has it."""
        if action.tab is None:
            await self.run_action(action.binding.action)
            return
        tab = await self.show_tab(action.tab)
        owner = next((node for node in (tab, *tab.query(Pane)) if action.owner in type(node).__mro__), None)
        if isinstance(owner, Pane):
            owner.enter()
        if owner is None or not await self.run_action(action.binding.action, owner):
            self.notify(f"{action.title}: there is nothing to do it to at the moment.")

    def copy(self, text: str) -> None:
        self._attempt(lambda: clipboard.copy_text(self, text))

    def save(self, text: str, suggested_name: str) -> None:
        """Ask where, and write the text to a file."""
        self._attempt(lambda: clipboard.save_text(self, text, suggested_name))

    def count_proposals(self) -> None:
        pending = self.mesh.proposals.pending_ids()
        new = [key for key in pending if key not in (self._seen_proposals or ())]
        if new and self.current_tab != "review":
            last = self.mesh.proposals.get(new[-1])
            what = f"a note on {last.request.name}" if last.is_note else last.request.name
            more = f", and {len(new) - 1} more" if len(new) > 1 else ""
            # A tab's own key would be typed into an editor, while jump mode works from there too.
            jump = next(item for item in Binding.make_bindings(self.BINDINGS) if item.id == "app.jump")
            title = f"Waiting in Review: press {self.keys_for(jump)}, then {TAB_NAMES.index('review') + 1}"
            self.notify(f"{last.agent} asks for {what}{more}.", title=title, severity="warning", timeout=5)
        is_present = self.current_tab == "review" and time.monotonic() - self._last_input < _PRESENT_SECONDS
        # What was waiting before the TUI opened is no news to the person who has just opened it.
        is_news = new and self._seen_proposals is not None and not is_present
        announcement = self.mesh.bursts.announcement(set(new)) if is_news else None
        self._alerts.show(self.settings.notices, len(pending), str(announcement) if announcement else None)
        self._seen_proposals, self.waiting = set(pending), len(pending)
        self._main.query(TopBar).refresh()
        if pending and "review" not in self._tabs:
            self._main.set_timer(_PREPARE_REVIEW_SECONDS, lambda: self.call_later(self._prepare_review))

    def follow_config(self) -> None:
        if error := self.mesh.config.error:
            self.notify(
                f"{error}\nThe last good settings hold. f10 opens the file.", title="Config error", severity="error"
            )
        elif (
            digest({key: item.launch_digest for key, item in self.mesh.servers.unaccepted().items()})
            != self._last_asked
        ):
            self.ask_consent()

    def ask_consent(self, server_id: str | None = None) -> None:
        """Show the launch settings of one unaccepted server, or of all, and start them if the person agrees."""
        from meshtui.tui.consent import Consent

        unaccepted = self.mesh.servers.unaccepted()
        if any(isinstance(screen, Consent) for screen in self.screen_stack):
            return
        self._last_asked = digest({key: item.launch_digest for key, item in unaccepted.items()})
        shown = {key: item for key, item in unaccepted.items() if server_id in (None, key)}

        def answered(agreed: bool | None) -> None:
            if agreed:
                self.mesh.servers.accept(shown)
            self.call_later(self.follow_config)

        if shown:
            self.push_screen(Consent(shown), answered)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return self.screen is self._main or action not in _ONLY_ON_THE_MAIN_SCREEN

    async def action_show_tab(self, name: str) -> None:
        await self.show_tab(name)

    def action_help(self) -> None:
        from meshtui.tui.help import Help

        if isinstance(self.screen, Help):
            self.screen.close()
        else:
            self.push_screen(Help(list((self.focused or self.screen).ancestors_with_self)))

    def action_jump(self) -> None:
        from meshtui.tui.jump import Jump

        async def arrive(target: Pane | str | None) -> None:
            if isinstance(target, Pane):
                self._main.minimize()
                target.enter()
            elif target:
                await self.show_tab(target)

        if tab := self._tabs.get(self.current_tab):
            self.push_screen(Jump([pane for pane in tab.query(Pane) if not pane.disabled]), arrive)

    def action_maximise(self) -> None:
        pane = next((node for node in (self.focused or self._main).ancestors_with_self if isinstance(node, Pane)), None)
        if self._main.maximized:
            self._main.minimize()
        elif pane:
            self._main.maximize(pane, container=False)

    def action_choose_theme(self) -> None:
        async def choose() -> None:
            names = self.theme_names
            labels = [
                Content.assemble(
                    f"{name:<16}", ("dark" if self.available_themes[name].dark else "light", "$text-muted")
                )
                for name in names
            ]
            index = await self.push_screen_wait(
                Choose("Theme", labels, highlighted=names.index(self.theme) if self.theme in names else 0)
            )
            if index is not None:
                self.theme = names[index]
                save_theme(self.theme)

        self._attempt(choose)

    def action_choose_mode(self) -> None:
        from meshtui.tui.review.connecting import warn_if_nothing_asks

        async def choose() -> None:
            modes = get_args(Mode)
            labels = [Content.assemble(f"{mode:<11}", (_MODES[mode], "$text-muted")) for mode in modes]
            index = await self.push_screen_wait(
                Choose("Mode", labels, highlighted=modes.index(self.mesh.config.current.policy.mode))
            )
            if index is not None:
                self.mesh.config_editor.set_mode(modes[index])
                await warn_if_nothing_asks(self, self.mesh.workspace)

        self._attempt(choose)

    def action_edit_config(self) -> None:
        async def edit() -> None:
            external_editor.edit_file(self, self.mesh.config.path)
            self.mesh.config.refresh()

        self._attempt(edit)

    def _attempt(self, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        self._main.attempt(work)


if TYPE_CHECKING:
    # Widgets and the palette reach the app through a cast, so this is where mypy checks that it fits their protocol.
    _: type[Performer] = Workbench
