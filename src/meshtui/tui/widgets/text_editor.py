"""A TextArea in the theme's colours, whose text survives a kill and opens in the user's own editor."""

from contextlib import suppress
from pathlib import Path

from rich.style import Style
from textual.binding import Binding
from textual.color import Color
from textual.timer import Timer
from textual.widgets import TextArea
from textual.widgets.text_area import TextAreaTheme

from meshtui.errors import MeshError
from meshtui.tui.connected import Connected
from meshtui.tui.external_editor import edit_outside
from meshtui.tui.widgets.ordered_keys import OrderedKeys, actions_by_key
from meshtui.values import digest
from meshtui.workspace.files import read_text, write_text
from meshtui.workspace.paths import Workspace

DRAFT_SECONDS = 0.3
_CAPTURES = {
    "keyword": (
        "keyword",
        "keyword.function",
        "keyword.return",
        "keyword.operator",
        "conditional",
        "repeat",
        "exception",
        "include",
    ),
    "string": ("string", "string.documentation", "inline_code", "text.literal"),
    "number": ("number", "float", "boolean", "constant.builtin", "json.null"),
    "function": ("function", "function.call", "method", "method.call", "json.label", "heading", "heading.marker"),
    "type": ("type", "type.builtin", "type.class", "class", "toml.type", "list.marker"),
    "comment": ("comment",),
}
_SUFFIXES = {"python": ".py", "markdown": ".md", "json": ".json"}


class Drafts:
    """Stores typed text that has not been saved or sent. The caller chooses a key for each draft."""

    def __init__(self, workspace: Workspace) -> None:
        self._folder = workspace.state_folder / "drafts"

    def get(self, key: str) -> str | None:
        with suppress(MeshError):
            return read_text(self._path(key))
        return None

    def put(self, key: str, text: str) -> None:
        write_text(self._path(key), text, private=True)

    def drop(self, key: str) -> None:
        self._path(key).unlink(missing_ok=True)

    def _path(self, key: str) -> Path:
        return self._folder / digest(key)


class TextEditor(Connected, OrderedKeys, TextArea):
    """Takes TextArea's arguments. `open` loads a text together with any draft of it."""

    EDITING_KEYS = actions_by_key(TextArea.BINDINGS)
    BINDINGS = [
        Binding("f4", "edit_outside", "$EDITOR", id="editor.outside", tooltip="Open in $VISUAL or $EDITOR", show=False)
    ]

    _draft_key: str | None = None
    _original = ""
    _draft_timer: Timer | None = None

    def on_mount(self) -> None:
        self._follow_theme()
        self.app.theme_changed_signal.subscribe(self, lambda theme: self._follow_theme())

    def on_unmount(self) -> None:
        self._store_draft()

    @property
    def has_draft(self) -> bool:
        return self.text != self._original

    def open(self, draft_key: str, original: str) -> None:
        """Show the draft under this key if there is one, and otherwise `original`."""
        self._store_draft()
        draft = Drafts(self.mesh.workspace).get(draft_key)
        self._draft_key, self._original = draft_key, original
        self.load_text(original if draft is None else draft)

    def mark_saved(self) -> None:
        """The text has been saved or sent, so its draft can go."""
        self._original = self.text
        if self._draft_key:
            Drafts(self.mesh.workspace).drop(self._draft_key)

    def on_text_area_changed(self) -> None:
        if self._draft_key and self._draft_timer is None:
            self._draft_timer = self.set_timer(DRAFT_SECONDS, self._store_draft)

    def action_edit_outside(self) -> None:
        try:
            edited = edit_outside(self.app, self.text, _SUFFIXES.get(self.language or "", ".txt"))
        except MeshError as error:
            self.app.notify(str(error), severity="error")
        else:
            self.replace(edited, (0, 0), self.document.end)

    def _store_draft(self) -> None:
        pending, self._draft_timer = self._draft_timer, None
        if pending and self._draft_key:
            drafts = Drafts(self.mesh.workspace)
            try:
                drafts.put(self._draft_key, self.text) if self.has_draft else drafts.drop(self._draft_key)
            except MeshError as error:
                self.app.notify(f"The draft was not stored. {error}", severity="error")

    def _follow_theme(self) -> None:
        variables = self.app.get_css_variables()
        styles = {
            capture: Style(color=Color.parse(variables[f"syntax-{kind}"]).rich_color, italic=kind == "comment")
            for kind, captures in _CAPTURES.items()
            for capture in captures
        }
        name = f"meshtui-{digest(str(styles))}"
        self.register_theme(TextAreaTheme(name=name, syntax_styles=styles))
        self.theme = name
