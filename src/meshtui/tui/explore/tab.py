"""The Explore tab."""

from meshtui.tui.tab import Tab


class ExploreTab(Tab):
    pass
