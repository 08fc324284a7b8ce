"""From a good answer to a test: the snippet that asks again, and the result that it should get."""

import ast
import asyncio
import re
import time

from msgspec import Struct, field
from msgspec.structs import replace

from meshtui.catalog.results import result_value
from meshtui.catalog.stubs import example_call
from meshtui.catalog.type_hints import quote
from meshtui.catalog.validation import verify_arguments
from meshtui.errors import ArgumentError, ConflictError, UsageError
from meshtui.runs.builtins import resource_value
from meshtui.runs.preflight import Preflight
from meshtui.runs.records import RunRecord
from meshtui.sandbox import source
from meshtui.servers.traffic.log import StoredFrame
from meshtui.testing.files import Expected, TestFile
from meshtui.testing.running import StrictRuns
from meshtui.testing.secrets import holds_secret, likely_credentials, without_secrets
from meshtui.testing.varying import WHOLE, Variation, find_variations, leaving_out
from meshtui.text import count
from meshtui.trust.identity import PERSON, Scope
from meshtui.values import Json, JsonObject, as_list, as_object, as_text, compact, without_surrogates
from meshtui.workspace.files import write_text
from meshtui.workspace.masking import MASK
from meshtui.workspace.paths import ONE_SERVER, Workspace
from meshtui.workspace.scratch import command_to_keep

SECOND_CALL_SECONDS = 1.0
"""The least time before the second call, so that a clock which counts whole seconds has moved."""
_LINE_LENGTH = 100
_SECRET_RULE = "A tool with the secret rule was called, and its answer must not be written to a file."


class Draft(Struct, frozen=True):
    name: str
    """A suggestion, which no test has yet."""
    code: str
    expected: Expected | None
    writes: bool
    warning: str = ""
    made_at: float = field(default_factory=time.monotonic)


class SecondCall(Struct, frozen=True):
    """What came of running a draft as its test."""

    failure: str = ""
    varying: list[Variation] = field(default_factory=list)
    steady: Draft | None = None
    """The draft with all that varies left out."""


class Drafts(Struct, frozen=True):
    """Its methods raise a MeshError that says why something cannot become a test."""

    _workspace: Workspace
    _runs: StrictRuns
    _preflight: Preflight

    async def of_request(self, server: str, method: str, params: JsonObject, result: JsonObject) -> Draft:
        if result.get("resultType", "complete") != "complete" or "task" in result:
            raise UsageError("This is not the final answer to its request. Make the call in Try, and save that.")
        name, arguments = as_text(params.get("name")), as_object(params.get("arguments"))
        if method == "tools/call":
            return await self._of_call(server, name, arguments, result)
        if method == "prompts/get":
            call = f"await mesh.prompt({quote(server)}, {quote(name)}, {quote(arguments)})"
            return await self._draft(name, _wrapped(call), as_list(result.get("messages")))
        if method == "resources/read":
            uri = as_text(params.get("uri"))
            value = resource_value([as_object(item) for item in as_list(result.get("contents"))])
            return await self._draft(uri, _wrapped(f"await mesh.read_resource({quote(server)}, {quote(uri)})"), value)
        raise UsageError("A test is made from a tool call, a resource or a prompt. `meshtui contract` covers lists.")

    async def of_run(self, record: RunRecord, name: str) -> Draft:
        if record.status != "completed":
            raise UsageError("Only a run that has completed can become a test. To expect an error, catch it here.")
        if record.secret:
            raise UsageError(_SECRET_RULE)
        code = source.tidy(record.request.code)[0].strip("\n")
        name = name or next((call.tool for call in record.calls), "")
        return await self._draft(name, code, record.result, writes=any(call.is_write for call in record.calls))

    async def call_again(self, draft: Draft) -> SecondCall:
        """Only reads are made again."""
        if draft.writes:
            return SecondCall()
        await asyncio.sleep(draft.made_at + SECOND_CALL_SECONDS - time.monotonic())
        record = await self._runs.run(draft.code, read_only=True)
        if record.status != "completed":
            return SecondCall(str(record.error or "It was cancelled."))
        first = draft.expected and draft.expected.value
        varying = await asyncio.to_thread(lambda: find_variations(first, self._safe(record.result)))
        if not varying:
            return SecondCall()
        for attempt in (varying, [WHOLE]):
            if code := leaving_out(draft.code, attempt):
                one, other = [await self._runs.run(code, read_only=True) for _ in range(2)]
                expected = await self._expected(one.result)
                if one.status == other.status == "completed" and expected == await self._expected(other.result):
                    return SecondCall("", attempt, replace(draft, code=code, expected=expected))
        return SecondCall("", [WHOLE], replace(draft, expected=None))

    def place(self, name: str, *, replacing: bool = False) -> TestFile:
        """Raises ConflictError if there is such a test, unless `replacing` is set."""
        test = TestFile.named(self._workspace.tests_folder, name)
        if not replacing and (test.path.exists() or test.expected_path.exists()):
            raise ConflictError(f"There is a test named {test.name}.")
        return test

    async def save(self, draft: Draft, test: TestFile) -> None:
        await asyncio.to_thread(test.expect, draft.expected)
        await asyncio.to_thread(write_text, test.path, draft.code)

    async def _of_call(self, server: str, name: str, arguments: JsonObject, result: JsonObject) -> Draft:
        pipeline, scope = self._runs.pipeline, Scope(PERSON)
        tool = await pipeline.live_tool(scope, server, name, wire_first=True)
        if pipeline.gate.is_secret(scope, tool, arguments):
            raise UsageError(_SECRET_RULE)
        try:
            await verify_arguments(tool, arguments)
        except ArgumentError as error:
            raise UsageError(f"A test cannot send arguments that the schema refuses. {error}") from error
        writes = pipeline.gate.judge(scope, tool, arguments).access.effect != "read"
        if result.get("isError") is not True:
            return await self._draft(name, _wrapped(example_call(tool, arguments)), result_value(tool, result), writes)
        call = _wrapped(f"answer = await mesh.raw({quote(server)}, {quote(name)}, {quote(arguments)})")
        code = f'{call}\nassert answer.get("isError")\nanswer.get("content")'
        return await self._draft(f"{name}_fails", code, result.get("content"), writes)

    async def _draft(self, name: str, code: str, value: Json, writes: bool = False) -> Draft:
        pipeline = self._runs.pipeline
        if (self._workspace.root.name, pipeline.servers.ids()) == (ONE_SERVER, ("server",)):
            command = command_to_keep(self._workspace, pipeline.mask)
            note = f", with the secret in place of {MASK}" * (MASK in command)
            raise UsageError(f"A test needs a workspace to be kept in. Run this{note}, and then `meshtui`:\n{command}")
        if holds_secret(code, pipeline.mask):
            raise UsageError(
                "This sends a secret, and a test is a file to commit. Give the server its secrets through the config."
            )
        for finding in await self._preflight.checker(code, PERSON, ()).check():
            if finding.severity == "error":
                raise UsageError(f"A test runs by itself, and this would not: line {finding.line}: {finding.message}")
        names = ", ".join(likely_credentials(code))
        expected = await self._expected(value)
        masks = (await asyncio.to_thread(compact, expected.value)).count(MASK) if expected else 0
        warnings = (
            names and f"The value of {names} is saved as it is, so it must not be a real credential.",
            f"{count(masks, 'secret')} in the answer will be saved as {MASK}, and not checked." if masks else "",
        )
        return Draft(self._free_name(name), f"{code}\n", expected, writes, " ".join(filter(None, warnings)))

    async def _expected(self, value: Json) -> Expected | None:
        return None if value is None else Expected(await asyncio.to_thread(self._safe, value))

    def _safe(self, value: Json) -> Json:
        try:
            return without_secrets(value, self._runs.pipeline.mask)
        except RecursionError as error:
            raise UsageError("The answer is nested too deeply to be a snippet's result.") from error

    def _free_name(self, wish: str) -> str:
        stem = re.sub(r"\W+", "_", self._runs.pipeline.mask(wish)).strip("_")[-60:] or "snippet"
        taken = {path.stem.casefold() for path in self._workspace.tests_folder.glob("*")}
        names = (stem, *(f"{stem}_{number}" for number in range(2, len(taken) + 2)))
        return next(name for name in names if name.casefold() not in taken)


def answered_request(frames: list[StoredFrame]) -> tuple[str, JsonObject, JsonObject]:
    """The method, the parameters and the result."""
    request, answer = frames[0], next((frame for frame in frames if frame.role == "answer"), None)
    if answer is None or (request.kind, request.role) != ("sent", "request"):
        raise UsageError("Choose a request that its server has answered.")
    if "nothing" in (request.kept, answer.kept):
        raise UsageError("This belongs to a call with a secret, so it was not kept.")
    if request.message is None or answer.message is None:
        raise UsageError("This is too large to have been kept whole. Make the call in Try, and save that.")
    if not isinstance(result := as_object(answer.message).get("result"), dict):
        raise UsageError("This is an error, and no result. To expect it, catch it in a snippet in Code, and save that.")
    params = as_object(as_object(request.message).get("params"))
    return request.method or "", without_surrogates(params, request.text), without_surrogates(result, answer.text)


def _wrapped(line: str) -> str:
    """A call that is too long for one line gets a line for each argument."""
    if len(line) <= _LINE_LENGTH:
        return line
    call = next(node for node in ast.walk(source.parse(line)) if isinstance(node, ast.Call))
    parts = [ast.get_source_segment(line, node) for node in (*call.args, *call.keywords)]
    return f"{line.partition('(')[0]}(\n{''.join(f'    {part},{chr(10)}' for part in parts)})"
