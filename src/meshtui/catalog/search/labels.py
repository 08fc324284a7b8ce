"""Each logged search, labelled with what came next."""

import json
from typing import Literal

from msgspec import Struct, field

from meshtui.catalog.search.log import RECENT_SECONDS, LoggedSearch
from meshtui.values import JsonObject
from meshtui.workspace.store import Store

Label = Literal["called", "described", "missed", "searched-again", "nothing"]
_STRENGTH: dict[Label, int] = {"nothing": 0, "searched-again": 1, "missed": 2, "described": 3, "called": 4}
_SEARCHES_BACK = 20


class Labelled(Struct):
    search: LoggedSearch
    label: Label = "nothing"
    """`missed` means that the next tool to be used was one that no recent search had returned."""
    tool: str | None = None
    calls: list[JsonObject] = field(default_factory=list)
    """Each call that followed, with its `tool`, `at`, `status` and `seconds`."""

    @property
    def rank(self) -> int | None:
        return self.search.returned.index(self.tool) + 1 if self.tool in self.search.returned else None

    def to_json(self) -> JsonObject:
        search = self.search
        asked = {"at": search.at, "agent": search.agent, "query": search.query, "confidence": search.confidence}
        outcome = {"label": self.label, "tool": self.tool, "rank": self.rank, "calls": self.calls}
        return {**asked, "request": search.request, "returned": search.returned, **outcome}

    def raise_to(self, label: Label, tool: str | None) -> None:
        """The first step of the strongest kind decides."""
        if _STRENGTH[label] > _STRENGTH[self.label]:
            self.label, self.tool = label, tool


def read_labelled(store: Store) -> list[Labelled]:
    """Oldest first. A step belongs to its asker's latest search that returned the tool, as agents search in bursts."""
    rows = [row for table in ("searches", "steps", "calls") for row in store.rows(f"SELECT * FROM {table}")]
    labelled: list[Labelled] = []
    by_asker: dict[str | None, list[Labelled]] = {}
    for row in map(dict, sorted(rows, key=lambda row: row["at"])):
        own = by_asker.setdefault(row["agent"], [])
        recent = [item for item in reversed(own[-_SEARCHES_BACK:]) if row["at"] - item.search.at <= RECENT_SECONDS]
        if "query" in row:
            if recent:
                recent[0].raise_to("searched-again", None)
            lists = json.loads(row["returned"]), json.loads(row["candidates"])
            search = LoggedSearch(row["at"], row["agent"], row["query"], row["confidence"], *lists, row["request"])
            own.append(Labelled(search))
            labelled.append(own[-1])
        elif recent:
            origin = next((item for item in recent if row["tool"] in item.search.returned), None)
            if "status" in row:
                (origin or recent[0]).calls.append({key: row[key] for key in ("tool", "at", "status", "seconds")})
            else:
                (origin or recent[0]).raise_to(row["action"] if origin else "missed", row["tool"])
    return labelled
