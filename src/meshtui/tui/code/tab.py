"""The Code tab."""

from meshtui.tui.tab import Tab


class CodeTab(Tab):
    pass
