"""Walks a server's start step by step, and names the step that fails."""

from collections.abc import Iterator

from msgspec.structs import replace

from meshtui.calls.resources import Resources
from meshtui.catalog.catalog import Catalog
from meshtui.diagnosis.environment import describe_environment, lint_environment
from meshtui.diagnosis.finding import WORKSPACE, Diagnosis, Severity
from meshtui.diagnosis.lint import lint_tools
from meshtui.diagnosis.rules import lint_rules
from meshtui.errors import ServerError
from meshtui.servers.connection import Connection
from meshtui.servers.pool import Servers
from meshtui.servers.tap import Frame
from meshtui.servers.transports.stdio import find_program
from meshtui.text import count, one_line
from meshtui.workspace.config.launch import resolve_launch
from meshtui.workspace.connecting import approval_warning
from meshtui.workspace.masking import Masker
from meshtui.workspace.paths import Workspace

Step = tuple[Severity, str]


async def diagnose(
    server_id: str, servers: Servers, catalog: Catalog, resources: Resources, mask: Masker
) -> list[Diagnosis]:
    """A server that is up is left running, and one that is down is started again."""
    connection = servers[server_id]
    steps = list(_before_start(connection))
    if all(severity == "ok" for severity, _ in steps):
        steps += await _start(servers, connection, resources)
        steps += _oddities(connection)
        if connection.config.transport == "stdio":
            steps += lint_environment(connection.launch, [*connection.tap.stderr_lines(50), connection.error or ""])
    found = [Diagnosis(server_id, None, severity, message) for severity, message in steps]
    if connection.state == "ready":
        found += lint_tools(catalog, server_id)
        found += lint_rules(connection.launch, connection.config, catalog.tools(server_id))
    if warning := approval_warning(Workspace(connection.launch.root)):
        found.append(Diagnosis(WORKSPACE, None, "warning", warning))
    return [replace(item, message=mask(item.message)) for item in found]


def _before_start(connection: Connection) -> Iterator[Step]:
    if connection.state == "disabled":
        yield "info", "It is disabled, so it was not started."
        return
    launch = resolve_launch(connection.id, connection.config, connection.launch.root)
    if launch.problem:
        yield "error", f"variables: {launch.problem}"
        return
    yield "ok", f"variables: {', '.join(launch.variables) or 'none needed'}"
    if connection.config.transport == "stdio":
        try:
            yield "ok", f"command: {find_program(launch)}\n  {describe_environment(launch)}"
        except ServerError as error:
            yield "error", f"command: {error}"
    if connection.state == "unaccepted":
        yield "warning", "start: its launch settings have not been accepted, so it was not started."


async def _start(servers: Servers, connection: Connection, resources: Resources) -> list[Step]:
    frames: list[Frame] = []
    servers.tap_listeners.append(frames.append)
    try:
        if connection.state != "ready":
            connection.restart()
        elif connection.config.url:
            # Only a request shows whether it is still there.
            connection.invalidate_tools()
        info = (await connection.ready()).info
    except ServerError as error:
        cause = str(error).removeprefix(f"{connection.id}: ")
        step = _failed_step([frame for frame in frames if frame.server == connection.id], cause)
        fix = "" if _has_advice(cause) else f"\n  {_FIXES[step]}"
        return [*_passed_before(step), ("error", f"{step}: {cause}{fix}")]
    finally:
        servers.tap_listeners.remove(frames.append)
    offers = ", ".join(info.capabilities) or "nothing"
    steps: list[Step] = [
        ("ok", f"start: connected over {connection.config.transport}"),
        ("ok", f"handshake: {one_line(f'{info.name} {info.version}')}, protocol {info.protocol}; offers {offers}"),
    ]
    counts = [count(len(connection.tools or ()), "tool")]
    for noun, listing in (
        ("resource", resources.resources),
        ("template", resources.templates),
        ("prompt", resources.prompts),
    ):
        try:
            counts.append(count(len(await listing()), noun))
        except ServerError as error:
            steps.append(("error", f"lists: its {noun}s cannot be listed: {error}"))
    return [*steps, ("ok", f"lists: {', '.join(counts)}")]


_FIXES = {
    "start": "Run its command in a shell, and give it any variable that it lacks with env or pass_env in its settings.",
    "handshake": "Check that this is an MCP server, and that it is set to use this transport.",
    "lists": "Look at its answer to tools/list in Traffic.",
}


def _failed_step(frames: list[Frame], cause: str) -> str:
    if "cannot connect" in cause:
        return "start"
    if any(frame.method == "tools/list" for frame in frames):
        return "lists"
    answered = any(frame.kind in ("received", "http") for frame in frames)
    is_silent = "did not finish starting" in cause and any(frame.kind == "sent" for frame in frames)
    return "handshake" if answered or is_silent else "start"


def _passed_before(step: str) -> list[Step]:
    names = list(_FIXES)
    return [("ok", f"{name}: passed") for name in names[: names.index(step)]]


def _has_advice(cause: str) -> bool:
    return any(not line.lstrip().startswith(("stderr:", "stdout:")) for line in cause.split("\n")[1:])


def _oddities(connection: Connection) -> Iterator[Step]:
    if junk := list(connection.tap.junk)[:5]:
        quoted = "".join(f"\n  stdout: {one_line(line)}" for line in junk)
        yield "warning", f"It wrote lines to stdout that are not protocol.{quoted}\n  A server must log to stderr."
    for warning in connection.warnings:
        if not (junk and "stdout" in warning):
            yield "warning", f"It {warning}"
