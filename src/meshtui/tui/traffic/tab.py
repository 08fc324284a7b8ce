"""The Traffic tab."""

from meshtui.tui.tab import Tab


class TrafficTab(Tab):
    pass
