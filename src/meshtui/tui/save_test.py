"""Saving an answer as a test, as Try, Code and Traffic all do. Call `save_test` from a worker."""

from typing import TYPE_CHECKING

from textual.binding import Binding
from textual.content import Content

from meshtui.errors import ConflictError, UsageError
from meshtui.text import clip
from meshtui.tui.connected import Connected
from meshtui.tui.widgets.dialogs import Choose, Confirm, Prompt

if TYPE_CHECKING:
    from meshtui.testing.drafting import Draft, SecondCall
    from meshtui.testing.files import TestFile

SAVE_TEST = Binding(
    "ctrl+right_square_bracket,shift+f6",
    "save_test",
    "Save test",
    id="tests.save",
    key_display="^]",
    tooltip="Save the answer as a test",
)
_PREVIEW_LINES = 8
_LISTED_VARIATIONS = 8


async def save_test(widget: Connected, draft: "Draft") -> None:
    drafts = widget.mesh.test_drafts
    if (test := await _choose_place(widget, draft)) is None:
        return
    second = await drafts.call_again(draft)
    if (chosen := await _offer(widget, draft, second)) is None:
        return
    await drafts.save(chosen, test)
    if second.failure:
        widget.app.notify(f"Saved the test {test.name}, but it fails now: {second.failure}", severity="warning")
    else:
        widget.app.notify(f"Saved the test {test.name}. Run it with ctrl+\\ in Code, or with: meshtui test")


async def _choose_place(widget: Connected, draft: "Draft") -> "TestFile | None":
    drafts, ask = widget.mesh.test_drafts, widget.app.push_screen_wait
    lines = draft.code.splitlines()
    preview = "\n".join([*(clip(line, 150) for line in lines[:_PREVIEW_LINES]), *["…"] * (len(lines) > _PREVIEW_LINES)])
    next_step = (
        "It counts as a write, which each run of the test makes again."
        if draft.writes
        else "It is called once more, to see what varies."
    )
    name, warning = draft.name, draft.warning
    while typed := await ask(Prompt("Save as a test", name, hint=f"{preview}\n\n{next_step}", warning=warning)):
        name = typed
        try:
            return drafts.place(name)
        except ConflictError as error:
            if await ask(Confirm("Replace the test?", str(error), "Replace")):
                return drafts.place(name, replacing=True)
        except UsageError as error:
            warning = str(error)
    return None


async def _offer(widget: Connected, draft: "Draft", second: "SecondCall") -> "Draft | None":
    if second.steady is None:
        return draft
    more = len(second.varying) - _LISTED_VARIATIONS
    parts = [*map(str, second.varying[:_LISTED_VARIATIONS]), *[f"and {more} more"] * (more > 0)]
    listed = [Content("\n  ") + widget.line(part, "italic") for part in parts]
    options = [Content.assemble("Leave out what differed:", *listed), Content("Expect exactly the first answer")]
    choice = await widget.app.push_screen_wait(Choose("A second call gave another answer", options))
    return None if choice is None else (second.steady, draft)[choice]
