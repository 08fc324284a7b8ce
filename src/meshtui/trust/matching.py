"""The rule that a plan's safety rests on: which held writes are the very ones that the person saw."""

from collections.abc import Sequence

from msgspec.structs import replace

from meshtui.catalog.validation import find_faults
from meshtui.trust.plan import Plan, PlannedWrite
from meshtui.trust.proposal import Request
from meshtui.trust.stand_ins import matches
from meshtui.trust.targets import target_of
from meshtui.values import compact


class MismatchError(Exception):
    """Says what differed, as part of a sentence. It is not masked."""


def match_group(plan: Plan, group: Sequence[PlannedWrite], held: Sequence[Request]) -> list[tuple[int, PlannedWrite]]:
    """In step order: the place in `held` of each step's real write, and that write as it is to be proposed.

    Raises MismatchError unless the held writes are this whole group, and nothing else.
    """
    if not group:
        ending = (
            "its rehearsal went no further, and the run went on"
            if plan.stopped
            else "the run went on past its last step,"
        )
        raise MismatchError(f"{ending} to {_described(held[0])}")
    if len(group) != len(held):
        first = group[0].step.number
        raise MismatchError(f"at step {first} the run asked for {len(held)} writes together, and not {len(group)}")
    free, paired, targets = dict(enumerate(held)), [], set()
    for planned in group:
        _require_answers(plan, planned)
        place = next((key for key, real in free.items() if _is_same_call(plan, planned.request, real)), None)
        if place is None:
            raise MismatchError(_difference(plan, planned, next(iter(free.values()))))
        real = free.pop(place)
        if why := _why_unbound(planned.request, real):
            raise MismatchError(f"at step {planned.step.number}, {why}")
        expected = planned.filled(plan.answers)
        preview = expected.request.preview
        if planned.step.skip is None:
            target = preview and (real.server, preview.key)
            # A second write to a target, or an edited one, is compared with what was shown just before it is sent.
            if planned.edited is None and (target is None or target not in targets):
                _require_same_content(plan, planned, real)
                preview = real.preview
            if expected.edited is not None and (faults := find_faults(real.as_tool.input, expected.edited)):
                raise MismatchError(f"the edit of step {planned.step.number} does not fit its tool: {faults[0]}")
            targets.add(target)
        paired.append((place, replace(expected, request=replace(real, preview=preview))))
    return paired


def _require_answers(plan: Plan, planned: PlannedWrite) -> None:
    if unfilled := plan.stand_ins.keys() - plan.answers.keys():
        text = compact([planned.request.arguments, planned.edited])
        for marker in filter(text.__contains__, unfilled):
            label = plan.stand_ins[marker].label
            raise MismatchError(f"step {planned.step.number} needs {label}, which is missing or is not one short line")


def _is_same_call(plan: Plan, planned: Request, real: Request) -> bool:
    same_tool = (planned.server, planned.tool) == (real.server, real.tool)
    return same_tool and matches(planned.arguments, real.arguments, plan.answers)


def _why_unbound(planned: Request, real: Request) -> str | None:
    if real.held_because:
        return f"{real.name} must be decided by itself, as {real.held_because}"
    if planned.launch_digest != real.launch_digest:
        return f"the launch settings of {real.server} had changed"
    if planned.definition != real.definition:
        return f"the definition of {real.name} had changed"
    return "a file that it uploads had changed" if planned.uploads != real.uploads else None


def _require_same_content(plan: Plan, planned: PlannedWrite, real: Request) -> None:
    shown, now = (request.preview and request.preview.replaced(real.arguments) for request in (planned.request, real))
    if not matches(shown, now, plan.answers):
        raise MismatchError(f"what step {planned.step.number} replaces had changed: {target_of(real.arguments)}")


def _difference(plan: Plan, planned: PlannedWrite, real: Request) -> str:
    step, arguments = planned.step, planned.request.arguments
    if (planned.request.server, planned.request.tool) != (real.server, real.tool):
        return (
            f"step {step.number} was {step.name} {step.target}".strip() + f", but the run asked for {_described(real)}"
        )
    keys = [
        key
        for key in arguments | real.arguments
        if key not in arguments.keys() & real.arguments.keys()
        or not matches(arguments[key], real.arguments[key], plan.answers)
    ]
    return f"step {step.number}, {_described(real)}, came with another value for {', '.join(keys[:5])}"


def _described(request: Request) -> str:
    return f"{request.name} {target_of(request.arguments)}".strip()
