"""What the first-run screen and the workbench share: themes, the user's keys, and masked notices."""

import asyncio
from collections.abc import Callable
from typing import Generic, TypeVar

from textual.binding import Binding
from textual.notifications import SeverityLevel

from meshtui.errors import ConfigError
from meshtui.text import clip, did_you_mean, visible
from meshtui.tui.connected import stylesheet
from meshtui.tui.job_control import JobApp
from meshtui.tui.settings import DEFAULT_THEME, POLL_SECONDS, Settings, load_settings, settings_stamps
from meshtui.tui.themes import SYNTAX, load_themes

T = TypeVar("T")


class ThemedApp(JobApp[T], Generic[T]):
    TITLE = "meshtui"
    DEFAULT_CSS = stylesheet(__file__)
    SCOPED_CSS = False
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (100, "-wide")]
    VERTICAL_BREAKPOINTS = [(0, "-short"), (30, "-tall")]

    def __init__(self, mask: Callable[[str], str] = str) -> None:
        super().__init__()
        self.animation_level = "none"
        self.settings = Settings()
        self.theme_names: list[str] = []
        self._mask = mask
        self._startup_errors = self._read_settings()
        self._styled_with = self.get_css_variables()
        self.stylesheet.set_variables(self._styled_with)

    def refresh_css(self, animate: bool = True) -> None:
        """Textual also asks for this as the app starts, and would then parse every style a second time."""
        if (variables := self.get_css_variables()) != self._styled_with:
            self._styled_with = variables
            super().refresh_css(animate)

    def get_theme_variable_defaults(self) -> dict[str, str]:
        return {f"syntax-{name}": "#888888" for name in SYNTAX}

    def on_mount(self) -> None:
        self.set_keymap(self.settings.keys)
        for error in self._startup_errors:
            self.notify(error, severity="error")

    def notify(
        self,
        message: str,
        *,
        title: str = "",
        severity: SeverityLevel = "information",
        timeout: float | None = None,
        markup: bool = False,
    ) -> None:
        """Show the message masked and as plain text. `markup` is ignored, since `Widget.notify` sets it by default."""
        seconds = timeout or {"information": 4, "warning": 8, "error": 12}[severity]
        text = visible(clip(self._mask(message), 800))
        super().notify(text, title=visible(self._mask(title)), severity=severity, timeout=seconds, markup=False)

    def keys_for(self, binding: Binding) -> str:
        """The first key of a binding, after the user's changes."""
        key = self.settings.keys.get(binding.id or "", binding.key).split(",")[0]
        return self.get_key_display(binding if key == binding.key else binding.with_key(key))

    async def follow_settings(self) -> None:
        """Reload the user's themes and keys whenever they are saved."""
        self.set_interval(POLL_SECONDS, self._reload_settings)

    async def _reload_settings(self) -> None:
        if await asyncio.to_thread(settings_stamps) != self._stamps:
            for error in self._read_settings():
                self.notify(error, severity="error")
            self.set_keymap(self.settings.keys)
            self.refresh_css(animate=False)
            self.theme_changed_signal.publish(self.current_theme)

    def _read_settings(self) -> list[str]:
        self._stamps = settings_stamps()
        themes, errors = load_themes()
        for theme in themes:
            self.register_theme(theme)
        self.theme_names = list(dict.fromkeys(theme.name for theme in themes))
        try:
            self.settings = load_settings()
        except ConfigError as error:
            errors.append(error)
        wanted = self.settings.theme
        self.theme = wanted if wanted in self.theme_names else DEFAULT_THEME
        unknown = (
            [] if self.theme == wanted else [f"There is no theme {wanted}.{did_you_mean(wanted, self.theme_names)}"]
        )
        return [*map(str, errors), *unknown]
