"""A call's stderr, logs and progress, under its answer."""

from textual.content import Content

from meshtui.mesh.calls import Story
from meshtui.tui.widgets.log_view import LogView
from meshtui.tui.widgets.text_view import MAX_LINE_LENGTH

MAX_LINES = 300
_STYLES = {"stderr": "$text-accent", "stdout": "$text-warning", "log": "$text-primary", "progress": "$text-muted"}


class StoryView(LogView):
    _drawn: tuple[Story | None, int] = (None, 0)

    def follow(self, story: Story | None) -> None:
        """It is hidden while there is nothing to tell."""
        drawn, self._drawn = self._drawn, (story, story.changes if story else 0)
        self.display = bool(story and story.changes)
        if story is None or drawn == self._drawn:
            return
        entries = story.entries()
        width = max((len(entry.source) for entry in entries), default=0)
        lines = [
            (f"{entry.seconds:.1f}s", entry.source, text) if number == 0 else ("", "", text)
            for entry in entries
            for number, text in enumerate(entry.text.splitlines())
        ]
        is_cut = story.is_cut or len(lines) > MAX_LINES
        self.border_title = "Meanwhile" + " · the end; Traffic has more" * is_cut
        digits = max((len(moment) for moment, _, _ in lines), default=0)
        rows = (
            Content.assemble(
                (f"{moment:>{digits}} ", "$text-disabled"),
                (f"{source:<{width}} ", _STYLES.get(source, "")),
                self.literal(text[:MAX_LINE_LENGTH]),
            )
            for moment, source, text in lines[-MAX_LINES:]
        )
        # Two more lines hold its title and its scroll bar.
        self.styles.max_height = len(lines) + 2
        follows = drawn[0] is not story or self.is_vertical_scroll_end
        self.put(Content("\n").join(rows), is_log=True)
        if follows:
            self.scroll_end(animate=False, x_axis=False)

    def on_resize(self) -> None:
        self.scroll_end(animate=False, x_axis=False)
