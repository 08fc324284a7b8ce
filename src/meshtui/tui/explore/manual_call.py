"""Using a tool, a resource or a prompt by hand: its form's schema, the request, and what became of it."""

import asyncio
import time
from dataclasses import dataclass, field

from uritemplate import URITemplate

from meshtui.catalog.results import ResultSeen
from meshtui.catalog.schema import Schema
from meshtui.catalog.stubs import example_call
from meshtui.catalog.tool import Tool
from meshtui.catalog.type_hints import quote
from meshtui.catalog.validation import find_breach
from meshtui.errors import ArgumentError, MeshError
from meshtui.mesh import Mesh
from meshtui.servers.connection import Connection
from meshtui.servers.media import Media, media_in
from meshtui.servers.protocol.peer import Progress
from meshtui.servers.resources import Resources
from meshtui.tui.explore.selection import Offering
from meshtui.values import Json, JsonObject, as_list, as_object, as_text, pretty


@dataclass
class ManualCall:
    """One request. It goes on while the person looks at something else."""

    started: float = field(default_factory=time.monotonic)
    seconds: float | None = None
    """How long the request took. It is None while the request runs."""
    progress: Progress | None = None
    outcome: str = "running"
    text: str = ""
    language: str | None = None
    media: list[Media] = field(default_factory=list)

    async def run(self, mesh: Mesh, subject: Tool | Offering, arguments: JsonObject) -> None:
        seen: list[ResultSeen] = []
        stop_listening = mesh.events.subscribe(ResultSeen, seen.append)
        try:
            value = await self._send(mesh, subject, arguments)
            self.seconds = time.monotonic() - self.started
            await asyncio.to_thread(self._take, subject, value)
            self.outcome = "done"
            result = next((event.result for event in seen if event.value is value), None)
            if result and isinstance(subject, Tool) and subject.output:
                breach = await asyncio.to_thread(find_breach, subject.output, result.get("structuredContent"))
                if breach:
                    self.outcome, self.text = "breach", f"It breaks the tool's outputSchema: {breach}\n\n{self.text}"
        except MeshError as error:
            self.outcome, self.text = "refused" if isinstance(error, ArgumentError) else "failed", str(error)
        except RecursionError:
            self.outcome, self.text = "done", "The answer is nested too deeply to show. Traffic has its frame."
        except asyncio.CancelledError:
            self.outcome, self.text = "cancelled", "The server may have acted before it was told to stop."
            raise
        finally:
            stop_listening()
            self.seconds = self.seconds or time.monotonic() - self.started

    async def _send(self, mesh: Mesh, subject: Tool | Offering, arguments: JsonObject) -> Json:
        if isinstance(subject, Tool):
            return await mesh.perform(
                subject.server, subject.wire_name, arguments, raw=False, on_progress=self._advance
            )
        if missing := [key for key in schema_of(subject).root["required"] if key not in arguments]:
            raise ArgumentError(f"Fill in {', '.join(missing)}. Nothing was sent.")
        offerings = Resources(mesh.servers[subject.server])
        if subject.kind == "prompt":
            return await offerings.prompt(subject.address, arguments)
        return await offerings.read(_address(subject, arguments))

    def _advance(self, progress: Progress) -> None:
        self.progress = progress

    def _take(self, subject: Tool | Offering, value: Json) -> None:
        self.media = media_in(value)
        if isinstance(subject, Offering):
            self.text = "\n\n".join(_message(item) if subject.kind == "prompt" else _content(item) for item in value)
        else:
            self.text, self.language = (value, None) if isinstance(value, str) and value else (pretty(value), "json")
        for media in self.media:
            if len(media.encoded) > 60:
                self.text = self.text.replace(pretty(media.encoded), f'"… {media.size:,} bytes"')


async def list_offerings(connection: Connection, *, prompts: bool) -> list[Offering]:
    offerings = Resources(connection)
    if prompts:
        return [Offering(connection.id, "prompt", item) for item in await offerings.prompts()]
    templates = [Offering(connection.id, "template", item) for item in await offerings.templates()]
    return templates + [Offering(connection.id, "resource", item) for item in await offerings.resources()]


def schema_of(subject: Tool | Offering) -> Schema:
    if isinstance(subject, Tool):
        return subject.input
    declared = [as_object(item) for item in as_list(subject.definition.get("arguments"))]
    if subject.kind == "template":
        declared = [
            {"name": name, "required": variable.original[:1] not in "?&#"}
            for variable in _template(subject).variables
            for name in variable.variable_names
        ]
    properties = {
        as_text(item.get("name")): {"type": "string", "description": item.get("description")} for item in declared
    }
    required = [as_text(item.get("name")) for item in declared if item.get("required")]
    return Schema({"type": "object", "properties": properties, "required": required})


def call_for(subject: Tool | Offering, arguments: JsonObject | None) -> str:
    """Write the request as snippet code. If no arguments are given, placeholders stand in for them."""
    if isinstance(subject, Tool):
        return example_call(subject, arguments)
    if subject.kind == "prompt":
        arguments = arguments or dict.fromkeys(schema_of(subject).root["required"], "")
        return f"await mesh.prompt({quote(subject.server)}, {quote(subject.address)}, {quote(arguments)})"
    address = _address(subject, arguments) if arguments else subject.address
    return f"await mesh.read_resource({quote(subject.server)}, {quote(address)})"


def _template(offering: Offering) -> URITemplate:
    try:
        return URITemplate(offering.address)
    except (ValueError, IndexError):
        # A malformed template has no variables to fill, so it is asked for as it stands.
        return URITemplate(offering.address.replace("{", "%7B"))


def _address(offering: Offering, arguments: JsonObject) -> str:
    return _template(offering).expand(arguments) if offering.kind == "template" else offering.address


def _content(block: JsonObject) -> str:
    return block["text"] if isinstance(block.get("text"), str) else pretty(block)


def _message(message: JsonObject) -> str:
    return f"{as_text(message.get('role'))}:\n{_content(as_object(message.get('content')))}"
