"""Saving an answer as a test, as Try, Code and Traffic all do. Call `save_test` from a worker."""

import asyncio

from textual.app import ComposeResult
from textual.content import Content
from textual.widgets import Static

from meshtui.errors import ConflictError, UsageError
from meshtui.testing.drafting import Draft, SecondCall
from meshtui.testing.files import TestFile
from meshtui.text import clip
from meshtui.tui.connected import Connected
from meshtui.tui.widgets.dialogs import Choose, Confirm, Dialog, Prompt

_PREVIEW_LINES = 8
_LISTED_VARIATIONS = 8


class CallingAgain(Dialog[SecondCall]):
    """Closing it cancels the call."""

    def __init__(self, draft: Draft) -> None:
        super().__init__("Save as a test")
        self._draft = draft

    def compose_body(self) -> ComposeResult:
        yield Static(Content.styled("◌ Calling again, to see what varies…", "$text-primary"))

    def on_mount(self) -> None:
        async def call() -> None:
            second = await self.mesh.test_drafts.call_again(self._draft)
            # Another dialog, such as a server's question, may still lie above this one.
            while not self.is_active:
                await asyncio.sleep(0.05)
            self.close(second)

        self.attempt(call)


async def save_test(widget: Connected, draft: Draft) -> None:
    drafts = widget.mesh.test_drafts
    if (test := await _choose_place(widget, draft)) is None:
        return
    second = SecondCall() if draft.writes else await widget.app.push_screen_wait(CallingAgain(draft))
    if second is None or (chosen := await _offer(widget, draft, second)) is None:
        return
    await drafts.save(chosen, test)
    if second.failure:
        widget.app.notify(f"Saved the test {test.name}, but it fails now: {second.failure}", severity="warning")
    else:
        widget.app.notify(f"Saved the test {test.name}. Run it with ctrl+\\ in Code, or with: meshtui test")


async def _choose_place(widget: Connected, draft: Draft) -> TestFile | None:
    drafts, ask = widget.mesh.test_drafts, widget.app.push_screen_wait
    lines = draft.code.splitlines()
    preview = "\n".join([*(clip(line, 150) for line in lines[:_PREVIEW_LINES]), *["…"] * (len(lines) > _PREVIEW_LINES)])
    next_step = "It counts as a write, which each run of the test makes again." if draft.writes else "It only reads."
    hint = f"{preview}\n\n{next_step} Its name:"
    name, warning = draft.name, draft.warning
    while typed := await ask(Prompt("Save as a test", name, hint=hint, warning=warning)):
        name = typed
        try:
            return drafts.place(name)
        except ConflictError as error:
            if await ask(Confirm("Replace the test?", str(error), "Replace")):
                return drafts.place(name, replacing=True)
        except UsageError as error:
            warning = str(error)
    return None


async def _offer(widget: Connected, draft: Draft, second: SecondCall) -> Draft | None:
    if second.steady is None:
        return draft
    more = len(second.varying) - _LISTED_VARIATIONS
    parts = [*map(str, second.varying[:_LISTED_VARIATIONS]), *[f"and {more} more"] * (more > 0)]
    listed = [Content("\n  ") + widget.line(part, "italic") for part in parts]
    options = [Content.assemble("Leave out what differed:", *listed), Content("Expect exactly the first answer")]
    choice = await widget.app.push_screen_wait(Choose("A second call gave another answer", options))
    return None if choice is None else (second.steady, draft)[choice]
