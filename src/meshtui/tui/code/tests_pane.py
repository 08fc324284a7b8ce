"""The workspace's tests: how each stands, and why the one under the cursor failed."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.content import Content
from textual.worker import Worker

from meshtui.errors import UsageError
from meshtui.events import ServerReloaded
from meshtui.testing.verdict import Verdict
from meshtui.text import count
from meshtui.tui.tab import Pane
from meshtui.tui.widgets.rows import Rows, spread
from meshtui.tui.widgets.text_view import TextView, excerpt
from meshtui.tui.widgets.time_format import duration

_EMPTY = "No test has run. ctrl+] saves an answer as a test, in Try, Code or Traffic, and ctrl+\\ runs all."
_SIGNS = {
    "passed": ("✓", "$text-success"),
    "failed": ("✗", "$text-error"),
    "running": ("◌", "$text-primary"),
    "waiting": ("·", "$text-muted"),
    "writes": ("-", "$text-muted"),
    "not run": ("-", "$text-muted"),
}
_REMARKS = {
    "running": "Running. Escape cancels the tests.",
    "waiting": "Waiting for its turn.",
    "writes": "It counts as a write, so a reload does not run it. r does. If it only reads, say so with R in Explore.",
    "not run": "It was not run. r runs it.",
}


class TestsPane(Pane):
    TITLE = "Tests"
    HELP = (
        "The snippets in .meshtui/tests and the contracts in .meshtui/contracts, run strictly and from their files, as"
        " meshtui test runs them. A test passes if it completes and gives the result in its .json file.\n\n"
        "Enter opens a test at its failing line, and a accepts the new result that is shown. With w, the tests that"
        " only read run again whenever a server with watch reloads."
    )
    BINDINGS = [
        Binding("a", "accept", "Accept", id="tests.accept", tooltip="Accept this test's new result"),
        Binding("r", "run_one", "Run this", id="tests.run_one", tooltip="Run this test again"),
        Binding("n", "next_failure", "Next failure", id="tests.next_failure", tooltip="Go to the next failed test"),
        Binding("w", "watch", "Watch", id="tests.watch", tooltip="Run the tests that only read on each reload"),
        Binding("escape", "cancel", "Cancel", id="tests.cancel", tooltip="Cancel the tests"),
    ]

    def __init__(self, open_at: Callable[[Path, int | None], Awaitable[None]]) -> None:
        super().__init__()
        self.rows: Rows[str] = Rows(str, self._draw_row, _EMPTY)
        self.verdicts: dict[str, Verdict] = {}
        self.is_watching = False
        self._states: dict[str, str] = {}
        self._detail = TextView()
        self._shown: object = None
        self._open_at = open_at
        self._worker: Worker[None] | None = None
        self._is_whole_run = True
        self._is_due = False
        """A server has reloaded since the tests that are running began."""

    def compose(self) -> ComposeResult:
        yield Horizontal(self.rows, self._detail)

    def on_mount(self) -> None:
        self._ticker = self.set_interval(0.1, self._draw, pause=True)
        self.refresh_on(self._reloaded, ServerReloaded, every=0.1)

    @property
    def is_busy(self) -> bool:
        return self._worker is not None

    def enter(self) -> None:
        if self.parent:
            self.parent.remove_class("-api").add_class("-tests")
        self.rows.focus()

    def run_all(self) -> None:
        self._start(None, only_reads=False)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        verdict = self._selected_verdict()
        return {
            "accept": bool(verdict and verdict.can_accept),
            "run_one": self.rows.selected is not None and not self.is_busy,
            "next_failure": "failed" in self._states.values(),
            "cancel": self.is_busy,
        }.get(action, True)

    def on_rows_moved(self) -> None:
        self._draw()

    def on_rows_chosen(self) -> None:
        name, verdict = self.rows.selected, self._selected_verdict()
        if name is not None and (path := self.mesh.tests.path(name)):
            self.attempt(partial(self._open_at, path, verdict.line if verdict else None))
        else:
            self._detail.focus()

    def action_run_one(self) -> None:
        self._start(self.rows.selected, only_reads=False)

    def action_cancel(self) -> None:
        self._is_due = False
        if self._worker:
            self._worker.cancel()

    def action_next_failure(self) -> None:
        names, here = self.rows.items, self.rows.index
        later = (index % len(names) for index in range(here + 1, here + len(names) + 1))
        self.rows.action_go(next((index for index in later if self._states[names[index]] == "failed"), here))

    def action_accept(self) -> None:
        async def accept(verdict: Verdict) -> None:
            self._take(await self.mesh.tests.accept(verdict))
            self._draw()

        if verdict := self._selected_verdict():
            self.attempt(partial(accept, verdict))

    def action_watch(self) -> None:
        self.is_watching = not self.is_watching
        if self.is_watching and not any(server.config.watch for server in self.mesh.servers):
            self.notify("No server reloads on save yet. Press w on one in Explore.", severity="warning")
        self._draw()

    def _reloaded(self) -> None:
        self._is_due = self.is_watching and self.is_busy
        if self.is_watching and not self.is_busy:
            self._start(None, only_reads=True)

    def _start(self, name: str | None, *, only_reads: bool) -> None:
        if self.is_busy:
            self.notify("The tests are still running. Escape cancels them.", severity="warning")
        else:
            self._worker = self.attempt(partial(self._run, name, only_reads))

    async def _run(self, one: str | None, only_reads: bool) -> None:
        suite = self.mesh.tests
        try:
            names = await asyncio.to_thread(suite.names)
            if one is not None and one not in names:
                raise UsageError(f"The test {one} is gone.")
            chosen = names if one is None else [one]
            self._is_whole_run = one is None and not only_reads
            if self._is_whole_run:
                suite.start_afresh(self.verdicts.values())
            self._states = {name: self._states.get(name, "not run") for name in names}
            self._states |= dict.fromkeys(chosen, "waiting")
            self.rows.show(names)
            self._ticker.resume()
            selected = self.rows.selected
            for name in chosen:
                self._states[name] = "running"
                if verdict := await (suite.run_unless_it_writes(name) if only_reads else suite.run(name)):
                    self._take(verdict)
                else:
                    self._states[name] = "writes"
            # The cursor stays where the person has put it meanwhile.
            if one is None and self.rows.selected == selected and self._states.get(selected or "") != "failed":
                self.rows.show(names, select=next((name for name in names if self._states[name] == "failed"), None))
            if only_reads and not self.is_on_screen:
                has_failed = "failed" in self._states.values()
                self.notify(self._totals().plain, title="Tests", severity="error" if has_failed else "information")
        finally:
            self._worker = None
            self._states |= {name: "not run" for name, state in self._states.items() if state in ("running", "waiting")}
            self._ticker.pause()
            self.call_later(self._draw)
        if self._is_due:
            self._reloaded()

    def _take(self, verdict: Verdict) -> None:
        self.verdicts[verdict.name], self._states[verdict.name] = verdict, verdict.status

    def _selected_verdict(self) -> Verdict | None:
        name = self.rows.selected or ""
        return self.verdicts[name] if self._states.get(name) in ("passed", "failed") else None

    def _has_writes(self) -> bool:
        return "writes" in self._states.values() or any(verdict.written for verdict in self.verdicts.values())

    def _totals(self) -> Content:
        states = list(self._states.values())
        failed, passed = states.count("failed"), states.count("passed")
        rest = len(states) - failed - passed
        parts = [
            (failed, f"✗ {failed:,} failed", "$text-error"),
            (passed, f"✓ {passed:,} passed", "$text-success"),
            (rest, f"{rest:,} {'to go' if self.is_busy else 'not run'}", "$text-muted"),
        ]
        return Content(" · ").join(Content.styled(text, style) for number, text, style in parts if number)

    def _draw(self) -> None:
        totals = self._totals()
        title = Content.assemble(count(len(self._states), "test"), " · ", totals) if totals else self.TITLE
        self.set_title(title, "runs again on each reload" if self.is_watching else "")
        self.rows.refresh()
        shown = self._selected_verdict() or _REMARKS.get(self._states.get(self.rows.selected or "", ""), "")
        if shown is not self._shown:
            self._shown = shown
            self._detail.show_content(self._describe(shown) if isinstance(shown, Verdict) else _muted(shown))
            self._detail.scroll_home(animate=False)
        self.refresh_bindings()

    def _draw_row(self, name: str, width: int) -> Content:
        state = self._states[name]
        took = duration(self.verdicts[name].seconds) if state in ("passed", "failed") else ""
        return spread(Content.assemble(_SIGNS[state], " ", self.line(name)), _muted(took or state), width)

    def _describe(self, verdict: Verdict) -> Content:
        style = "bold $text-error" if verdict.has_failed else "$text-success"
        lines = [self.literal(verdict.summary or "Passed.", style)]
        if verdict.line:
            lines.append(Content.assemble((f"▶ {verdict.line}  ", "$text-error"), self.line(verdict.source)))
        if verdict.can_accept:
            lines.append(_muted("a accepts the change." if verdict.diff else "a saves its result as the expected one."))
        if verdict.has_failed and not self._is_whole_run and self._has_writes():
            lines.append(Content.styled("It may depend on a test that writes. ctrl+\\ runs them all.", "$text-warning"))
        colours = {"-": "$text-error", "+": "$text-success", "@": "$text-muted"}
        lines += [self.literal(line, colours.get(line[:1], "")) for line in excerpt(verdict.diff)[0].splitlines()]
        for title, text in (("Output", verdict.output), ("Stderr", verdict.stderr)):
            if text:
                lines += [Content(""), Content.styled(title, "bold"), self.literal(text.rstrip("\n"))]
        return Content("\n").join(lines)


def _muted(text: str) -> Content:
    return Content.styled(text, "$text-muted")
