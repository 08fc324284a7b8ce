"""A contract, and the changes between two."""

import json
import re
from collections.abc import Callable, Iterator, Mapping

from msgspec import Struct

from meshtui.catalog.compatibility.definitions import compare_prompts, compare_resources, compare_tools
from meshtui.catalog.compatibility.verdicts import KINDS, Kind, Verdict
from meshtui.servers.protocol.schemas import subschemas
from meshtui.text import one_line
from meshtui.values import Json, JsonObject, as_list, compact

_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.,]*(Z|[+-][\d:]+)?")


class Section(Struct, frozen=True):
    field: str
    """As in the protocol's result."""
    key: str
    noun: str
    compare: Callable[[JsonObject, JsonObject], list[Verdict]]


TOOLS = Section("tools", "name", "tool", compare_tools)
SECTIONS = (
    TOOLS,
    Section("resources", "uri", "resource", compare_resources),
    Section("resourceTemplates", "uriTemplate", "template", compare_resources),
    Section("prompts", "name", "prompt", compare_prompts),
)


class Change(Struct, frozen=True):
    server: str
    tool: str | None
    """The wire name. None for a resource, a template or a prompt, which the message then names."""
    kind: Kind
    message: str

    @property
    def fails(self) -> bool:
        return Verdict(self.kind, self.message).fails

    def to_json(self) -> JsonObject:
        return {"server": self.server, "tool": self.tool, "kind": self.kind, "message": self.message}


class Contract(Struct, frozen=True):
    sections: dict[Section, dict[str, JsonObject]]
    """Definitions by name or address, in that order. A plain list of tools says nothing of the other sections."""

    @classmethod
    def of(cls, lists: Mapping[str, list[JsonObject]]) -> "Contract":
        """From the protocol's lists, without what differs between two starts of one server."""
        return cls(
            {
                section: {
                    item[section.key]: _steady(item, section)
                    for item in sorted(lists[section.field], key=lambda item: item[section.key])
                }
                for section in SECTIONS
                if section.field in lists
            }
        )

    def changes_since(self, old: "Contract", server: str) -> list[Change]:
        """The worst come first."""
        changes = []
        for section in SECTIONS:
            if section in old.sections and section in self.sections:
                for name, verdict in _compare(section, old.sections[section], self.sections[section]):
                    if section is TOOLS:
                        changes.append(Change(server, name, verdict.kind, verdict.message))
                    else:
                        message = f"{section.noun} {one_line(name)}: {verdict.message}"
                        changes.append(Change(server, None, verdict.kind, message))
        return sorted(changes, key=lambda change: KINDS.index(change.kind))


def _compare(section: Section, old: dict[str, JsonObject], new: dict[str, JsonObject]) -> Iterator[tuple[str, Verdict]]:
    added = new.keys() - old.keys()
    for name in sorted(old.keys() | added):
        if name in added:
            yield name, Verdict("safe", "it is new")
        elif name not in new:
            yield name, Verdict("breaking", "it was removed")
        else:
            yield from ((name, verdict) for verdict in section.compare(old[name], new[name]))


def _steady(definition: JsonObject, section: Section) -> JsonObject:
    copy: JsonObject = json.loads(compact(definition))
    if section is TOOLS:
        for _, node in (*subschemas(copy.get("inputSchema")), *subschemas(copy.get("outputSchema"))):
            as_list(node.get("required")).sort(key=str)
    else:
        copy.pop("size", None)
    for key in ("annotations", "_meta"):
        if key in copy and (kept := _without_times(copy.pop(key))) != {}:
            copy[key] = kept
    return copy


def _without_times(value: Json) -> Json:
    if not isinstance(value, dict):
        return value
    return {
        key: _without_times(item)
        for key, item in value.items()
        if key != "lastModified" and not (isinstance(item, str) and _TIME.fullmatch(item))
    }
