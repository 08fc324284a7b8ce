"""Agreeing on a protocol version with a server of either generation."""

import asyncio
from collections.abc import Callable
from functools import partial

from msgspec import Struct, field
from msgspec.structs import replace

from meshtui.errors import OutcomeUnknownError, ServerError
from meshtui.servers.errors import (
    UNSUPPORTED_PROTOCOL_VERSION,
    ConnectionLostError,
    DiedOnProbeError,
    HttpStatusError,
    RpcError,
)
from meshtui.servers.protocol.peer import Peer, RequestOptions
from meshtui.servers.protocol.versions import LEGACY_VERSIONS, META, MODERN_VERSION, TASKS_EXTENSION
from meshtui.values import JsonObject, as_list, as_object, as_text
from meshtui.version import __version__
from meshtui.workspace.config.settings import ProtocolVersion

VERSION_HEADER = "mcp-protocol-version"
CLIENT_INFO = {"name": "meshtui", "version": __version__}

PROBE_PATIENCE_SECONDS = 2.0
"""How long the probe stands alone. After that the older handshake is sent too."""

Capabilities = Callable[[], JsonObject]
"""Called only as they are sent, since a gateway may hear from its client while a server is still starting."""


class ServerInfo(Struct, frozen=True):
    protocol: str
    name: str
    version: str
    capabilities: JsonObject
    instructions: str
    client_capabilities: JsonObject = field(default_factory=dict)
    """What it was told in the older handshake, which then holds for the whole session."""

    @property
    def is_modern(self) -> bool:
        return self.protocol == MODERN_VERSION

    @property
    def reports_tool_changes(self) -> bool:
        return bool(as_object(self.capabilities.get("tools")).get("listChanged"))


def envelope(capabilities: JsonObject) -> JsonObject:
    """The `_meta` that every request of the newer generation carries."""
    return {
        f"{META}protocolVersion": MODERN_VERSION,
        f"{META}clientInfo": CLIENT_INFO,
        f"{META}clientCapabilities": capabilities | {"extensions": {TASKS_EXTENSION: {}}},
    }


async def negotiate(peer: Peer, wanted: ProtocolVersion, capabilities: Capabilities) -> ServerInfo:
    """Raises DiedOnProbeError where it is worth starting the server again with `legacy`."""
    if wanted == MODERN_VERSION:
        try:
            info = await _discover(peer, capabilities)
        except RpcError as error:
            if _suggests_older_server(error):
                error.args = (f"{error}\n  The config pins protocol {wanted}, which it may not speak. Remove the pin.",)
            raise
    elif wanted == "auto":
        info = await _probe(peer, capabilities)
    else:
        info = await _initialize(peer, capabilities, LEGACY_VERSIONS[-1] if wanted == "legacy" else wanted)
    if wanted not in ("auto", "legacy", info.protocol):
        raise ServerError(f"speaks protocol {info.protocol}, but the config pins {wanted}.\n  Remove the pin.")
    peer.headers = {VERSION_HEADER: info.protocol}
    if not info.is_modern:
        peer.notify("notifications/initialized")
    return info


async def _probe(peer: Peer, capabilities: Capabilities) -> ServerInfo:
    probe = asyncio.create_task(_discover(peer, capabilities))
    try:
        # Silence may be an old server that ignores the probe, or a new one that is slow to start.
        await asyncio.wait([probe], timeout=PROBE_PATIENCE_SECONDS)
        if probe.done() and not _suggests_older_server(probe.exception()):
            return probe.result()
        if not probe.done():
            peer.tap.note(
                "no answer to the probe yet, so the older handshake is sent too; it may well refuse one of them"
            )
        try:
            return await _initialize(peer, capabilities, LEGACY_VERSIONS[-1])
        except RpcError:
            await asyncio.wait([probe], timeout=PROBE_PATIENCE_SECONDS)
            if probe.done() and probe.exception() is None:
                return probe.result()
            raise
    except ServerError as error:
        if peer.ended.is_set() and not peer.read_nothing:
            raise DiedOnProbeError(str(error)) from error
        raise
    finally:
        if not probe.cancel() and not probe.cancelled():
            probe.exception()


def _suggests_older_server(error: BaseException | None) -> bool:
    if isinstance(error, HttpStatusError):
        return error.status not in (401, 403) and not 300 <= error.status < 400
    return isinstance(error, RpcError) or (
        isinstance(error, OutcomeUnknownError) and not isinstance(error, ConnectionLostError)
    )


async def _discover(peer: Peer, capabilities: Capabilities) -> ServerInfo:
    headers = {VERSION_HEADER: MODERN_VERSION, "mcp-method": "server/discover"}
    ask = partial(peer.request, "server/discover", {"_meta": envelope(capabilities())}, RequestOptions(), headers)
    try:
        result = await ask()
    except RpcError as error:
        supported = as_list(as_object(error.data).get("supported"))
        if error.code != UNSUPPORTED_PROTOCOL_VERSION or MODERN_VERSION not in supported:
            raise
        # The protocol asks for one more try with a version that the refusal names.
        result = await ask()
    if MODERN_VERSION not in as_list(result.get("supportedVersions")):
        raise RpcError(f"does not speak protocol {MODERN_VERSION}.", None)
    return _info(MODERN_VERSION, as_object(as_object(result.get("_meta")).get(f"{META}serverInfo")), result)


async def _initialize(peer: Peer, capabilities: Capabilities, version: str) -> ServerInfo:
    declared = capabilities()
    params = {"protocolVersion": version, "capabilities": declared, "clientInfo": CLIENT_INFO}
    result = await peer.request("initialize", params, RequestOptions(), {})
    agreed = as_text(result.get("protocolVersion"))
    if agreed not in LEGACY_VERSIONS:
        raise ServerError(f"answered with protocol version {agreed!r}, which meshtui does not know.")
    return replace(_info(agreed, as_object(result.get("serverInfo")), result), client_capabilities=declared)


def _info(protocol: str, implementation: JsonObject, result: JsonObject) -> ServerInfo:
    name, version = as_text(implementation.get("name")), as_text(implementation.get("version"))
    return ServerInfo(
        protocol, name, version, as_object(result.get("capabilities")), as_text(result.get("instructions"))
    )
