"""The Ask tab."""

from meshtui.tui.tab import Tab


class AskTab(Tab):
    pass
