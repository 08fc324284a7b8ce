"""Editing a proposal's arguments, and deciding all of a run's proposals at once."""

import json
from collections.abc import Callable, Iterator
from typing import Literal

from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content
from textual.widgets import Button, Static

from meshtui.approvals.placeholders import Placeholders
from meshtui.errors import ArgumentError, MeshError
from meshtui.text import count, one_line, visible
from meshtui.trust.proposal import Proposal
from meshtui.tui.connected import stylesheet
from meshtui.tui.review.describing import badge, describe, subject
from meshtui.tui.review.sight import Sight
from meshtui.tui.widgets.dialogs import Buttons, Dialog
from meshtui.tui.widgets.editable import check_editable, editable_json
from meshtui.tui.widgets.sheet import Line, Sheet
from meshtui.tui.widgets.text_editor import TextEditor
from meshtui.values import JsonObject
from meshtui.workspace.masking import MASK, Masker

_MAX_TEXT_EDITORS = 2


class EditableArguments:
    """A proposal's arguments as texts for editors. Making it takes long for large arguments, so use a thread."""

    def __init__(self, proposal: Proposal, mask: Masker) -> None:
        """Raises UsageError if the arguments are too large to edit."""
        self.placeholders = Placeholders(proposal, mask)
        arguments, way_out = self.placeholders.arguments, f"Use `meshtui approve {proposal.id} --args JSON`."
        self.texts: dict[str | None, str] = {}
        """Each text of several lines by its key, and under None the other arguments as JSON."""
        for key, value in arguments.items():
            if len(self.texts) < _MAX_TEXT_EDITORS and isinstance(value, str) and ("\n" in value or key == "markdown"):
                check_editable(value, way_out)
                if visible(value) == value:
                    self.texts[key] = value
        self.texts[None] = editable_json({key: value for key, value in arguments.items() if key not in self.texts})
        check_editable(self.texts[None], way_out)


class EditArguments(Dialog[JsonObject]):
    """Gives the edited arguments, with their secrets put back, once they have passed the schema check."""

    DEFAULT_CSS = stylesheet(__file__)
    BINDINGS = [Binding("ctrl+r,ctrl+s,f5,ctrl+j,ctrl+enter", "submit", "Use these", id="review.submit")]

    def __init__(
        self,
        proposal: Proposal,
        editable: EditableArguments,
        mask: Masker,
        check: Callable[[JsonObject], object],
        *,
        step: int | None = None,
    ) -> None:
        """`check` raises a MeshError for arguments that will not do. With a plan's `step`, nothing is approved yet."""
        super().__init__(mask(f"Edit {f'step {step},' if step else 'and approve'} {subject(proposal)}"), wide=True)
        self._check = check
        self._verb = "Plan with these" if step else "Approve with these"
        self._proposal = proposal
        self._placeholders = editable.placeholders
        self._originals = editable.texts
        self._editors = {key: TextEditor(language="json" if key is None else None) for key in self._originals}
        self._problem = Static(classes="problem")

    def compose_body(self) -> ComposeResult:
        if self._placeholders.has_secrets:
            yield Static(Content.styled(f"{MASK} and its six signs stand for a secret, and are sent as it.", "dim"))
        for key, editor in self._editors.items():
            rest = "Other arguments" if len(self._editors) > 1 else "Arguments"
            editor.border_title = Content(rest if key is None else one_line(key))
            editor.set_class(key is None and len(self._editors) > 1, "-minor")
            editor.display = not (key is None and self._proposal.is_note and len(self._editors) > 1)
            yield editor
        yield self._problem
        yield Buttons(
            Button(self._verb, "primary", id="submit", compact=True),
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
            self._check(arguments)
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
        in_order = {key: edited[key] for key in [*self._placeholders.arguments, *edited] if key in edited}
        exact: JsonObject = self._placeholders.restore(in_order)
        return exact


class DecideTogether(Dialog[Literal["approve", "reject"]]):
    """Decides nothing until the start of every proposal in it has been in view for `patience` seconds."""

    DEFAULT_CSS = stylesheet(__file__)
    BINDINGS = [
        Binding("a", "approve", "Approve all", id="review.approve_all"),
        Binding("r", "reject", "Reject all", id="review.reject_all"),
        Binding("space", "next", "Next unseen", id="review.next_unseen"),
    ]

    def __init__(self, proposals: list[Proposal], mask: Masker, *, agent_has_left: bool, patience: float) -> None:
        super().__init__(mask(f"{proposals[0].agent} asks for {count(len(proposals), 'write')} in one run"), wide=True)
        self._proposals = proposals
        self._mask = mask
        self._agent_has_left = agent_has_left
        self._patience = patience
        self._openings: list[range] = []
        """For each proposal, the indexes of its heading and of the line after that."""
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
        self.sight = Sight(self._sheet, lambda: self._sheet.lines_in_view, self._count)
        self.sight.start(self._patience)
        self._sheet.prepare(self._make_lines)

    def on_sheet_moved(self) -> None:
        self._count()

    def action_approve(self) -> None:
        self._decide("approve")

    def action_reject(self) -> None:
        self._decide("reject")

    def action_next(self) -> None:
        for opening in self._unseen()[:1]:
            self._sheet.reveal(opening.start)

    def _decide(self, answer: Literal["approve", "reject"]) -> None:
        self.sight.look()
        if self._sheet.lines and not self._unseen():
            self.close(answer)
        else:
            # Starting the wait again keeps a held key from paging through everything and deciding it.
            self.sight.interrupt()
            self.action_next()

    def _make_lines(self) -> Iterator[Line]:
        start = 0
        for number, proposal in enumerate(self._proposals, 1):
            name = Content.assemble((one_line(self._mask(subject(proposal))), "bold"), "  ", badge(proposal))
            first = number == 1
            lines = describe(proposal, self._mask, agent_has_left=self._agent_has_left and first, with_reason=first)
            self._openings.append(range(start, start + 2))
            yield Line(Content(f"{number}. "), name, "on $primary 20%")
            yield from lines
            start += 1 + len(lines)

    def _unseen(self) -> list[range]:
        return [opening for opening in self._openings if not self.sight.seen.issuperset(opening)]

    def _count(self) -> None:
        unseen, below = len(self._unseen()) if self._sheet.lines else 0, self._sheet.rows_below
        more = f"↓ {count(below, 'more line')}" if below else ""
        self._progress.update(Content(f"{unseen} not seen yet. Space shows the next." if unseen else more))
