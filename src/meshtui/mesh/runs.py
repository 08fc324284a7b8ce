"""Starting runs as one identity, and what a person may do with anyone's."""

import asyncio
import json
from collections.abc import Callable, Sequence

from msgspec import Struct

from meshtui.catalog.tool import Tool
from meshtui.runs.following import Follower
from meshtui.runs.records import Notebook, RunRecord, RunReport, RunRequest, RunSummary
from meshtui.runs.run import Run
from meshtui.runs.runner import Runner
from meshtui.runs.store import RunStore, Stamp
from meshtui.runs.write_counts import WriteCounts
from meshtui.sandbox.values import to_argument
from meshtui.trust.gate import Gate
from meshtui.trust.identity import Identity
from meshtui.values import JsonObject, without_surrogates
from meshtui.workspace.config.settings import SandboxConfig
from meshtui.workspace.config.source import ConfigSource


class StartedRun(Struct, frozen=True):
    _run: Run
    _follower: Follower

    @property
    def record(self) -> RunRecord:
        """It changes as the run goes on."""
        return self._run.record

    @property
    def settled(self) -> asyncio.Future[None]:
        """Done once it has ended or is held. It is for `asyncio.wait`, and must not be cancelled."""
        return self._run.done

    async def outcome(self, seconds: float | None = None) -> RunReport:
        """Wait until it ends or is held, or the time has passed. Cancelling the wait cancels the run."""
        return await self._follower.outcome(self._run, seconds)


class Runs(Struct, frozen=True):
    _identity: Identity
    _runner: Runner
    _follower: Follower
    _gate: Gate
    _source: ConfigSource

    @property
    def limits(self) -> SandboxConfig:
        return self._source.current.sandbox

    def start(
        self,
        code: str,
        *,
        timeout: float | None = None,
        inputs: JsonObject | None = None,
        reason: str = "",
        only_server: str | None = None,
        only_tools: Sequence[Tool] | None = None,
        read_only: bool = False,
        notebook: Notebook | None = None,
        on_output: Callable[[str], None] | None = None,
    ) -> StartedRun:
        if notebook is not None:
            self._gate.require_person(self._identity, "keep variables between runs")
        variables = to_argument(inputs) if inputs else {}
        request = RunRequest(
            code=code.encode(errors="replace").decode(),
            timeout=self.limits.timeout if timeout is None else timeout,
            memory_mb=self.limits.memory_mb,
            reason=reason.encode(errors="replace").decode(),
            inputs=without_surrogates(variables, json.dumps(variables)),
            only_server=only_server,
            only_tools=None if only_tools is None else [[tool.server, tool.wire_name] for tool in only_tools],
            read_only=read_only,
        )
        run = self._runner.start(self._identity, request, notebook=notebook, on_output=on_output)
        return StartedRun(run, self._follower)

    async def wait(self, run_id: str, seconds: float | None) -> RunReport:
        return await self._follower.wait(self._identity, run_id, seconds)


class RunHistory(Struct, frozen=True):
    """The runs of every identity and process."""

    _runner: Runner
    _runs: RunStore
    _write_counts: WriteCounts

    def recent(self, limit: int) -> list[RunSummary]:
        """Newest first."""
        return self._runs.recent(limit)

    async def write_counts(self, runs: Sequence[RunSummary]) -> dict[str, int]:
        return await self._write_counts.of(runs)

    def record(self, run_id: str) -> RunRecord:
        return self._runner.record(run_id)

    def stamp(self, run_id: str) -> Stamp | None:
        return self._runs.stamp(run_id)

    async def stored_record(self, run_id: str) -> RunRecord | None:
        """For a record that is too large to read while a key waits."""
        return await self._runs.load_aside(run_id)

    def cancel(self, run_id: str) -> None:
        """Its waiting proposals are withdrawn."""
        self._runner.cancel(run_id)

    async def next_change(self) -> None:
        """Returns when any run may have changed, and soon in any case."""
        await self._runner.next_change()
