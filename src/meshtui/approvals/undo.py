"""Writing back what an agent's writes replaced: as the person, newest first, and never over a later change."""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from meshtui.approvals.decision import Reversal
from meshtui.approvals.diffs import Diff, true_diffs
from meshtui.calls.call import Caller
from meshtui.calls.pipeline import Pipeline
from meshtui.catalog.names import snake_case
from meshtui.errors import ConflictError, MeshError, UnknownNameError
from meshtui.events import Events, ProposalsChanged
from meshtui.runs.runner import Runner
from meshtui.trust.audit import Audit
from meshtui.trust.identity import PERSON, Scope
from meshtui.trust.preview import Preview
from meshtui.trust.proposals import ProposalStore
from meshtui.trust.replacements import DAYS_KEPT, Replacement, ReplacementStore
from meshtui.trust.targets import target_of
from meshtui.values import JsonObject, as_object, compact
from meshtui.workspace.state import StateStore

if TYPE_CHECKING:
    from meshtui.approvals.tally import Write

_SCOPE = Scope(PERSON)
_ONLY_CHANGING = frozenset(("update", "edit"))
_NOT_KEPT = "meshtui knows no way to reverse this call"


class _WayBack(Struct, frozen=True):
    tool: str
    arguments: JsonObject


class Undo(Struct, frozen=True):
    _replacements: ReplacementStore
    _proposals: ProposalStore
    _runner: Runner
    _pipeline: Pipeline
    _audit: Audit
    _store: StateStore
    _events: Events

    def is_possible(self, key: str) -> bool:
        """Whether any previous content is kept for this run or write, and has not been put back."""
        return self._replacements.has_any(key)

    def undone_among(self, ids: Iterable[str]) -> set[str]:
        """Those of these writes that have been undone. That is known for as long as their previous content is kept."""
        return self._replacements.undone_among(ids)

    async def prepare(self, key: str) -> list[Reversal]:
        """What undoing a run or a proposal would do, in order, and then what it cannot. It changes nothing."""
        kept = self._replacements.of(key)
        others = self._not_kept(key, kept)
        return await self._forecast(kept) + others

    async def prepare_writes(self, writes: "Sequence[Write]") -> list[Reversal]:
        """The same for unattended writes, which may belong to any runs."""
        newest_first = sorted(writes, key=lambda write: -write.number)
        kept = self._replacements.logged()
        others = [
            Reversal(write.id, f"{write.server}.{write.tool}", write.target, "left", _NOT_KEPT)
            for write in newest_first
            if write.id not in kept
        ]
        items = (item for write in newest_first if write.id in kept for item in self._replacements.of(write.id))
        return await self._forecast(items) + others

    async def _forecast(self, newest_first: Iterable[Replacement]) -> list[Reversal]:
        forecast: dict[tuple[str, str], Preview] = {}
        reversals = []
        for item in newest_first:
            # Thousands of writes to one target need only one read, and would otherwise never give way.
            await asyncio.sleep(0)
            reversal = Reversal(item.id, item.name, item.target)
            place = (item.server, item.before.key)
            try:
                if item.is_undone:
                    reversals.append(replace(reversal, state="undone before"))
                    continue
                now = forecast.get(place) or await self._read(item)
                way = self._way_back(item, now)
            except MeshError as error:
                reversals.append(replace(reversal, state="left", why=str(error)))
                continue
            forecast[place] = _restored(item, now)
            reversals.append(replace(reversal, diffs=_diffs(item, now, way), deletes=item.before.standing == "missing"))
        return reversals

    async def apply(
        self, reversals: Sequence[Reversal], on_progress: Callable[[int], object] = lambda done: None
    ) -> list[Reversal]:
        """Carry out those that are `ready`. Each target is read once more just before it is written."""
        done = []
        for reversal in reversals:
            try:
                done.append(await self._reverse(reversal) if reversal.state == "ready" else reversal)
            except MeshError as error:
                done.append(replace(reversal, state="left", why=str(error)))
            on_progress(len(done))
        self._events.emit(ProposalsChanged())
        return done

    async def _reverse(self, reversal: Reversal) -> Reversal:
        for item in self._replacements.of(reversal.id):
            await self._write_back(item)
            return replace(reversal, state="undone")
        raise ConflictError(f"its previous content is kept for {DAYS_KEPT} days only")

    async def _write_back(self, item: Replacement) -> None:
        pipeline, about = self._pipeline, {"server": item.server, "run_id": item.run_id, "proposal_id": item.id}

        def begin() -> None:
            if not self._replacements.has_any(item.id):
                raise ConflictError("it has been undone already")
            self._audit.record(PERSON.actor, "undoing", tool=item.tool, **about)

        def conclude(failure: str | None) -> None:
            # Only now, so that an undo which was killed can be tried again.
            if failure is None:
                self._replacements.set_undone(item.id)
            event = "undone" if failure is None else "not-undone"
            self._audit.record(PERSON.actor, event, tool=item.tool, outcome=failure, **about)

        # The wait for storage comes first, so that nothing slow lies between the last read and the write.
        await self._store.write(begin, durable=True)
        failure: str | None = "It was interrupted."
        try:
            async with pipeline.turns.take(item.server, item.before.turn, Caller()):
                way = self._way_back(item, await self._read(item))
                tool = await pipeline.live_tool(_SCOPE, item.server, way.tool, wire_first=True)
                (await pipeline.send(await pipeline.prepare(_SCOPE, tool, [way.arguments], {}))).checked_value()
                if not item.before.is_back_in(await self._read(item), item.arguments):
                    raise ConflictError(f"{tool.name} was sent, but its target does not read as it did before")
            failure = None
        except MeshError as error:
            failure = str(error)
            raise
        finally:
            self._store.defer(lambda: conclude(failure), essential=True)

    async def _read(self, item: Replacement) -> Preview:
        pipeline = self._pipeline
        if why := pipeline.bindings.why_launch_differs(item.server, item.launch_digest):
            raise ConflictError(why)
        await pipeline.live_tool(_SCOPE, item.server, item.tool, wire_first=True)
        return await pipeline.previews.read(pipeline.sender, _SCOPE, item.server, item.before, is_private=False)

    def _way_back(self, item: Replacement, now: Preview) -> _WayBack:
        """Raises a MeshError that says why there is none."""
        before = item.before
        if before.standing == "opaque" or "\ufffd" in compact(before.replaced(item.arguments)):
            raise ConflictError("its previous content was not read faithfully")
        if item.left is None:
            raise ConflictError("it was not read back as it was written")
        if now.standing == "unknown":
            raise ConflictError(f"it cannot be read now: {now.content}")
        if before.trace(now, item.arguments) != item.left:
            raise ConflictError("it has changed since it was written")
        if before.standing == "missing":
            # An error of another kind may have been taken for "not found", and deleting cannot be taken back.
            if not _ONLY_CHANGING.isdisjoint(snake_case(item.tool).split("_")):
                raise ConflictError(f"{before.source} did not find what {item.name} then changed")
            if deleter := self._pipeline.previews.deleter(item.server, before):
                return _WayBack(deleter.wire_name, before.target)
            raise ConflictError(f"the write created it, and {item.server} has no tool that deletes it")
        if before.is_file:
            return _WayBack("write_file", before.target | {"content": before.content})
        if before.kind == "text":
            return _WayBack(item.tool, item.arguments | {before.replaces or "": before.content})
        fields = before.replaced(item.arguments)
        # An argument that names no field may have changed anything, and sending it again would repeat that change.
        others = [key for key in item.arguments if key not in fields | before.target]
        if others or not fields:
            raise ConflictError(f"{before.source} does not show what {', '.join(others) or 'it'} changed")
        return _WayBack(item.tool, item.arguments | fields)

    def _not_kept(self, key: str, kept: Sequence[Replacement]) -> list[Reversal]:
        """The writes that were done, or may have been, and whose previous content is not on record."""
        if key.startswith("p_") and not kept:
            proposal = self._proposals.get(key)
            if proposal.state not in ("applied", "unknown"):
                raise ConflictError(f"{key} is {proposal.state}, so there is nothing to undo.")
            target = "" if proposal.request.after_secret else target_of(proposal.arguments)
            return [Reversal(key, proposal.request.name, target, "left", _NOT_KEPT)]
        if kept and kept[0].id == key:
            return []
        ids = {item.id for item in kept}
        logged = Counter((item.server, item.tool, item.target) for item in kept if item.id.startswith("w_"))
        others = []
        try:
            writes = self._runner.record(key).writes
        except UnknownNameError:
            if not kept:
                raise
            writes = []
        for call in reversed(writes):
            aim = (call.server, call.tool, call.target)
            if call.proposal_id is None and logged[aim] > 0:
                logged[aim] -= 1
            elif call.proposal_id not in ids:
                others.append(
                    Reversal(call.proposal_id or key, f"{call.server}.{call.tool}", call.target, "left", _NOT_KEPT)
                )
        if not (others or kept):
            raise ConflictError(f"{key} has done no write, so there is nothing to undo.")
        return others


def _restored(item: Replacement, now: Preview) -> Preview:
    """The target as it will be once this write is undone."""
    if item.before.kind == "record" and item.before.standing == "found":
        return replace(now, content=as_object(now.content) | item.before.replaced(item.arguments))
    return item.before


def _diffs(item: Replacement, now: Preview, way: _WayBack) -> list[Diff]:
    if item.before.standing == "missing":
        text = now.content if isinstance(now.content, str) else compact(now.content)
        return [Diff(target_of(item.before.target), text, "", is_whole=True)]
    return true_diffs(replace(now, kind="file", replaces="content") if now.is_file else now, way.arguments)
