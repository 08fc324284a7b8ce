"""Editing a proposal's arguments, and deciding all of a run's proposals at once."""

import itertools
import json
from typing import Literal

from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content
from textual.widgets import Button, Static

from meshtui.approvals.placeholders import Placeholders
from meshtui.errors import ArgumentError, MeshError
from meshtui.text import count, one_line, visible
from meshtui.trust.proposals import Proposal
from meshtui.tui.connected import stylesheet
from meshtui.tui.review.describing import badge, describe, subject
from meshtui.tui.widgets.dialogs import Buttons, Dialog
from meshtui.tui.widgets.editable import check_editable, editable_json
from meshtui.tui.widgets.sheet import Line, Sheet
from meshtui.tui.widgets.text_editor import TextEditor
from meshtui.values import JsonObject
from meshtui.workspace.masking import MASK, Masker

_MAX_TEXT_EDITORS = 2


class EditArguments(Dialog[JsonObject]):
    """Gives exact arguments that have passed the check. Text of several lines is edited as text, the rest as JSON."""

    DEFAULT_CSS = stylesheet(__file__)
    BINDINGS = [Binding("ctrl+r,ctrl+s,f5,ctrl+j,ctrl+enter", "submit", "Approve with these", id="review.submit")]

    def __init__(self, proposal: Proposal, mask: Masker) -> None:
        """Raises UsageError if the arguments are too large to edit."""
        super().__init__(mask(f"Edit and approve {subject(proposal)}"), wide=True)
        self._proposal = proposal
        self._veil = Placeholders(proposal, mask)
        arguments = self._veil.arguments
        keys = [
            key
            for key, value in arguments.items()
            if isinstance(value, str) and visible(value) == value and ("\n" in value or key == "markdown")
        ][:_MAX_TEXT_EDITORS]
        self._originals: dict[str | None, str] = {key: arguments[key] for key in keys}
        self._originals[None] = editable_json({key: value for key, value in arguments.items() if key not in keys})
        for text in self._originals.values():
            check_editable(text, f"Use `meshtui approve {proposal.id} --args JSON`.")
        self._editors = {key: TextEditor(language="json" if key is None else None) for key in self._originals}
        self._problem = Static(classes="problem")

    def compose_body(self) -> ComposeResult:
        if self._veil.hides_something:
            yield Static(Content.styled(f"{MASK} and its six signs stand for a secret, and are sent as it.", "dim"))
        for key, editor in self._editors.items():
            rest = "Other arguments" if len(self._editors) > 1 else "Arguments"
            editor.border_title = Content(rest if key is None else one_line(key))
            editor.set_class(key is None and len(self._editors) > 1, "-minor")
            editor.display = not (key is None and self._proposal.is_note and len(self._editors) > 1)
            yield editor
        yield self._problem
        yield Buttons(
            Button("Approve with these", "primary", id="submit", compact=True),
            Button("Cancel", id="cancel", compact=True),
        )

    def on_mount(self) -> None:
        for key, editor in self._editors.items():
            editor.open(f"proposal {self._proposal.id} {key!r}", self._originals[key])

    def drop_drafts(self) -> None:
        for editor in self._editors.values():
            editor.mark_saved()

    def action_submit(self) -> None:
        try:
            arguments = self._arguments()
            self.mesh.proposals.check_edit(self._proposal, arguments)
        except MeshError as error:
            self._problem.update(self.line(str(error), limit=400))
        else:
            self.close(arguments)

    def _arguments(self) -> JsonObject:
        try:
            rest = json.loads(self._editors[None].text)
            json.dumps(rest, allow_nan=False, ensure_ascii=False).encode()
        except (ValueError, RecursionError) as error:
            raise ArgumentError(f"Not valid JSON: {error}.") from error
        if not isinstance(rest, dict):
            raise ArgumentError("The arguments must be a JSON object.")
        edited = {key: editor.text for key, editor in self._editors.items() if key is not None} | rest
        in_order = {key: edited[key] for key in [*self._veil.arguments, *edited] if key in edited}
        exact: JsonObject = self._veil.lift(in_order)
        return exact


class DecideTogether(Dialog[Literal["approve", "reject"]]):
    """Decides nothing until the arguments of every proposal in it have come onto the screen."""

    DEFAULT_CSS = stylesheet(__file__)
    BINDINGS = [
        Binding("a", "approve", "Approve all", id="review.approve_all"),
        Binding("r", "reject", "Reject all", id="review.reject_all"),
        Binding("space", "next", "Next unseen", id="review.next_unseen"),
    ]

    def __init__(self, proposals: list[Proposal], mask: Masker, *, agent_has_left: bool) -> None:
        super().__init__(mask(f"{proposals[0].agent} asks for {count(len(proposals), 'write')} in one run"), wide=True)
        self._lines: list[Line] = []
        self._starts: list[int] = []
        for number, proposal in enumerate(proposals, 1):
            self._starts.append(len(self._lines))
            name = Content.assemble((one_line(mask(subject(proposal))), "bold"), "  ", badge(proposal))
            self._lines.append(Line(Content(f"{number}. "), name, "on $primary 20%"))
            first = number == 1
            self._lines += describe(proposal, mask, agent_has_left=agent_has_left and first, with_reason=first)
        self._sheet = Sheet()
        self._progress = Static(classes="problem")

    def compose_body(self) -> ComposeResult:
        yield self._sheet
        yield self._progress
        yield Buttons(
            Button("Approve all", "primary", id="approve", compact=True),
            Button("Reject all", id="reject", compact=True),
            Button("Cancel", id="cancel", compact=True),
        )

    def on_mount(self) -> None:
        self._sheet.show(self._lines)

    def on_sheet_moved(self) -> None:
        self.call_after_refresh(self._count)

    def action_approve(self) -> None:
        self.action_next() if self._unseen() else self.close("approve")

    def action_reject(self) -> None:
        self.action_next() if self._unseen() else self.close("reject")

    def action_next(self) -> None:
        for start in self._unseen()[:1]:
            self._sheet.reveal(start)

    def _unseen(self) -> list[int]:
        """Where each proposal starts whose first lines have not been drawn."""
        spans = itertools.pairwise([*self._starts, len(self._lines)])
        return [start for start, end in spans if not {start, min(start + 1, end - 1)} <= self._sheet.drawn]

    def _count(self) -> None:
        unseen, below = len(self._unseen()), self._sheet.rows_below
        more = f"↓ {count(below, 'more line')}" if below else ""
        self._progress.update(Content(f"{unseen} not seen yet. Space shows the next." if unseen else more))
