"""Using a tool, a resource or a prompt by hand: its form's schema, the request, and what became of it."""

import asyncio
import time
from collections.abc import Callable

from msgspec import Struct, field

from meshtui.calls.templates import arguments_schema, fill_template
from meshtui.catalog.schema import Schema
from meshtui.catalog.stubs import example_call, placeholder
from meshtui.catalog.tool import Tool
from meshtui.catalog.type_hints import quote
from meshtui.errors import ArgumentError, MeshError
from meshtui.mesh import Mesh
from meshtui.mesh.calls import Calls, Progress, Story, media_beside, schema_violations, text_beside
from meshtui.servers.errors import RejectedAnswerError
from meshtui.servers.media import Media, media_in
from meshtui.tui.explore.selection import Offering
from meshtui.values import Json, JsonObject, as_object, as_text, pretty

_TOO_DEEP = "The answer is nested too deeply to show. Traffic has its frame."


class ManualCall(Struct):
    """One request. It goes on while the person looks at something else."""

    story: Story
    started: float = field(default_factory=time.monotonic)
    seconds: float | None = None
    """How long the request took. It is None while the request runs."""
    outcome: str = "running"
    text: str = ""
    language: str | None = None
    media: list[Media] = field(default_factory=list)
    raw: Json = None
    """The whole result, where there was one."""
    violations: list[str] = field(default_factory=list)
    """What official clients would reject in it."""
    remark: str = ""
    """Says which parts of the result a snippet would not get."""
    exchange: tuple[str, JsonObject, JsonObject] | None = None
    """The method, the parameters and the result, once there is one."""

    @property
    def progress(self) -> Progress | None:
        return self.story.progress

    async def run(
        self,
        mesh: Mesh,
        subject: Tool | Offering,
        arguments: JsonObject,
        ended: Callable[[], object],
        *,
        unchecked: bool,
    ) -> None:
        """Calls `ended` with the answer in place, and returns once the story has ended too."""
        async with mesh.calls.watched(subject.server, self.story) as calls:
            try:
                self.outcome = await self._ask(calls, subject, arguments, unchecked)
            except RejectedAnswerError as error:
                self.raw, self.violations = error.result, error.violations
                self.text, self.language = await asyncio.to_thread(self.raw_text), "json"
                self.outcome = "failed"
            except MeshError as error:
                self.outcome, self.text = "refused" if isinstance(error, ArgumentError) else "failed", str(error)
            except RecursionError:
                self.outcome, self.text = "done", _TOO_DEEP
            except asyncio.CancelledError:
                self.outcome, self.text = "cancelled", "The server may have acted before it was told to stop."
                raise
            finally:
                self.seconds = self.seconds or time.monotonic() - self.started
                self.violations = list(dict.fromkeys([*self.violations, *self.story.violations]))
                ended()

    def raw_text(self) -> str:
        """Takes time for a large result."""
        try:
            return _without_base64(pretty(self.raw), media_in(self.raw))
        except RecursionError:
            return _TOO_DEEP

    async def _ask(self, calls: Calls, subject: Tool | Offering, arguments: JsonObject, unchecked: bool) -> str:
        if isinstance(subject, Tool):
            tool = await calls.live_tool(subject.server, subject.wire_name)
            outcome = await calls.send(tool, arguments, self.story.advance, unchecked=unchecked)
            self.seconds = time.monotonic() - self.started
            self.raw = outcome.checked_result()
            self.exchange = outcome.call.method, outcome.call.params, self.raw
            self.violations = await schema_violations(outcome.call, self.raw)
            value = outcome.checked_value()
        else:
            value = self.raw = await _fetch(calls, subject, arguments)
            self.exchange = (
                ("prompts/get", {"name": subject.address, "arguments": arguments}, {"messages": value})
                if subject.kind == "prompt"
                else ("resources/read", {"uri": _address(subject, arguments)}, {"contents": value})
            )
            self.seconds = time.monotonic() - self.started
        await asyncio.to_thread(self._take, subject, value)
        return "malformed" if self.story.violations else "breach" if self.violations else "done"

    def _take(self, subject: Tool | Offering, value: Json) -> None:
        self.media = media_in(value)
        if isinstance(subject, Offering):
            self.text = "\n\n".join(_message(item) if subject.kind == "prompt" else _content(item) for item in value)
        else:
            self.text, self.language = (value, None) if isinstance(value, str) and value else (pretty(value), "json")
            media, text = media_beside(self.raw), text_beside(self.raw)
            self.media += media
            if lacked := " and ".join(["text"] * bool(text) + list(dict.fromkeys(item.kind for item in media))):
                self.remark = f"A snippet gets only structuredContent, not the {lacked} beside it."
            if text:
                self.text, self.language = f"{self.text}\n\n{text}", None
        self.text = _without_base64(self.text, self.media)


def _without_base64(text: str, media: list[Media]) -> str:
    for item in media:
        if len(item.encoded) > 60:
            text = text.replace(pretty(item.encoded), f'"… {item.size:,} bytes"')
    return text


async def _fetch(calls: Calls, offering: Offering, arguments: JsonObject) -> list[JsonObject]:
    if missing := [key for key in schema_of(offering).root["required"] if key not in arguments]:
        raise ArgumentError(f"Fill in {', '.join(missing)}. Nothing was sent.")
    resources = calls.resources(offering.server)
    if offering.kind == "prompt":
        return await resources.prompt(offering.address, arguments)
    return await resources.read(_address(offering, arguments))


async def list_offerings(mesh: Mesh, server_id: str, *, prompts: bool) -> list[Offering]:
    resources = mesh.calls.resources(server_id)
    if prompts:
        return [Offering(server_id, "prompt", item) for item in await resources.prompts()]
    templates = [Offering(server_id, "template", item) for item in await resources.templates()]
    return templates + [Offering(server_id, "resource", item) for item in await resources.resources()]


def schema_of(subject: Tool | Offering) -> Schema:
    return subject.input if isinstance(subject, Tool) else Schema(arguments_schema(subject.definition))


def call_for(subject: Tool | Offering, arguments: JsonObject | None) -> str:
    """Write the request as snippet code. A placeholder stands in for each required argument that is not given."""
    if isinstance(subject, Tool):
        required = (item for item in subject.parameters.values() if item.required)
        placeholders = {item.key: placeholder(subject, item.schema) for item in required}
        return example_call(subject, placeholders | (arguments or {}))
    if subject.kind == "prompt":
        arguments = dict.fromkeys(schema_of(subject).root["required"], "") | (arguments or {})
        return f"await mesh.prompt({quote(subject.server)}, {quote(subject.address)}, {quote(arguments)})"
    schema = schema_of(subject).root
    is_filled = schema["properties"] and (arguments or {}).keys() >= set(schema["required"])
    address = _address(subject, arguments or {}) if is_filled else subject.address
    return f"await mesh.read_resource({quote(subject.server)}, {quote(address)})"


def _address(offering: Offering, arguments: JsonObject) -> str:
    return fill_template(offering.address, arguments) if offering.kind == "template" else offering.address


def _content(block: JsonObject) -> str:
    return block["text"] if isinstance(block.get("text"), str) else pretty(block)


def _message(message: JsonObject) -> str:
    return f"{as_text(message.get('role'))}:\n{_content(as_object(message.get('content')))}"
