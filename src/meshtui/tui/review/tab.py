"""The Review tab."""

from meshtui.tui.tab import Tab


class ReviewTab(Tab):
    pass
