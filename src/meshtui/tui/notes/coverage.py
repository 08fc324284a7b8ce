"""Every server and tool, with how its note stands."""

from textual.content import Content

from meshtui.notes.coverage import Covered, Standing, coverage
from meshtui.notes.note import Target
from meshtui.tui.notes.editor import draft_key
from meshtui.tui.widgets.rows import ListPane, spread
from meshtui.tui.widgets.text_editor import Drafts

_SIGNS: dict[Standing, tuple[str, str]] = {
    "noted": ("●", "$text-success"),
    "outdated": ("●", "$text-warning"),
    "CodeMesh": ("●", "$text-success"),
    "by a glob": ("◐", "$text-success"),
    "no such tool": ("●", "$text-error"),
    "deleted": ("○", "$text-muted"),
    "none": ("○", "$text-muted"),
}


class Coverage(ListPane[Covered]):
    TITLE = "Coverage"
    HELP = (
        "Each server with its tools: ● has a note, ◐ is covered by a note on a glob, and ○ has none. A server's own "
        "row is for a note on all of it. A note is outdated once its tool's definition has changed; saving it again "
        "clears that.\n\nThe filter matches names, and standings such as none or outdated."
    )
    EMPTY = "No servers yet. Add one in Explore."
    FILTER_HINT = "Name, none or outdated"

    extra: Target | None = None
    """A glob that is being written about for the first time."""

    def key(self, item: Covered) -> Target:
        return item.target

    def draw(self, item: Covered, width: int) -> Content:
        sign, colour = _SIGNS[item.standing]
        if Drafts(self.mesh.workspace).get(draft_key(item.target)) is not None:
            word = Content.styled("draft", "$text-warning")
        else:
            word = Content.styled("" if item.standing in ("noted", "none") else item.standing, colour)
        if item.target.pattern:
            return spread(Content.assemble((f"  {sign} ", colour), self.line(item.target.pattern)), word, width)
        share = Content.assemble(word, (f" {item.noted_tools}/{item.tools}", "$text-muted"))
        return spread(Content.assemble((f"{sign} ", colour), self.line(item.target.server, "bold")), share, width)

    def reload(self, select: Target | None = None) -> None:
        mesh, wanted = self.mesh, self.filter.value.strip().lower()
        deleted, items = mesh.notes.deleted(), []
        for server in mesh.servers.ids():
            own = coverage(mesh.notes, server, mesh.tools.all(server), deleted)
            if self.extra and self.extra.server == server and all(item.target != self.extra for item in own):
                own.insert(1, Covered(self.extra, "none"))
            items += own
        self.set_title(self.TITLE, f"{sum(item.noted_tools for item in items)} of {sum(item.tools for item in items)}")
        self.rows.show([item for item in items if wanted in f"{item.target} {item.standing}".lower()], select=select)
