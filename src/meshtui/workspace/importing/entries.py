"""What an import found, and what it would do."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from meshtui.values import JsonObject
from meshtui.workspace.importing.clients import Client
from meshtui.workspace.importing.tool_rules import Permission


class Secret(Struct, frozen=True):
    """A credential that is written out in a server's settings."""

    path: tuple[str | int, ...]
    """The keys that lead to the text which holds it."""
    start: int
    end: int
    value: str
    """What the server gets for that part of the text."""
    variable: str
    """The name that it would be moved to, unless that is taken."""

    @property
    def place(self) -> str:
        return ".".join(map(str, self.path))


class Source(Struct, frozen=True):
    """What the entries of one file have in common."""

    client: Client
    path: Path | None
    """None for pasted text."""
    root: Path
    inputs: dict[str, JsonObject]
    """VS Code's, by id."""
    permissions: Sequence[Permission]


class Entry(Struct, frozen=True):
    id: str
    settings: JsonObject
    """A valid table for `[servers.ID]`, with any secrets still in it."""
    source: str
    """The file's path, or `pasted text`."""
    client: str
    summary: str
    """The command or URL, with secrets masked."""
    dropped: Sequence[str] = ()
    """What was left out or changed, a sentence each."""
    secrets: Sequence[Secret] = ()
    overrides: bool = False
    """Whether its client prefers it to an entry of the same name in any other file."""
    duplicate_of: str | None = None
    """In a plan: the server that makes this one needless."""
    renamed_from: str | None = None
    """In a plan: its name in the source, where a different server has that."""

    @property
    def is_duplicate(self) -> bool:
        return self.duplicate_of is not None

    @property
    def denied(self) -> list[str]:
        """The names and globs of the tools that agents may not use."""
        return [name for name, rule in self.settings.get("tools", {}).items() if rule == "deny"]


class Imported(Struct, frozen=True):
    source: str
    root: Path
    """The workspace that it was read for."""
    entries: Sequence[Entry] = ()
    skipped: Sequence[str] = ()
    """What cannot be imported, and why, a sentence each."""
    has_gateway: bool = False
    """Whether meshtui's own gateway is among the skipped, which is no mistake."""


class Plan(Struct, frozen=True):
    """To import only some servers, make a plan of only those entries."""

    entries: Sequence[Entry]
    skipped: Sequence[str] = ()

    @property
    def new(self) -> list[Entry]:
        return [entry for entry in self.entries if not entry.is_duplicate]

    @property
    def has_secrets(self) -> bool:
        return any(entry.secrets for entry in self.new)
