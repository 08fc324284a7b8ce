"""The dialog in which a person edits and confirms a grant or a rule that is offered for a proposal."""

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import HorizontalGroup, VerticalScroll
from textual.widgets import Button, Input, Label, Static

from meshtui.approvals.offer import Offer
from meshtui.errors import UsageError
from meshtui.text import count, one_line, visible
from meshtui.trust.rules.spelling import spell_when
from meshtui.tui.connected import stylesheet
from meshtui.tui.widgets.dialogs import Buttons, Dialog
from meshtui.tui.widgets.line_input import LineInput
from meshtui.values import as_object
from meshtui.workspace.config.rules import describe_when
from meshtui.workspace.masking import Masker

_WORDS = {
    "grant": ("Allow {} for a while?", "Grant"),
    "allow": ("Always allow {}?", "Always allow"),
    "read": ("Is this a read?", "It is a read"),
}


class OfferDialog(Dialog[Offer]):
    DEFAULT_CSS = stylesheet(__file__)
    AUTO_FOCUS = "#confirm"
    BINDINGS = [
        Binding("y", "confirm", "Yes", id="dialog.yes"),
        Binding("n", "cancel", "No", id="dialog.no", show=False),
        Binding("e", "edit", "Edit conditions", id="offer.edit"),
        Binding("f", "term", "For how long", id="offer.term"),
        Binding("w", "widen", "Whole tool", id="offer.widen", tooltip="Drop the conditions"),
    ]

    def __init__(self, offer: Offer) -> None:
        super().__init__(_WORDS[offer.kind][0].format("calls like this" if offer.when else "this tool"))
        self._offer = self._described = offer
        # A field that is left alone stands for its exact text, though it shows control characters spelled out.
        self._exact = {visible(text).replace("\n", "\\n").replace("\t", "\\t"): text for text in spell_when(offer.when)}
        self._conditions = [
            LineInput(text, placeholder="any arguments, or ARG.MATCHER=VALUE", compact=True, select_on_focus=False)
            for text in self._exact or [""]
        ]
        self._term = LineInput(str(offer.term or ""), placeholder="20m, 10 calls, this run", compact=True)
        self._meaning, self._problem = Static(), Static(classes="problem")

    def compose_body(self) -> ComposeResult:
        yield self._meaning
        with VerticalScroll(can_focus=False):
            for number, field in enumerate(self._conditions):
                yield HorizontalGroup(Label("and" if number else "When"), field)
        if self._offer.term:
            yield HorizontalGroup(Label("For"), self._term)
        yield self._problem
        yield Buttons(
            Button(_WORDS[self._offer.kind][1], "primary", id="confirm", compact=True),
            Button("Cancel", id="cancel", compact=True),
        )

    def on_mount(self) -> None:
        self._describe(self._offer)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return bool({"term": self._offer.term, "widen": self._offer.when}.get(action, True))

    def on_input_changed(self, event: Input.Changed) -> None:
        if event.input.has_focus or not event.value:
            self.attempt(self._amended, group="amend")

    def on_input_submitted(self) -> None:
        self.action_confirm()

    def action_edit(self) -> None:
        self.set_focus(self._conditions[0])
        self._conditions[0].action_end()

    def action_term(self) -> None:
        self.set_focus(self._term)
        self._term.select_all()

    def action_widen(self) -> None:
        for field in self._conditions:
            field.value = ""

    def action_confirm(self) -> None:
        async def confirm() -> None:
            told = {other.id for other in self._described.others}
            # If the edit makes it approve more writes than the dialog has said, the person must confirm again.
            if (offer := await self._amended()) and {other.id for other in offer.others} <= told:
                self.close(offer)

        self.attempt(confirm, group="confirm")

    async def _amended(self) -> Offer | None:
        texts = [self._exact.get(field.value, field.value) for field in self._conditions]
        try:
            offer = await self.mesh.offers.amend(self._offer, texts, self._term.value)
        except UsageError as error:
            self._problem.update(self.line(str(error), limit=300))
            return None
        self._describe(offer)
        return offer

    def _describe(self, offer: Offer) -> None:
        self._described = offer
        self._problem.update("")
        self._meaning.update(self.literal(_meaning(offer, self.mesh.mask)))


def _meaning(offer: Offer, mask: Masker) -> str:
    request = offer.proposal.request
    name = one_line(request.name)
    scope = f"when {one_line(mask(describe_when(offer.when)), 400)}" if offer.when else "with ANY arguments"
    allowed = f"agents may call {name} without asking {scope}. Each call is logged."
    if offer.kind == "grant":
        others = f", with {count(len(offer.others), 'other')} of its run that the grant covers" if offer.others else ""
        return f"This call is approved{others}. For {offer.term}, {allowed}"
    start = "This call is approved, and a rule is written to the config. From then on,"
    if offer.kind == "allow":
        return f"{start} {allowed}"
    is_disputed = not offer.when and as_object(request.definition.get("annotations")).get("readOnlyHint") is False
    warning = "\n⚠ Its server says that this tool writes." if is_disputed else ""
    return f"{start} {name} is a read {scope}: it is not asked or logged, and a plan may run it twice.{warning}"
