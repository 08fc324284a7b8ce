"""What one tab may ask of another, through `Workbench.send`. Tabs never import each other."""

from pathlib import Path
from typing import ClassVar

from msgspec import Struct

from meshtui.notes.note import Target
from meshtui.values import JsonObject


class TabRequest(Struct, frozen=True):
    tab: ClassVar[str]


class InsertCode(TabRequest, frozen=True):
    """Put this at the editor's cursor, on a line of its own."""

    tab = "code"
    code: str


class OpenCode(TabRequest, frozen=True):
    """Open this in a new buffer."""

    tab = "code"
    code: str
    name: str
    is_example: bool = False
    """An example is run at once, with its writes refused."""


class OpenFile(TabRequest, frozen=True):
    tab = "code"
    path: Path


class EditNote(TabRequest, frozen=True):
    tab = "notes"
    target: Target


class ShowTraffic(TabRequest, frozen=True):
    tab = "traffic"
    server: str


class TryTool(TabRequest, frozen=True):
    """Open a tool's form with these arguments. Nothing is sent."""

    tab = "explore"
    server: str
    tool: str
    """Its wire name."""
    arguments: JsonObject


class ImportServers(TabRequest, frozen=True):
    tab = "explore"


class AddServer(TabRequest, frozen=True):
    tab = "explore"


class ConnectAgent(TabRequest, frozen=True):
    tab = "review"
