"""The steps that one pass of a rehearsal has found, with the person's skips and edits applied."""

from collections import Counter
from collections.abc import Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from meshtui.approvals.answers import Answers
from meshtui.approvals.diffs import extent_of, true_diffs
from meshtui.calls.pipeline import Pipeline
from meshtui.calls.rehearsed import RehearsedSender
from meshtui.trust.identity import Scope
from meshtui.trust.plan import Choice, Plan, PlannedWrite, Step
from meshtui.trust.preview import Preview
from meshtui.trust.proposal import Request
from meshtui.trust.stand_ins import StandIn, filled, renamed
from meshtui.trust.targets import label_of
from meshtui.values import JsonObject, compact, digest
from meshtui.workspace.masking import Masker

MAX_STEPS = 1_000
MAX_PLAN_CHARACTERS = 64 * 2**20


class StopError(Exception):
    """The rehearsal ends here. Says why, as part of a sentence."""


class _Target(Struct, frozen=True):
    today: Preview
    last: tuple[int, Preview, JsonObject] | None = None
    """The number, the preview and the arguments of the latest step that writes it."""


class Forecast:
    def __init__(self, plan: Plan, answers: Answers, pipeline: Pipeline, sender: RehearsedSender) -> None:
        self.writes: list[PlannedWrite] = []
        self.stand_ins: dict[str, StandIn] = {}
        """The stand-ins that its steps' arguments hold, by marker."""
        self.stopped: str | None = None
        self._plan = plan
        self._answers = answers
        self._pipeline = pipeline
        self._sender = sender
        self._targets: dict[tuple[str, str], _Target] = {}
        self._seen: Counter[str] = Counter()
        self._room = MAX_PLAN_CHARACTERS

    async def add_group(self, scope: Scope, requests: Sequence[Request]) -> list[Step]:
        """Writes that are held together become steps together, or not at all. Raises StopError."""
        if len(self.writes) + len(requests) > MAX_STEPS:
            raise StopError(f"a plan has at most {MAX_STEPS:,} steps")
        group: list[PlannedWrite] = []
        for number, request in enumerate(requests, len(self.writes) + 1):
            try:
                group.append(await self._planned(scope, number, request))
            except ValueError as error:
                raise StopError(f"{request.name} is asked by itself, because {error}") from error
        self.writes += group
        return [write.step for write in group]

    async def _planned(self, scope: Scope, number: int, request: Request) -> PlannedWrite:
        is_waiting = not self.writes
        verdict = self._pipeline.gate.judge(scope, request.as_tool, request.arguments)
        if request.secret or verdict.reason:
            raise ValueError(verdict.reason or "its result is a secret")
        self.stand_ins |= (used := self._answers.used_in(request.arguments))
        call = digest([request.server, request.tool, filled(request.arguments, self._lasting_names(used))])
        self._seen[call] += 1
        identity = f"{call[:16]}.{self._seen[call]}"
        choice = self._plan.choices.get(identity, Choice())
        edited = None if choice.edited is None else renamed(choice.edited, self._markers_named_in(choice.edited))
        self.stand_ins |= self._answers.used_in(edited or {})
        arguments = request.arguments if edited is None else edited
        preview, note = await self._preview(scope, number, request, arguments, is_waiting, choice.skip is None)
        self._room -= len(compact([request.arguments, edited, preview and preview.content]))
        if self._room < 0:
            raise StopError(f"a plan holds at most {MAX_PLAN_CHARACTERS // 2**20} MiB")
        step = Step(
            number=number,
            group=0 if is_waiting else self.writes[-1].step.group + 1,
            identity=identity,
            # The same in every copy of the database, so that a restored backup cannot send a step again.
            proposal_id=self._plan.waiting[number - 1] if is_waiting else f"p_{digest([self._plan.id, number])[:10]}",
            name=request.name,
            target="",
            note=note,
            skip=choice.skip,
            is_edited=edited is not None,
        )
        return PlannedWrite(step, replace(request, preview=preview, held_because=""), edited)

    async def _preview(
        self, scope: Scope, number: int, request: Request, arguments: JsonObject, is_waiting: bool, is_sent: bool
    ) -> tuple[Preview | None, str]:
        preview = request.preview
        if preview and self._answers.is_in(preview.target):
            raise ValueError("an earlier write's answer names its target")
        is_aimed_elsewhere = preview is not None and not preview.covers(arguments)
        if is_aimed_elsewhere:
            preview = await self._pipeline.preview(scope, request.as_tool, arguments)
        if preview is None:
            self._sender.plan(request.server, None)
            return None, ""
        if self._answers.is_in(preview.target):
            raise ValueError("an earlier write's answer names its target")
        if preview.kind == "edit" and self._answers.is_in([arguments.get("dryRun"), arguments.get("replace_all")]):
            raise ValueError("an earlier write's answer decides what it changes")
        key = (request.server, preview.key)
        target = self._targets.setdefault(key, _Target(preview))
        if target.last is None:
            shown = replace(preview, standing=target.today.standing, content=target.today.content)
        elif (following := preview.following(*target.last[1:])) is None:
            raise ValueError(f"what step {target.last[0]} leaves in its target cannot be told")
        else:
            shown = following
        note = {"missing": "new", "found": ""}.get(shown.standing, "unknown")
        if is_waiting and target.last is None and not is_aimed_elsewhere:
            now = await self._pipeline.preview(scope, request.as_tool, arguments)
            note = "stale" if now and now.replaced(arguments) != shown.replaced(arguments) else note
        if is_sent:
            self._targets[key] = replace(target, last=(number, shown, arguments))
            self._sender.plan(request.server, shown.following(shown, arguments))
        return shown, note

    def _lasting_names(self, stand_ins: Mapping[str, StandIn]) -> dict[str, str]:
        return {
            marker: item.lasting_name(self.writes[item.step - 1].step.identity) for marker, item in stand_ins.items()
        }

    def _markers_named_in(self, edited: JsonObject) -> dict[str, str]:
        text = compact(edited)
        steps = {write.step.number for write in self.writes if write.step.identity in text}
        named = (
            {marker: item for marker, item in self._answers.stand_ins.items() if item.step in steps} if steps else {}
        )
        markers = {name: marker for marker, name in self._lasting_names(named).items()}
        if StandIn.LASTING_SIGN in compact(renamed(edited, markers)):
            raise ValueError("its edit uses the answer of a step that is no longer made before it")
        return markers


def summarised(write: PlannedWrite, labels: Mapping[str, str], mask: Masker) -> PlannedWrite:
    """With its step's target and extent. Takes long for a large write, so call it in a thread."""
    # Children all name their parent, so it is their other arguments that tell them apart.
    own = {
        key: item for key, item in write.arguments.items() if not (isinstance(item, str | int) and str(item) in labels)
    }
    target = label_of(filled(own, labels), mask) or label_of(filled(write.arguments, labels), mask)
    diffs = true_diffs(write.request.preview, write.arguments)
    extent = extent_of(diffs)
    note = write.step.note or ("unknown" if write.request.preview and extent is None else "")
    if note != "stale" and any(diff.writes_mask for diff in diffs):
        note = "mask"
    return replace(write, step=replace(write.step, target=target, extent=extent, note=note))
