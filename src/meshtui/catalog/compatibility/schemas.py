"""Compares two versions of a schema.

Whatever the sender may send, the receiver must still take. For arguments the sender follows the old schema and the
server the new one. For a result it is the other way round.
"""

from collections.abc import Hashable, Iterator
from typing import Literal, TypeVar

from meshtui.catalog.compatibility.constraints import Shift, shifts
from meshtui.catalog.compatibility.document import Document, Reading, TooComplexError
from meshtui.catalog.compatibility.forms import Form, is_within, type_of
from meshtui.catalog.compatibility.keywords import TYPES, WORDING
from meshtui.catalog.compatibility.verdicts import Kind, Verdict, canonical, difference, listed, worst_first
from meshtui.text import one_line
from meshtui.values import Json

T = TypeVar("T")
Noun = Literal["parameter", "argument", "result field"]

_OBJECT, _STRING = {"type": "object"}, {"type": "string"}
_PRESENCE = {
    (True, True): "is now required",
    (True, False): "is now optional",
    (False, True): "is now always there",
    (False, False): "may now be missing",
}
"""By whether the key is in an input, and whether it is now required."""
_CHOICE = {
    (True, True): "no longer takes",
    (True, False): "now also takes",
    (False, True): "is now never",
    (False, False): "may now be",
}
"""By whether the value is in an input, and whether it is the old schema that lists it."""
_WHOLE = {"parameter": "the input", "argument": "the input", "result field": "the result"}


def compare_schemas(old: Json, new: Json, noun: Noun) -> list[Verdict]:
    """Nothing is reported where the two are only written differently."""
    return [] if canonical(old) == canonical(new) else _Comparison(Document(old), Document(new), noun).verdicts()


class _Comparison:
    def __init__(self, old: Document, new: Document, noun: Noun) -> None:
        self._old, self._new, self._noun = old, new, noun
        self._is_input = noun != "result field"
        self._sender, self._receiver = self._turned(old, new)
        self._compared: dict[Hashable, None] = {}
        """Pairs of objects or arrays that are compared or being compared, which is what ends a cycle."""

    def verdicts(self) -> list[Verdict]:
        old, new, found = self._old, self._new, []
        # Arguments are an object, whether or not their schema says so.
        implied = [_OBJECT] * self._is_input
        try:
            if old.is_old_dialect != new.is_old_dialect and (old.depends_on_dialect or new.depends_on_dialect):
                found.append(self._say("unknown", "", "names another dialect, which reads some keywords differently"))
            if (old.hides_targets or new.hides_targets) and self._differ([old.root], [new.root]):
                found.append(self._say("unknown", "", "changed, and has references by anchor or id"))
            found.extend(self._schemas([old.root, *implied], [new.root, *implied], ""))
        except (TooComplexError, RecursionError):
            found.append(self._say("unknown", "", "changed, and is too large or too circular to compare in full"))
        return worst_first(found)

    def _schemas(self, old_schemas: list[Json], new_schemas: list[Json], path: str) -> Iterator[Verdict]:
        if not old_schemas and not new_schemas:
            return
        old, new = self._old.read(old_schemas), self._new.read(new_schemas)
        if old.unresolved != new.unresolved:
            references = listed(sorted(old.unresolved ^ new.unresolved))
            yield self._say("unknown", path, f"changed a reference that cannot be followed: {references}")
            return
        if self._has_new_overlap(*self._turned(old, new)) and self._differ(old_schemas, new_schemas):
            yield self._say("unknown", path, "changed, and a value may fit two branches of its oneOf")
        yield from self._types(old, new, path)
        yield from self._choices(old, new, path, is_old=True)
        yield from self._choices(new, old, path, is_old=False)
        yield from self._branches(*self._turned(old, new), path)

    def _has_new_overlap(self, sent: Reading, taken: Reading) -> bool:
        """An overlap does no harm where all that is sent has passed the very same `oneOf`."""
        overlaps = self._receiver.overlaps(taken)
        shared = [part for part in sent.one_ofs if overlaps and all(part in form.parts for form in sent.forms)]
        passed = {self._sender.outline(part.node["oneOf"]) for part in shared}
        return any(self._receiver.outline(part.node["oneOf"]) not in passed for part in overlaps)

    def _types(self, old: Reading, new: Reading, path: str) -> Iterator[Verdict]:
        if old.types != new.types:
            narrows, widens = not all(map(new.has_type, old.types)), not all(map(old.has_type, new.types))
            # A result that is only ever null, or never an object, has lost what its callers read.
            had_fields = any(form.type == "object" and form.named_keys for form in old.forms)
            is_emptied = set(new.types) <= {"null"} or (had_fields and not new.has_type("object"))
            widens |= is_emptied and not self._is_input
            yield self._judge(Shift(difference("type", _either(old.types), _either(new.types)), narrows, widens), path)

    def _choices(self, own: Reading, other: Reading, path: str, *, is_old: bool) -> Iterator[Verdict]:
        """Looks for each listed value of one side on the other, in whichever branch."""
        missing, doubtful = [], []
        for form in own.forms:
            for text, value in (form.choices or {}).items():
                takers = [*other.by_choice.get(text, ()), *other.unlisted]
                self._sender.spend(len(takers) // 4)
                answers = {taker.admits(text, value, form) for taker in takers}
                # A type that the other side lacks altogether has been reported as such.
                if True in answers or not other.has_type(type_of(value)):
                    continue
                if None not in answers:
                    missing.append(text)
                elif not any(self._is_unchanged(*((form, taker) if is_old else (taker, form))) for taker in takers):
                    doubtful.append(text)
        if missing:
            yield self._judge(Shift(f"{_CHOICE[self._is_input, is_old]} {listed(missing)}", is_old, not is_old), path)
        if doubtful and is_old == self._is_input:
            yield self._say("unknown", path, f"changed in a way that may or may not allow {listed(doubtful)}")

    def _branches(self, sent: Reading, taken: Reading, path: str) -> Iterator[Verdict]:
        """Finds, for each form that may be sent, the form that takes it best."""
        used = set()
        for form in sent.forms:
            self._sender.spend(len(taken.unlisted) // 4)
            alike = _alike(form, taken.unlisted)
            if form.choices is not None:
                yield from self._listed_form(form, alike, taken, path)
            elif not alike:
                if limited := _alike(form, taken.forms):
                    yield self._limited(limited, path, is_sender=False)
            elif candidates := self._candidates(form, alike, sent, taken):
                best, found = self._best(form, candidates, path)
                used.add(best)
                yield from found
            else:
                yield self._branch(form, path, is_sender=True)
        for other in taken.unlisted:
            twins = [form for form in sent.unlisted if form.type == other.type and other not in used]
            # A union may list one branch twice, and only the first is then used.
            if twins and all(self._try(form, other, path)[0] for form in _with_same_keys(other, twins)):
                yield self._branch(other, path, is_sender=False)

    def _candidates(self, form: Form, alike: list[Form], sent: Reading, taken: Reading) -> list[Form]:
        if taken.has_type(form.type):
            # A branch for integers takes only some numbers.
            alike = [other for other in alike if is_within(form.type, other.type)]
        if len(alike) > 1 or len(_alike(form, sent.unlisted)) > 1:
            alike = [other for other in alike if not self._sender.excludes(form, self._receiver, other)]
        return _with_same_keys(form, alike)

    def _listed_form(self, form: Form, alike: list[Form], taken: Reading, path: str) -> Iterator[Verdict]:
        """Its values have been judged, so only its remarks are left, and whether there is still a list."""
        sharing = dict.fromkeys(other for text in form.choices or () for other in taken.by_choice.get(text, ()))
        if alike and not sharing:
            yield self._limited([form], path, is_sender=True)
        remarks = (list(self._remarks(*self._turned(form, other), path)) for other in sharing or alike)
        yield from min(remarks, key=_badness, default=[])

    def _best(self, form: Form, candidates: list[Form], path: str) -> tuple[Form, list[Verdict]]:
        trials = []
        for other in candidates:
            found, compared = self._try(form, other, path)
            trials.append((other, found, compared))
            if not found:
                break
        best, found, compared = min(trials, key=lambda trial: _badness(trial[1]))
        self._compared.update(compared)
        if len(candidates) > 1 and form.type != "object":
            # Several ranges or patterns may take between them what no single one does.
            found = [Verdict("unknown", verdict.message) if verdict.fails else verdict for verdict in found]
        return best, found

    def _try(self, sent: Form, taken: Form, path: str) -> tuple[list[Verdict], list[tuple[Hashable, None]]]:
        """A trial may be discarded and never reported, so the pairs that it met are handed back and not remembered."""
        known = len(self._compared)
        found = list(self._forms(*self._turned(sent, taken), path))
        return found, [self._compared.popitem() for _ in range(len(self._compared) - known)]

    def _forms(self, old: Form, new: Form, path: str) -> Iterator[Verdict]:
        self._sender.spend()
        yield from self._remarks(old, new, path)
        if (entangled := old.entangled or new.entangled) and not self._is_unchanged(old, new):
            yield self._say("unknown", path, f"changed, and has {entangled[0]}")
        if old.type in ("object", "array"):
            if (old.identity, new.identity) in self._compared:
                return
            self._compared[old.identity, new.identity] = None
        for shift in (*shifts(old, new), *self._opaque(old, new)):
            yield self._judge(shift, path)
        if old.type == "object":
            yield from self._fields(old, new, path)
            yield from self._other_keys(old, new, path)
        elif old.type == "array":
            length = max(old.tuple_length, new.tuple_length)
            for index in range(length + 1):
                yield from self._schemas(old.item(index), new.item(index), f"{path}[{index if index < length else ''}]")

    def _remarks(self, old: Form, new: Form, path: str) -> Iterator[Verdict]:
        for keyword in sorted(old.remarks.keys() | new.remarks.keys()):
            before, after = (" and ".join(form.remarks.get(keyword, ())) or None for form in (old, new))
            if before == after:
                continue
            text = difference(keyword, before, after)
            if keyword == "default" and before and after and self._is_input:
                yield self._say("unknown", path, f"{text}, so a call that leaves it out may do something else")
            else:
                yield self._say("wording" if keyword in WORDING or keyword == "default" else "unknown", path, text)

    def _opaque(self, old: Form, new: Form) -> Iterator[Shift]:
        before = {self._old.outline([group]): next(iter(group)) for group in old.opaque}
        after = {self._new.outline([group]): next(iter(group)) for group in new.opaque}
        gone, added = ({one[key] for key in one.keys() - other} for one, other in ((before, after), (after, before)))
        for name in sorted(gone | added):
            verb = "changed its" if name in gone & added else "dropped its" if name in gone else "has a new"
            yield Shift(f'{verb} "{name}" rule', None if name in added else False, None if name in gone else False)

    def _fields(self, old: Form, new: Form, path: str) -> Iterator[Verdict]:
        for key in sorted(old.named_keys | new.named_keys):
            self._sender.spend()
            place = f"{path}.{key}" if path else key or '""'
            was_required, is_required = key in old.required, key in new.required
            if old.declares(key) and not new.declares(key):
                yield self._say("breaking", place, "was removed")
            elif old.declares(key):
                if was_required != is_required:
                    yield self._judge(Shift(_PRESENCE[self._is_input, is_required], is_required, was_required), place)
                elif self._is_input and is_required and self._lost_default(old.field(key), new.field(key)):
                    yield self._say("breaking", place, "is required, and no longer has a default to fill in")
                yield from self._schemas(old.field(key), new.field(key), place)
            else:
                if is_required and self._is_input:
                    yield self._say("breaking", place, "is new and required")
                elif new.declares(key):
                    yield self._say("safe", place, "is new and optional" if self._is_input else "is new")
                if _is_map(old, path):
                    yield from (item for item in self._schemas(old.field(key), new.field(key), place) if item.fails)

    def _other_keys(self, old: Form, new: Form, path: str) -> Iterator[Verdict]:
        if old.is_closed and not new.is_closed:
            yield self._say("safe", path, "now allows keys that it does not declare")
        elif new.is_closed and not old.is_closed:
            is_loss = self._is_input or _is_map(old, path)
            yield self._say("breaking" if is_loss else "safe", path, "no longer allows keys that it does not declare")
        elif not old.is_closed:
            place = f"{path}.*" if path else "*"
            yield from self._schemas(old.all("additionalProperties"), new.all("additionalProperties"), place)
        before, after = old.all("propertyNames"), new.all("propertyNames")
        if before or after:
            yield from self._schemas([*before, _STRING], [*after, _STRING], f"{path}(keys)")

    def _lost_default(self, old: list[Json], new: list[Json]) -> bool:
        had, has = (
            any("default" in form.remarks for form in document.read(schemas).forms)
            for document, schemas in ((self._old, old), (self._new, new))
        )
        return had and not has

    def _limited(self, forms: list[Form], path: str, *, is_sender: bool) -> Verdict:
        """Only this side lists its values."""
        is_new = is_sender != self._is_input
        values = listed(text for form in forms for text in form.choices or ())
        return self._judge(
            Shift(f"is {'now' if is_new else 'no longer'} limited to {values}", is_new, not is_new), path
        )

    def _branch(self, form: Form, path: str, *, is_sender: bool) -> Verdict:
        """Only this side has this branch of a union."""
        is_new = is_sender != self._is_input
        tags = (self._new if is_new else self._old).tags(form) if form.type == "object" else {}
        marks = [f"{key} = {min(values)}" for key, values in tags.items() if len(values) == 1] or sorted(
            form.named_keys
        )
        text = f"{'gained' if is_new else 'lost'} an alternative of type {form.type}"
        text = f"{text} with {listed(marks)}" if marks else text
        if not (self._is_input or is_new) and form.type == "object" and form.named_keys:
            return self._say("unknown", path, f"{text}, whose fields a caller may depend on")
        return self._judge(Shift(text, not is_new, is_new), path)

    def _is_unchanged(self, old: Form, new: Form) -> bool:
        return old.type == new.type and not self._differ(*([part.node for part in item.parts] for item in (old, new)))

    def _differ(self, old: list[Json], new: list[Json]) -> bool:
        return self._old.outline(old) != self._new.outline(new)

    def _turned(self, first: T, second: T) -> tuple[T, T]:
        """Old and new as sender and receiver, or the reverse."""
        return (first, second) if self._is_input else (second, first)

    def _judge(self, shift: Shift, path: str) -> Verdict:
        harms = shift.narrows if self._is_input else shift.widens
        return self._say("unknown" if harms is None else "breaking" if harms else "safe", path, shift.text)

    def _say(self, kind: Kind, path: str, text: str) -> Verdict:
        subject = f"{self._noun} {one_line(path)}" if path else _WHOLE[self._noun]
        return Verdict(kind, f"{subject} {text}")


def _is_map(form: Form, path: str) -> bool:
    """Whether keys that it does not declare are meant to be used, and not merely left unforbidden."""
    others = form.all("additionalProperties")
    if form.is_closed:
        return False
    if any(schema is not True and schema.keys() - WORDING for schema in others):
        return True
    # At the top, an object that declares nothing is how a tool says that it has no parameters.
    return not any(form.all("properties")) and bool(path or others)


def _alike(form: Form, others: list[Form]) -> list[Form]:
    return [other for other in others if is_within(form.type, other.type) or is_within(other.type, form.type)]


def _with_same_keys(form: Form, others: list[Form]) -> list[Form]:
    """Or else all of them. Trying every branch of a union that refers to itself would take exponential time."""
    return [other for other in others if form.named_keys and other.named_keys == form.named_keys] or others


def _either(types: list[str]) -> str:
    return "any" if len(types) == len(TYPES) - 1 and "number" in types else " or ".join(types) or "nothing"


def _badness(verdicts: list[Verdict]) -> tuple[int, int]:
    return sum(verdict.fails for verdict in verdicts), len(verdicts)
