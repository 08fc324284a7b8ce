"""What one tab may ask of another, through `Workbench.send`. Tabs never import each other."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from meshtui.notes.note import Target
from meshtui.values import JsonObject


@dataclass(frozen=True)
class TabRequest:
    tab: ClassVar[str]


@dataclass(frozen=True)
class InsertCode(TabRequest):
    """Put this at the editor's cursor, on a line of its own."""

    tab = "code"
    code: str


@dataclass(frozen=True)
class OpenCode(TabRequest):
    """Open this in a new buffer."""

    tab = "code"
    code: str
    name: str
    is_example: bool = False
    """An example is run at once, with its writes refused."""


@dataclass(frozen=True)
class OpenFile(TabRequest):
    tab = "code"
    path: Path


@dataclass(frozen=True)
class EditNote(TabRequest):
    tab = "notes"
    target: Target


@dataclass(frozen=True)
class ShowTraffic(TabRequest):
    tab = "traffic"
    server: str


@dataclass(frozen=True)
class TryTool(TabRequest):
    """Open a tool's form with these arguments. Nothing is sent."""

    tab = "explore"
    server: str
    tool: str
    """Its wire name."""
    arguments: JsonObject


@dataclass(frozen=True)
class ImportServers(TabRequest):
    tab = "explore"


@dataclass(frozen=True)
class AddServer(TabRequest):
    tab = "explore"


@dataclass(frozen=True)
class ConnectAgent(TabRequest):
    tab = "review"
