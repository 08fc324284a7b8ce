"""A snippet run as a test is: as the person, strictly, and with no variables of earlier runs."""

from msgspec import Struct

from meshtui.calls.pipeline import Pipeline
from meshtui.runs.following import Follower
from meshtui.runs.records import RunRecord, RunRequest
from meshtui.runs.runner import Runner
from meshtui.workspace.config.source import ConfigSource


class StrictRuns(Struct, frozen=True):
    pipeline: Pipeline
    """Its sender is a strict one, also in a process that is lenient."""
    runner: Runner
    follower: Follower
    source: ConfigSource

    async def run(self, code: str, *, read_only: bool) -> RunRecord:
        """Cancelling the wait cancels the run."""
        limits = self.source.current.sandbox
        request = RunRequest(code, limits.timeout, limits.memory_mb, read_only=read_only)
        run = self.runner.start_test(request, self.pipeline)
        await self.follower.outcome(run)
        return run.record
