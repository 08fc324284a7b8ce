"""Runs a workspace's tests and contracts, one after another, on the connections that are open."""

import ast
import asyncio
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Protocol

from msgspec import Struct
from msgspec.structs import replace

from meshtui.contracts.contract import Change
from meshtui.errors import ConfigError, MeshError, UnknownNameError, UsageError
from meshtui.events import Events
from meshtui.runs.records import RunRecord
from meshtui.sandbox import source
from meshtui.servers.errors import describe_violations
from meshtui.servers.notices import ViolationSeen
from meshtui.servers.pool import Servers
from meshtui.servers.story import LINGER_SECONDS, Story
from meshtui.testing.comparing import difference
from meshtui.testing.files import Expected, TestFile, find_tests
from meshtui.testing.running import StrictRuns
from meshtui.testing.secrets import without_secrets
from meshtui.testing.verdict import CONTRACT, Verdict
from meshtui.text import count, did_you_mean, one_line
from meshtui.workspace.files import read_text
from meshtui.workspace.masking import Masker

MAX_SHOWN_CHARACTERS = 8_000
MAX_STDERR_LINES = 100
MAX_VIOLATIONS = 5
_WITHHELD = "This test calls a tool with the secret rule"


class Contracts(Protocol):
    def stored(self) -> list[str]: ...
    async def check(self, server_id: str) -> Sequence[Change]: ...
    async def update(self, server_id: str) -> object: ...


class Suite(Struct, frozen=True):
    folder: Path
    _runs: StrictRuns
    _contracts: Contracts
    _servers: Servers
    _events: Events
    _mask: Masker

    def names(self, wanted: Sequence[str] = ()) -> list[str]:
        """In order. Each of `wanted` is a name, a glob or a test's file, and none means all."""
        names = sorted(
            [*(test.name for test in find_tests(self.folder)), *(CONTRACT + key for key in self._contracts.stored())]
        )
        chosen = {name for spelling in wanted for name in self._matching(spelling, names)}
        return [name for name in names if name in chosen or not wanted]

    def path(self, name: str) -> Path | None:
        """None for a contract."""
        return None if name.startswith(CONTRACT) else self._file(name).path

    async def run(self, name: str, *, update: bool = False) -> Verdict:
        """With `update`, a new result or contract is accepted."""
        verdict = await self._judge(name, read_only=False)
        assert verdict is not None
        return await self.accept(verdict) if update and verdict.can_accept else verdict

    async def run_unless_it_writes(self, name: str) -> Verdict | None:
        """None for a test that tries to write. The write is not sent."""
        return await self._judge(name, read_only=True)

    async def accept(self, verdict: Verdict) -> Verdict:
        """Store the very result that the verdict shows, or the server's contract as it is now."""
        if not verdict.can_accept:
            raise UsageError(f"{verdict.name} has no new result to accept.")
        try:
            if verdict.name.startswith(CONTRACT):
                await self._contracts.update(verdict.name.removeprefix(CONTRACT))
            else:
                await asyncio.to_thread(self._file(verdict.name).expect, verdict.result)
        except MeshError as error:
            return replace(verdict, status="failed", summary=self._mask(str(error)))
        what = "contract" if verdict.name.startswith(CONTRACT) else "result"
        accepted = replace(verdict, status="passed", summary=f"Accepted the new {what}.", can_accept=False)
        return replace(accepted, line=None, source="", stderr="")

    def start_afresh(self, earlier: Iterable[Verdict]) -> None:
        """Restart the servers that these tests wrote to, so that the next run finds them as one in CI would."""
        for server in {server for verdict in earlier for server in verdict.written if server in self._servers}:
            if not self._servers[server].config.url:
                self._servers[server].restart()

    def _file(self, name: str) -> TestFile:
        return TestFile(name, self.folder / f"{name}.py")

    def _matching(self, spelling: str, names: list[str]) -> list[str]:
        if spelling in names:
            return [spelling]
        stem = Path(spelling).as_posix().removesuffix(".py").removesuffix(".json")
        stem = stem.rpartition(f"{self.folder.parent.name}/{self.folder.name}/")[2]
        if found := [name for name in names if name == stem or fnmatchcase(name, stem) or name.startswith(f"{stem}/")]:
            return found
        raise UnknownNameError(f"No test is named {spelling}.{did_you_mean(stem, names)}")

    async def _judge(self, name: str, *, read_only: bool) -> Verdict | None:
        began = time.monotonic()
        with self._listening() as (stories, violations):
            is_contract = name.startswith(CONTRACT)
            try:
                verdict = await (self._check(name) if is_contract else self._execute(self._file(name), read_only))
            except MeshError as error:
                verdict = Verdict(name, "failed", self._mask(str(error)), self.path(name))
            if verdict is None:
                return None
            if is_contract:
                verdict = replace(verdict, servers=frozenset([name.removeprefix(CONTRACT)]))
            # A snippet may have caught the error, or no call may have been waiting.
            if (verdict.can_accept or not verdict.has_failed) and (why := self._rejected(verdict, violations)):
                verdict = replace(
                    verdict, status="failed", summary=why, line=None, source="", diff="", can_accept=False
                )
            verdict = replace(verdict, seconds=time.monotonic() - began)
            if not verdict.has_failed or verdict.summary.startswith(_WITHHELD):
                return verdict
            await asyncio.sleep(LINGER_SECONDS)
        return replace(verdict, stderr=_told({key: story for key, story in stories.items() if key in verdict.servers}))

    def _rejected(self, verdict: Verdict, seen: list[ViolationSeen]) -> str | None:
        """A server that a lenient process has started is judged by that start too, as it would be in a strict one."""
        for server in sorted(verdict.servers.intersection(self._servers.ids())):
            meanwhile = [sentence for event in seen if event.server == server for sentence in event.sentences]
            if found := list(dict.fromkeys([*self._servers[server].start_violations, *meanwhile])):
                return f"{server}: {describe_violations(found[:MAX_VIOLATIONS])}"
        return None

    @contextmanager
    def _listening(self) -> Iterator[tuple[dict[str, Story], list[ViolationSeen]]]:
        stories = {server: Story(self._mask) for server in self._servers.ids()}
        violations: list[ViolationSeen] = []
        with ExitStack() as stack:
            for server, story in stories.items():
                stack.enter_context(story.listening(self._servers, server))
            stack.callback(self._events.subscribe(ViolationSeen, violations.append))
            yield stories, violations

    async def _check(self, name: str) -> Verdict:
        changes = await self._contracts.check(name.removeprefix(CONTRACT))
        failing = sum(change.fails for change in changes)
        summary = f"{count(failing, 'change')} may break its clients." if failing else ""
        listed = "\n".join(": ".join(filter(None, (change.kind, change.tool, change.message))) for change in changes)
        return Verdict(name, "failed" if failing else "passed", summary, diff=listed, can_accept=bool(changes))

    async def _execute(self, test: TestFile, read_only: bool) -> Verdict | None:
        code = read_text(test.path)
        record = await self._runs.run(code, read_only=read_only)
        if read_only and any(call.state == "refused" for call in record.calls):
            return None
        output = "" if record.secret else self._safe(record.output[-2 * MAX_SHOWN_CHARACTERS :])[-MAX_SHOWN_CHARACTERS:]
        servers = frozenset(call.server for call in record.calls)
        written = frozenset(call.server for call in record.writes)
        verdict = Verdict(test.name, "passed", path=test.path, output=output, servers=servers, written=written)
        if record.status != "completed":
            return self._stopped(verdict, record, code)
        return await asyncio.to_thread(self._compared, verdict, test, record)

    def _stopped(self, verdict: Verdict, record: RunRecord, code: str) -> Verdict:
        if (error := record.error) is None:
            return replace(verdict, status="failed", summary="It was cancelled.")
        lines = code.split("\n")
        text = one_line(self._safe(lines[error.line - 1])) if error.line and error.line <= len(lines) else ""
        summary = f"{error.type}: {self._mask.clip(self._safe(error.message), MAX_SHOWN_CHARACTERS)}"
        if record.secret:
            summary = f"{_WITHHELD}, so the text of its {error.type} is withheld."
        return replace(verdict, status="failed", summary=summary, line=error.line, source=text)

    def _compared(self, verdict: Verdict, test: TestFile, record: RunRecord) -> Verdict:
        def offer(verdict: Verdict) -> Verdict:
            if record.secret:
                return verdict
            return replace(verdict, can_accept=True, result=Expected(without_secrets(record.result, self._mask)))

        try:
            expected = test.expected()
        except ConfigError as error:
            return offer(replace(verdict, status="failed", summary=self._mask(str(error))))
        if expected is None:
            return verdict if record.result is None else offer(verdict)
        if (diff := difference(expected.value, record.result, self._mask)) is None:
            return verdict
        if record.secret:
            return replace(verdict, status="failed", summary=f"{_WITHHELD}, so its differing result is withheld.")
        line, text = _origin_of_result(record)
        summary = f"The result differs from {test.expected_path.name}."
        return offer(
            replace(verdict, status="failed", summary=summary, diff=diff, line=line, source=one_line(self._safe(text)))
        )

    def _safe(self, text: str) -> str:
        return str(without_secrets(text, self._mask))


def _origin_of_result(record: RunRecord) -> tuple[int | None, str]:
    """The last statement's line and its text, or the last call's where that statement is only a name."""
    code = source.tidy(record.request.code)[0]
    if not (body := source.parse(code).body):
        return None, ""
    is_name = isinstance(body[-1], ast.Expr) and isinstance(body[-1].value, ast.Name)
    line = (record.calls[-1].line if is_name and record.calls else None) or body[-1].lineno
    return line, "".join(code.split("\n")[line - 1 : line])


def _told(stories: dict[str, Story]) -> str:
    heard = sorted(
        (entry.seconds, server, entry.text) for server, story in stories.items() for entry in story.entries()
    )
    is_one = len({server for _, server, _ in heard}) == 1
    lines = [line if is_one else f"{server}: {line}" for _, server, text in heard for line in text.split("\n")]
    return "\n".join(line[:1000] for line in lines[-MAX_STDERR_LINES:])
