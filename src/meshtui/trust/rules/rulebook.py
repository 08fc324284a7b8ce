"""One server's rules on arguments, and which of them a call meets."""

from dataclasses import dataclass

from meshtui.text import count, one_line
from meshtui.trust.policy import ACCESS, names_tool
from meshtui.trust.rules.conditions import Arguments, Conditions
from meshtui.trust.rules.paths import Paths
from meshtui.workspace.config.launch import Launch
from meshtui.workspace.config.rules import Rule
from meshtui.workspace.config.settings import ServerConfig

PERMITTING = ("allow", "read")


@dataclass(frozen=True)
class Entry:
    number: int
    name: str
    """How the log and the screens refer to it."""
    then: Rule
    conditions: Conditions


class Rulebook:
    """For one reading of the config."""

    def __init__(self, launch: Launch, settings: ServerConfig) -> None:
        self.launch = launch
        self.settings = settings
        self.paths = Paths(launch, settings.path_base)
        self._entries: dict[str, list[Entry]] = {}
        self._sql_keys: dict[str, set[str]] = {}

    def strictest(self, wire_name: str, arguments: Arguments) -> Entry | None:
        for entry in self._entries_of(wire_name):
            if entry.conditions.match(arguments):
                return entry
        return None

    def near_miss(self, wire_name: str, arguments: Arguments) -> str:
        """For a call that met no rule: why the first that might have let it through did not."""
        missed = [entry for entry in self._entries_of(wire_name) if entry.then in PERMITTING]
        if not missed:
            return ""
        others = f"; {count(len(missed) - 1, 'other rule')} did not match either" if missed[1:] else ""
        return f"rule {missed[0].number} does not match: {missed[0].conditions.doubt(arguments)}{others}"

    def sql_keys(self, wire_name: str) -> set[str]:
        """The arguments that this tool's rules parse as SQL."""
        self._entries_of(wire_name)
        return self._sql_keys[wire_name]

    def _entries_of(self, wire_name: str) -> list[Entry]:
        """The strictest come first."""
        if wire_name not in self._entries:
            own = [item for item in enumerate(self.settings.rules, 1) if names_tool(item[1].tool, wire_name)]
            self._sql_keys[wire_name] = {key for _, rule in own for key, item in rule.when.items() if item.sql}
            self._entries[wire_name] = [
                Entry(
                    number,
                    f"rule {number} of {self.launch.server} ({one_line(str(rule), 400)})",
                    rule.then,
                    Conditions(rule.when, self.paths, permits=rule.then in PERMITTING),
                )
                for then in ACCESS
                for number, rule in own
                if rule.then == then
            ]
        return self._entries[wire_name]
