"""The sender of a rehearsal: reads go out live, and nothing else goes out at all."""

from collections import Counter
from collections.abc import Callable

from msgspec.structs import replace

from meshtui.calls.call import Call
from meshtui.calls.senders import Sender
from meshtui.catalog.results import result_value
from meshtui.catalog.schema import kind_of
from meshtui.catalog.tool import Tool
from meshtui.errors import ServerError
from meshtui.servers.protocol.peer import RequestOptions
from meshtui.trust.preview import Preview
from meshtui.values import JsonObject, as_object, compact, digest

MAX_REPEATS = 100
"""Of one read between two writes. With its sleeps skipped, a loop that polls would otherwise spin."""
_MAX_REMEMBERED_CHARACTERS = 64 * 2**20


class RehearsedSender:
    def __init__(self, live: Sender) -> None:
        self._live = live
        self._results: dict[str, JsonObject] = {}
        self._room = _MAX_REMEMBERED_CHARACTERS
        self.begin(lambda call: None, lambda why: None)

    def begin(self, why_unreadable: Callable[[Call], str | None], stop: Callable[[str], None]) -> None:
        """Start again from the snapshot. What has been read is remembered, so that no read is made twice."""
        self._why_unreadable, self._stop = why_unreadable, stop
        self._planned: dict[tuple[str, str], Preview] = {}
        self._repeats: Counter[str] = Counter()

    def plan(self, server: str, left: Preview | None) -> None:
        """Tell it of a step, and of what that leaves in its target, where that is known."""
        self._repeats.clear()
        if left and left.standing == "found":
            self._planned[server, left.key] = left

    async def send(self, call: Call, options: RequestOptions) -> JsonObject:
        if call.verdict.access.effect != "read":
            raise ServerError("A rehearsal sends no write.")
        key, name = digest([call.server, call.method, call.params]), self._admit(call, stops=not options.purpose)
        if not options.purpose:
            self._repeats[key] += 1
            if self._repeats[key] > MAX_REPEATS:
                self._stop(f"{name} is read over and over, as if to wait for a write's effect")
            if call.tool and (left := self._left_for(call)):
                return _as_result(call.tool, left, await self._read(key, call, options))
        return await self._read(key, call, options)

    async def list_all(self, call: Call) -> list[JsonObject]:
        self._admit(call, stops=True)
        return await self._live.list_all(call)

    def _admit(self, call: Call, *, stops: bool) -> str:
        """Gives the call's name. A preview that cannot be read is only unknown, and so stops nothing."""
        name = call.tool.name if call.tool else call.method
        if why := self._why_unreadable(call):
            if stops:
                self._stop(f"{name} {why}")
            raise ServerError(f"{name} {why}.")
        return name

    async def _read(self, key: str, call: Call, options: RequestOptions) -> JsonObject:
        if key in self._results:
            return self._results[key]
        result = await self._live.send(call, replace(options, purpose="rehearsal"))
        self._room -= len(compact(result))
        if self._room >= 0:
            self._results[key] = result
        return result

    def _left_for(self, call: Call) -> Preview | None:
        if not self._planned:
            return None
        record = Preview("", call.params["name"], call.arguments, "record")
        is_path = list(call.arguments) == ["path"]
        keys = (record.key, replace(record, kind="file").key) if is_path else (record.key,)
        return next(filter(None, (self._planned.get((call.server, key)) for key in keys)), None)


def _as_result(tool: Tool, left: Preview, real: JsonObject) -> JsonObject:
    """What the read would answer once the planned write is done. `real` is what it answers today."""
    today = {} if real.get("isError") or left.is_file else as_object(result_value(tool, real))
    value = left.content
    if left.kind == "text" and left.replaces in today:
        value = today | {left.replaces: value}
    result: JsonObject = {"content": [{"type": "text", "text": value if isinstance(value, str) else compact(value)}]}
    if tool.output is None:
        return result
    flat = tool.output.flatten(tool.output.root)
    keys = list(as_object(flat.get("properties")))
    is_wrapped = tool.wrapped_result is not None or (isinstance(value, str) and len(keys) == 1)
    if is_wrapped or isinstance(value, dict) or kind_of(flat) == "string":
        return result | {"structuredContent": {keys[0]: value} if is_wrapped else value}
    return result
