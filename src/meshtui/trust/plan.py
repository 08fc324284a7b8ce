"""A plan: the writes that a held run would make, found by a rehearsal, and its stored form."""

import json
from sqlite3 import Row
from typing import Literal

from msgspec import Struct, field
from msgspec.structs import replace

from meshtui.trust.preview import Preview
from meshtui.trust.proposal import Request, decode_request
from meshtui.trust.stand_ins import StandIn, filled
from meshtui.values import Json, JsonObject

PlanState = Literal["requested", "rehearsing", "ready", "failed", "approved", "lapsed"]
PLAN_PREFIX = "pl_"


class Choice(Struct, frozen=True):
    """What the person has done to one step."""

    skip: str | None = None
    """The reason for skipping it, which may be empty."""
    edited: JsonObject | None = None
    """With stand-ins named by the identity of their step, since numbers and markers last for one rehearsal only."""


class Extent(Struct, frozen=True):
    """How much a write changes, in lines."""

    added: int = 0
    removed: int = 0
    before: int = 0

    @property
    def is_large_removal(self) -> bool:
        lost = self.removed - self.added
        return lost >= 20 or (lost >= 5 and lost * 2 >= self.before)


class Step(Struct, frozen=True):
    """What a list shows of one planned write. Its texts are masked."""

    number: int
    group: int
    """Writes that are held together share it. Group 0 is the proposals that wait already."""
    identity: str
    """The same for the same call in another rehearsal."""
    proposal_id: str
    name: str
    target: str
    extent: Extent | None = None
    """None where the change cannot be shown."""
    note: str = ""
    """`new` for a target that does not exist, `unknown` where its change cannot be shown, `mask` where it writes a
    mask as plain text, and `stale` where a waiting proposal's target has changed since it was proposed."""
    skip: str | None = None
    is_edited: bool = False


class PlannedWrite(Struct, frozen=True):
    """A step in full. Its arguments and its preview may hold markers."""

    step: Step
    request: Request
    edited: JsonObject | None = None

    @property
    def arguments(self) -> JsonObject:
        return self.request.arguments if self.edited is None else self.edited

    def filled(self, values: JsonObject) -> "PlannedWrite":
        preview: Preview | None = self.request.preview
        request = replace(
            self.request,
            arguments=filled(self.request.arguments, values),
            preview=preview and replace(preview, content=_filled_content(preview.content, values)),
        )
        return replace(self, request=request, edited=filled(self.edited, values))


class Plan(Struct, frozen=True):
    id: str
    run_id: str
    state: PlanState
    expires_at: float
    waiting: list[str]
    """The ids of the proposals that waited when it was made. It is void once any of them has been decided."""
    choices: dict[str, Choice] = field(default_factory=dict)
    """By the identity of their step."""
    step_count: int = 0
    """While it is being rehearsed, those found so far."""
    stopped: str | None = None
    """Where and why the rehearsal ended before the run would."""
    stand_ins: dict[str, StandIn] = field(default_factory=dict)
    """By marker."""
    decided_by: str | None = None
    spent: int = 0
    """How many steps have become proposals."""
    answers: JsonObject = field(default_factory=dict)
    """The real value for each marker whose step has been applied."""
    outcome: str | None = None
    """Why it failed or lapsed."""

    @property
    def labels(self) -> dict[str, str]:
        return {marker: stand_in.label for marker, stand_in in self.stand_ins.items()}


def encode_choices(choices: dict[str, Choice]) -> str:
    return json.dumps({key: {"skip": choice.skip, "edited": choice.edited} for key, choice in choices.items()})


def encode_stand_ins(stand_ins: dict[str, StandIn]) -> str:
    return json.dumps({marker: [item.step, item.path] for marker, item in stand_ins.items()})


def decode_plan(row: Row) -> Plan:
    return Plan(
        id=row["id"],
        run_id=row["run_id"],
        state=row["state"],
        expires_at=row["expires_at"],
        waiting=json.loads(row["waiting"]),
        choices={key: Choice(item["skip"], item["edited"]) for key, item in json.loads(row["choices"]).items()},
        step_count=row["step_count"],
        stopped=row["stopped"],
        stand_ins={key: StandIn(step, tuple(path)) for key, (step, path) in json.loads(row["stand_ins"]).items()},
        decided_by=row["decided_by"],
        spent=row["spent"],
        answers=json.loads(row["answers"]),
        outcome=row["outcome"],
    )


def encode_step(step: Step) -> str:
    extent = step.extent
    stored = {
        "group": step.group,
        "identity": step.identity,
        "proposal_id": step.proposal_id,
        "name": step.name,
        "target": step.target,
        "extent": extent and [extent.added, extent.removed, extent.before],
        "note": step.note,
        "skip": step.skip,
        "is_edited": step.is_edited,
    }
    return json.dumps(stored)


def decode_step(row: Row) -> Step:
    stored = json.loads(row["step"])
    return Step(
        number=row["number"],
        group=stored["group"],
        identity=stored["identity"],
        proposal_id=stored["proposal_id"],
        name=stored["name"],
        target=stored["target"],
        extent=Extent(*stored["extent"]) if stored["extent"] else None,
        note=stored["note"],
        skip=stored["skip"],
        is_edited=stored["is_edited"],
    )


def decode_write(row: Row) -> PlannedWrite:
    return PlannedWrite(
        decode_step(row), decode_request(row["request"], row["preview"]), json.loads(row["edited"] or "null")
    )


def _filled_content(content: Json, values: JsonObject) -> Json:
    """A text stays a text, even one that is a single marker for a number."""
    return str(filled(content, values)) if isinstance(content, str) else filled(content, values)
