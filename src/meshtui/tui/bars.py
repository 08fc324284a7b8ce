"""The line of tabs at the top, and the line of keys at the bottom."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from textual import events
from textual.binding import ActiveBinding, Binding
from textual.content import Content
from textual.widget import Widget

from meshtui.events import ConfigChanged, ServerChanged
from meshtui.tui.connected import Connected
from meshtui.tui.tab import TAB_NAMES

Item = tuple[Content, Callable[[], object] | None]

_ALWAYS_SHOWN = ("app.help", "app.quit", "review.reject")


class Bar(Connected, Widget):
    """One line of items that can be clicked."""

    ALLOW_SELECT = False
    _shown: tuple[Item, ...] = ()

    def items(self, width: int) -> list[Item]:
        raise NotImplementedError

    def render(self) -> Content:
        self._shown = tuple(self.items(self.size.width))
        return Content("").join(content for content, _ in self._shown)

    def on_click(self, event: events.Click) -> None:
        edge = 0
        for content, action in self._shown:
            edge += content.cell_length
            if event.x < edge:
                if action:
                    self.app.call_later(action)
                return


class TopBar(Bar):
    def on_mount(self) -> None:
        self.refresh_on(self.refresh, ServerChanged, ConfigChanged)

    def items(self, width: int) -> list[Item]:
        app = self.workbench
        items: list[Item] = [(Content.styled(" meshtui ", "bold $text-primary"), None)] if width >= 100 else []
        for name in TAB_NAMES:
            waiting = app.waiting if name == "review" else 0
            style = (
                "bold reverse $text-primary"
                if name == app.current_tab
                else "bold $text-warning"
                if waiting
                else "$text-muted"
            )
            label = f" {name.capitalize()}{f' {waiting}' if waiting else ''} "
            items.append((Content.styled(label, style), partial(app.show_tab, name)))
        room = width - sum(content.cell_length for content, _ in items)
        status = self._status(room - 2)
        return [*items, (Content(" " * max(room - status.cell_length - 1, 1)), None), (status, None)]

    def _status(self, room: int) -> Content:
        mesh = self.mesh
        states = [connection.state for connection in mesh.servers if connection.state != "disabled"]
        mode = mesh.config.current.policy.mode
        workspace = mesh.workspace
        badge = "replaying" if workspace.replay_folder else "recording" if workspace.record_folder else ""
        parts = [
            Content.styled(badge, "bold $text-warning") if badge else None,
            Content.styled("config error", "bold $text-error") if mesh.config.error else None,
            Content.styled(mode, "$text-warning" if mode in ("direct", "audit") else "$text-muted"),
            Content.styled(
                f"{states.count('ready')}/{len(states)} up", "$text-error" if "failed" in states else "$text-muted"
            ),
        ]
        dot = Content.styled(" · ", "$text-muted")
        status = dot.join(part for part in parts if part)
        if badge and status.cell_length > room:
            status = dot.join(part for part in parts[:-1] if part)
        root = workspace.root
        places = [f"~/{root.relative_to(Path.home())}"] if root.is_relative_to(Path.home()) else []
        for place in (self.line(place, "$text-muted") for place in (*places, root.name)):
            if place.cell_length + status.cell_length + 3 <= room:
                return dot.join([place, status])
        return status


class KeyBar(Bar):
    """Shows the keys that fit. A person can always see how to get help, how to leave, and how to say no."""

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda screen: self.refresh())

    def items(self, width: int) -> list[Item]:
        def place(binding: Binding) -> int:
            return {"app.help": 0, "app.quit": 1, "app.palette": 3, "app.jump": 4}.get(binding.id or "", 2)

        def declared_at(active: ActiveBinding) -> tuple[int, int]:
            """Textual lists a key that an outer widget takes from an inner one among the keys of the inner one."""
            ids = [getattr(binding, "id", "") for binding in active.node.BINDINGS]
            return -len(active.node.ancestors), ids.index(active.binding.id) if active.binding.id in ids else -1

        shown: dict[object, Binding] = {}
        for _, binding, enabled, _ in sorted(self.screen.active_bindings.values(), key=declared_at):
            if binding.show and enabled and binding.description:
                shown.setdefault(binding.id or binding.action, binding)
        ordered = sorted(shown.values(), key=place)
        fitting: dict[Binding, Item] = {}
        for binding in sorted(ordered, key=lambda binding: binding.id not in _ALWAYS_SHOWN):
            label = Content.assemble(
                (f" {self.app.get_key_display(binding)}", "bold $text-accent"), f" {binding.description} "
            )
            # The space that ends the last label may lie beyond the edge.
            if label.cell_length <= width + 1:
                width -= label.cell_length
                fitting[binding] = label, partial(self.app.simulate_key, binding.key)
        return [fitting[binding] for binding in ordered if binding in fitting]
