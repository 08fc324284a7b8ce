"""The Activity tab."""

from meshtui.tui.tab import Tab


class ActivityTab(Tab):
    pass
