"""One server's rules on arguments, and which of them a call meets."""

import time
from collections import defaultdict

from msgspec import Struct

from meshtui.text import count, one_line
from meshtui.trust.policy import ACCESS, names_tool, rule_for
from meshtui.trust.rules.conditions import Arguments, Conditions
from meshtui.trust.rules.paths import Paths, Place
from meshtui.workspace.config.launch import Launch
from meshtui.workspace.config.rules import ArgumentRule, Rule
from meshtui.workspace.config.settings import ServerConfig

PERMITTING = ("allow", "read")
FOLDER_SECONDS = 1.0
"""How long a rule that restricts takes its own folder's links to be unchanged. A call's links are never remembered."""


class Entry(Struct, frozen=True):
    number: int
    name: str
    """How the log and the screens refer to it."""
    then: Rule
    conditions: Conditions


class Rulebook:
    """For one reading of the config.

    The folder of a rule that permits stays where it first led, so that a link put in its place opens nothing more.
    """

    def __init__(self, launch: Launch, settings: ServerConfig) -> None:
        self.launch = launch
        self.settings = settings
        self.paths = Paths(launch, settings.path_base)
        self._indexes: dict[str, _Index] = {}

    def strictest(self, wire_name: str, arguments: Arguments) -> Entry | None:
        candidates = self._index(wire_name).candidates(arguments)
        return next((entry for entry in candidates if entry.conditions.match(arguments)), None)

    def near_miss(self, wire_name: str, arguments: Arguments) -> str:
        """For a call that met no rule: why the first that might have let it through did not."""
        missed = [entry for entry in self._index(wire_name).entries if entry.then in PERMITTING]
        if not missed:
            return ""
        others = f"; {count(len(missed) - 1, 'other rule')} did not match either" if missed[1:] else ""
        return f"rule {missed[0].number} does not match: {missed[0].conditions.doubt(arguments)}{others}"

    def sql_keys(self, wire_name: str) -> set[str]:
        """The arguments that this tool's rules parse as SQL."""
        return self._index(wire_name).sql_keys

    def _index(self, wire_name: str) -> "_Index":
        index = self._indexes.get(wire_name)
        if index is None:
            own = [item for item in enumerate(self.settings.rules, 1) if names_tool(item[1].tool, wire_name)]
            # A deny or a secret in the tools table gives way only to what is stricter still.
            kinds = {"deny": [], "secret": ["deny"]}.get(rule_for(self.settings.tools, wire_name) or "", list(ACCESS))
            entries = [self._entry(number, rule) for then in kinds for number, rule in own if rule.then == then]
        elif index.movable and time.monotonic() - index.created_at >= FOLDER_SECONDS:
            entries = [
                self._entry(entry.number, self.settings.rules[entry.number - 1])
                if entry.number in index.movable
                else entry
                for entry in index.entries
            ]
        else:
            return index
        index = self._indexes[wire_name] = _Index(entries)
        return index

    def _entry(self, number: int, rule: ArgumentRule) -> Entry:
        name = f"rule {number} of {self.launch.server} ({one_line(str(rule), 400)})"
        return Entry(number, name, rule.then, Conditions(rule.when, self.paths, permits=rule.then in PERMITTING))


class _Index:
    """One tool's rules, the strictest first. It passes over those that one lookup shows not to match."""

    def __init__(self, entries: list[Entry]) -> None:
        self.entries = entries
        self.created_at = time.monotonic()
        subjects = [(entry, *test.subject) for entry in entries for test in entry.conditions.tests]
        self.sql_keys = {key for _, key, way in subjects if way == "sql"}
        self.movable = {entry.number for entry, _, way in subjects if way == "under" and entry.then not in PERMITTING}
        """The numbers of the rules whose folders are looked up again."""
        self._unkeyed: set[int] = set()
        self._keyed: dict[tuple[str, str], dict[str, set[int]]] = defaultdict(lambda: defaultdict(set))
        for place, entry in enumerate(entries):
            if test := next((test for test in entry.conditions.tests if test.keys), None):
                for key in test.keys:
                    self._keyed[test.subject][key].add(place)
            else:
                self._unkeyed.add(place)
        self._lengths = {len(key) for (_, way), keyed in self._keyed.items() if way == "under" for key in keyed}

    def candidates(self, arguments: Arguments) -> list[Entry]:
        places = set(self._unkeyed)
        for subject, keyed in self._keyed.items():
            for reading in arguments.read(*subject):
                if isinstance(reading, Place):
                    keys = [spelling[:length] for spelling in reading.spellings for length in self._lengths]
                elif isinstance(reading, str):
                    keys = [reading]
                else:
                    places.update(*keyed.values())
                    break
                places.update(*(keyed[key] for key in keys if key in keyed))
        return [self.entries[place] for place in sorted(places)]
