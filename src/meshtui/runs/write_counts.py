"""How many writes each run in a list has done."""

from collections.abc import Sequence

from meshtui.runs.records import RunSummary
from meshtui.workspace.reading import read_aside
from meshtui.workspace.store import Store

# The same calls as `RunRecord.writes`. SQLite counts them because a record may be megabytes, and it needs no GIL.
_COUNT = (
    "SELECT (SELECT count(*) FROM json_each(text, '$.calls')"
    " WHERE json_extract(value, '$.access') != 'read' AND json_extract(value, '$.state') IN ('ok', 'unknown'))"
    " FROM (SELECT CAST(progress AS TEXT) AS text FROM runs WHERE id = ?) WHERE json_valid(text)"
)


class WriteCounts:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._ended: dict[str, int] = {}

    async def of(self, runs: Sequence[RunSummary]) -> dict[str, int]:
        """By run id. A run that has ended is counted once, and remembered for as long as it is asked about."""
        known = {run.id: self._ended[run.id] for run in runs if run.id in self._ended}
        counts = dict.fromkeys((run.id for run in runs), 0) | known
        if wanted := [run.id for run in runs if run.call_count and run.id not in known]:
            counts |= await read_aside(
                self._store, lambda own: {key: own.value(_COUNT, key) or 0 for key in wanted}, counts
            )
        self._ended = {run.id: counts[run.id] for run in runs if run.ended_at is not None}
        return counts
