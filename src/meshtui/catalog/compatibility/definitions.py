"""Compares two versions of a tool, a prompt, a resource or a resource template."""

from collections.abc import Collection, Iterator, Mapping

from meshtui.catalog.compatibility.schemas import compare_schemas
from meshtui.catalog.compatibility.verdicts import Kind, Verdict, canonical, difference, worst_first
from meshtui.catalog.tool import declares_read_only
from meshtui.values import Json, JsonObject, as_list, as_object, as_text

_DISPLAY: dict[str, Kind] = {"name": "wording", "title": "wording", "description": "wording", "icons": "safe"}
_HINTS = ("readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint")
_WRITE_PROMISES = (
    ("destructiveHint", False, "may now destroy data", "no longer destroys data"),
    ("idempotentHint", True, "is no longer safe to repeat", "is now safe to repeat"),
)


def compare_tools(old: JsonObject, new: JsonObject) -> list[Verdict]:
    before, after = as_object(old.get("annotations")), as_object(new.get("annotations"))
    return worst_first(
        [
            *_effects(old, new),
            *compare_schemas(_present(old, "inputSchema"), _present(new, "inputSchema"), "parameter"),
            *_results(old.get("outputSchema"), new.get("outputSchema")),
            *_tasks(as_object(old.get("execution")), as_object(new.get("execution"))),
            *_fields(before, after, _DISPLAY, _HINTS, "annotations."),
            *_fields(old, new, _DISPLAY, ("inputSchema", "outputSchema", "annotations", "execution")),
        ]
    )


def compare_prompts(old: JsonObject, new: JsonObject) -> list[Verdict]:
    arguments = compare_schemas(_arguments(old), _arguments(new), "argument")
    return worst_first([*arguments, *_fields(old, new, _DISPLAY, ("arguments",))])


def compare_resources(old: JsonObject, new: JsonObject) -> list[Verdict]:
    """For templates too."""
    media: Kind = "safe" if old.get("mimeType") is None else "breaking"
    return worst_first(_fields(old, new, {**_DISPLAY, "annotations": "wording", "mimeType": media}))


def _effects(old: JsonObject, new: JsonObject) -> Iterator[Verdict]:
    """A hint that is left out has the protocol's default, which promises nothing."""
    before, after = as_object(old.get("annotations")), as_object(new.get("annotations"))
    was_read, is_read = declares_read_only(old), declares_read_only(new)
    if was_read and not is_read:
        yield Verdict("breaking", "it was a read, and is now a write (readOnlyHint)")
    elif is_read and not was_read:
        yield Verdict("wording", "it now claims to be read-only, so clients may stop asking first (readOnlyHint)")
    elif not is_read:
        for hint, promise, withdrawn, given in _WRITE_PROMISES:
            if (promises := after.get(hint) is promise) != (before.get(hint) is promise):
                yield Verdict("safe" if promises else "breaking", f"it {given if promises else withdrawn} ({hint})")
    if (is_closed := after.get("openWorldHint") is False) != (before.get("openWorldHint") is False):
        text = "no longer reaches" if is_closed else "may now reach"
        yield Verdict("safe" if is_closed else "wording", f"it {text} the outside world (openWorldHint)")


def _results(old: Json, new: Json) -> list[Verdict]:
    if old is not None and new is None:
        return [Verdict("breaking", "the result no longer has an outputSchema, so its fields are not promised")]
    if old is None and new is not None:
        return [Verdict("safe", "the result now has an outputSchema")]
    return compare_schemas(old, new, "result field")


def _tasks(old: JsonObject, new: JsonObject) -> Iterator[Verdict]:
    before, after = (canonical(side.get("taskSupport") or "forbidden") for side in (old, new))
    if before != after:
        kinds: dict[str, Kind] = {'"optional"': "safe", '"required"': "breaking", '"forbidden"': "breaking"}
        yield Verdict(kinds.get(after, "unknown"), f"it {difference('execution.taskSupport', before, after)}")
    yield from _fields(old, new, {}, ("taskSupport",), "execution.")


def _fields(
    old: JsonObject, new: JsonObject, kinds: Mapping[str, Kind], judged: Collection[str] = (), prefix: str = ""
) -> Iterator[Verdict]:
    """Every field that is not `judged` elsewhere. A null is the same as none."""
    for key in sorted((old.keys() | new.keys()) - set(judged)):
        before, after = (None if side.get(key) in (None, {}) else canonical(side[key]) for side in (old, new))
        if before != after:
            yield Verdict(kinds.get(key, "unknown"), f"it {difference(prefix + key, before, after)}")


def _present(definition: JsonObject, key: str) -> Json:
    return {} if definition.get(key) is None else definition[key]


def _arguments(prompt: JsonObject) -> JsonObject:
    """As a schema, in which whatever else is said of an argument is kept as a keyword."""
    arguments = {as_text(item.get("name")): item for item in map(as_object, as_list(prompt.get("arguments")))}
    properties = {
        name: {key: value for key, value in item.items() if key not in ("name", "required") and value is not None}
        for name, item in arguments.items()
    }
    return {"properties": properties, "required": [name for name, item in arguments.items() if item.get("required")]}
