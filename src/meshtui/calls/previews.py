"""Reading from its server what a write would replace."""

import asyncio
import hashlib
import re
from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from meshtui.calls.call import Call
from meshtui.calls.senders import Sender
from meshtui.catalog.catalog import Catalog
from meshtui.catalog.results import error_detail, result_text, result_value
from meshtui.catalog.tool import Tool
from meshtui.errors import MeshError
from meshtui.offload import in_thread
from meshtui.servers.errors import RpcError
from meshtui.servers.pool import Servers
from meshtui.servers.protocol.peer import RequestOptions
from meshtui.text import count
from meshtui.trust.gate import Gate
from meshtui.trust.identity import Scope
from meshtui.trust.preview import Preview
from meshtui.values import Json, JsonObject, as_list, as_object, compact
from meshtui.workspace.masking import Masker

MAX_PREVIEW_CHARACTERS = 8 * 2**20

_CHANGING_VERB = re.compile(r"(?:^|(?<=[_.-]))(?:update|edit|set)(?=[A-Z_-])")
_GETTING_VERB = re.compile(r"(?:^|(?<=[_.-]))(?:get|read|fetch)(?:_text)?(?=[A-Z_-])")
_NOT_FOUND = re.compile(
    r"ENOENT|not.?found|no such|does ?n.t exist|does not exist|there is no\b|\b404\b", re.IGNORECASE
)
_OTHER_FAILURE = re.compile(
    r"(?<![\w/.-])(5\d\d|host|upstream|ENOTFOUND|token|credentials?|session|module|command)(?![\w/-]|\.\w)",
    re.IGNORECASE,
)
"""With one of these words, what was not found is probably not the target."""


class Previews(Struct, frozen=True):
    """Its reads pass the gate, and a failure of one is a preview that is `unknown`, never an error."""

    servers: Servers
    catalog: Catalog
    gate: Gate
    mask: Masker

    def locate(self, tool: Tool, arguments: JsonObject) -> Preview | None:
        """How to read what this call replaces, as a preview that has yet to be read. None if there is no way."""
        tools = self.catalog.server(tool.server).by_wire_name

        def by(read: Tool, replaces: str | None) -> Preview:
            taken = {item.key for item in read.parameters.values()} - {replaces}
            target = {key: value for key, value in arguments.items() if key in taken}
            return Preview(read.name, read.wire_name, target, "text" if replaces else "record", replaces)

        if setting := self.servers[tool.server].config.previews.get(tool.wire_name):
            if setting.read in tools:
                return by(tools[setting.read], setting.replaces)
            return Preview(f"{tool.server_name}.{setting.read}", setting.read, {}, "record")
        if (read := self._file_reader(tool, tools)) and isinstance(arguments.get("path"), str):
            preview = Preview(read.name, read.wire_name, {"path": arguments["path"]}, "file", "content")
            return preview if tool.wire_name == "write_file" else replace(preview, kind="edit", replaces=None)
        getter = tools.get(_CHANGING_VERB.sub("get", tool.wire_name, count=1))
        return by(getter, None) if getter and getter is not tool and _is_satisfied(getter, arguments) else None

    def deleter(self, server: str, preview: Preview) -> Tool | None:
        """The tool that removes a preview's target, given the same arguments as its read."""
        tools = self.catalog.server(server).by_wire_name
        names = (_GETTING_VERB.sub(verb, preview.read_tool, count=1) for verb in ("delete", "remove"))
        found = (tools[name] for name in names if name in tools and name != preview.read_tool)
        return next((tool for tool in found if preview.target and _takes_exactly(tool, preview.target)), None)

    async def read(self, sender: Sender, scope: Scope, server: str, way: Preview, *, is_private: bool) -> Preview:
        """The target as it is now."""

        way = replace(way, is_field=False)

        def unknown(why: str) -> Preview:
            return replace(way, standing="unknown", content=self.mask.clip(why, 300))

        read = self.catalog.server(server).by_wire_name.get(way.read_tool)
        if read is None:
            return unknown(f"{server} has no tool {way.read_tool}")
        verdict = self.gate.judge(scope, read, way.target)
        if not self.gate.may_look_ahead(server):
            return unknown("previews are turned off by rehearse = false")
        if verdict.action != "run" or verdict.access.effect != "read":
            return unknown(f"{read.name} does not count as a read")
        try:
            if way.is_file and (stored_bytes := self._exact_reader(server)):
                return await asyncio.to_thread(lambda: _from_bytes(way, stored_bytes(way.target["path"])))
            call = Call(scope, server, "tools/call", {"name": way.read_tool, "arguments": way.target}, verdict, read)
            result = await sender.send(call, RequestOptions(private=is_private, purpose="preview"))
        except (MeshError, OSError) as error:
            is_own_answer = type(error) is RpcError and error.code not in (-32601, -32602)
            if is_own_answer and _says_not_found(str(error), way):
                return replace(way, standing="missing", content=None)
            return unknown("the read failed" if is_private else str(error))
        if result.get("isError") is not True:
            return await _within_limit(_from_result(way, read, result))
        if _says_not_found(detail := error_detail(result), way):
            return replace(way, standing="missing", content=None)
        return unknown("the read failed" if is_private else detail)

    def _file_reader(self, tool: Tool, tools: dict[str, Tool]) -> Tool | None:
        """Only for the servers whose read is known to give a whole file, with nothing added."""
        if tool.wire_name not in ("write_file", "edit_file"):
            return None
        if "read_text_file" in tools:
            return tools["read_text_file"]
        return (
            tools.get("read_file") if "list_allowed_directories" in tools or self._exact_reader(tool.server) else None
        )

    def _exact_reader(self, server: str) -> Callable[[str], bytes | None] | None:
        return getattr(self.servers[server].server_object, "stored_bytes", None)


def _is_satisfied(tool: Tool, arguments: JsonObject) -> bool:
    return all(item.key in arguments for item in tool.parameters.values() if item.required)


def _takes_exactly(tool: Tool, arguments: JsonObject) -> bool:
    return _is_satisfied(tool, arguments) and arguments.keys() <= {item.key for item in tool.parameters.values()}


def _says_not_found(message: str, way: Preview) -> bool:
    # The target's own name says nothing, though it may be `404.html`.
    for value in way.target.values():
        if _NOT_FOUND.search(text := str(value)) or _OTHER_FAILURE.search(text):
            message = re.sub(rf"(?<!\w){re.escape(text)}(?!\w)", "", message)
    return bool(_NOT_FOUND.search(message[:2000])) and not _OTHER_FAILURE.search(message[:2000])


def _from_bytes(way: Preview, data: bytes | None) -> Preview:
    if data is None:
        return replace(way, standing="missing", content=None)
    if len(data) > MAX_PREVIEW_CHARACTERS:
        return _opaque(way, data, "too large to keep")
    try:
        return replace(way, standing="found", content=data.decode())
    except UnicodeDecodeError:
        return _opaque(way, data, "not UTF-8 text")


def _from_result(way: Preview, read: Tool, result: JsonObject) -> Preview:
    content: Json
    if way.kind == "record":
        content = as_object(result_value(read, result))
        # Many servers wrap a record in one key, as in {"issue": {...}}.
        if len(content) == 1 and isinstance(inner := next(iter(content.values())), dict):
            content = inner | content
        return replace(way, standing="found", content=content) if content else _unreadable(way, "a record")
    # A file may itself hold JSON with a key named `content`, so its text is never parsed.
    structured = result.get("structuredContent")
    value = structured if way.is_file else result_value(read, result)
    if isinstance(content := as_object(value).get(way.replaces or "content"), str):
        return replace(way, standing="found", content=content, is_field=True)
    if isinstance(structured, str):
        return replace(way, standing="found", content=structured)
    blocks = as_list(result.get("content"))
    if any(as_object(block).get("type") != "text" for block in blocks) or (structured and not blocks):
        return _unreadable(way, "text")
    return replace(way, standing="found", content=result_text(result))


def _unreadable(way: Preview, wanted: str) -> Preview:
    return replace(way, standing="unknown", content=f"{way.source} did not answer with {wanted}")


async def _within_limit(preview: Preview) -> Preview:
    text = preview.content if isinstance(preview.content, str) else compact(preview.content)
    if len(text) <= MAX_PREVIEW_CHARACTERS:
        return preview
    return await in_thread("values", lambda: _opaque(preview, text.encode(errors="replace"), "too large to keep"))


def _opaque(way: Preview, data: bytes, why: str) -> Preview:
    description = f"{count(len(data), 'byte')}, {why}, with SHA-256 {hashlib.sha256(data).hexdigest()}"
    return replace(way, standing="opaque", content=description)
