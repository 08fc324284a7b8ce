"""Follows servers at URLs, which stop and come back without meshtui's doing."""

import asyncio
import time
from contextlib import suppress
from urllib.parse import urlsplit

from meshtui.network.proxies import is_this_machine
from meshtui.servers.connection import Connection
from meshtui.servers.pool import Servers

TICK_SECONDS = 1.0
RETRY_SECONDS = 30.0
"""How long after a save a server that cannot be reached is tried at every tick."""
RELIST_SECONDS = 5.0
"""How long after a save its tools are listed anew, since the old process may have been the one that answered."""


class UrlMonitor:
    def __init__(self, servers: Servers) -> None:
        self._servers = servers
        self._saved_at: dict[str, float] = {}
        self._closed_ports: set[str] = set()
        """The servers whose port was closed at the last look."""

    def expect_restart(self, connection: Connection) -> None:
        if connection.config.url:
            self._saved_at[connection.id] = time.monotonic()

    async def run(self, stop: asyncio.Event) -> None:
        while not stop.is_set():
            await asyncio.gather(*(self._look_at(item) for item in self._servers if item.config.url))
            with suppress(TimeoutError):
                await asyncio.wait_for(stop.wait(), TICK_SECONDS)

    async def _look_at(self, connection: Connection) -> None:
        if connection.state not in ("ready", "failed") or connection.needs_sign_in:
            return
        is_open = await _is_port_open(connection.launch.settings.url or "")
        if is_open is False:
            self._closed_ports.add(connection.id)
            connection.count_as_down()
            return
        has_returned = connection.id in self._closed_ports
        self._closed_ports.discard(connection.id)
        age = time.monotonic() - self._saved_at.get(connection.id, -float("inf"))
        if connection.state == "failed" and (has_returned or age < RETRY_SECONDS):
            connection.restart()
        elif age < RELIST_SECONDS:
            connection.invalidate_tools()


async def _is_port_open(url: str) -> bool | None:
    """None where that is not known. Only plain HTTP on this machine is asked, where it costs the server nothing."""
    try:
        address = urlsplit(url)
        if address.scheme != "http" or not is_this_machine(address.hostname or ""):
            return None
        async with asyncio.timeout(TICK_SECONDS):
            _, writer = await asyncio.open_connection(address.hostname, address.port or 80)
    except (TimeoutError, ValueError):
        return None
    except OSError:
        return False
    writer.close()
    return True
