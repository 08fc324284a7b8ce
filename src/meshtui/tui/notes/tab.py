"""The Notes tab."""

from meshtui.tui.tab import Tab


class NotesTab(Tab):
    pass
