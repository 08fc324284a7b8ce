"""A proxy and a TLS front on loopback. The proxy alone resolves names under `.test`, and only to loopback."""

import asyncio
import base64
import ssl
from contextlib import suppress
from urllib.parse import urlsplit


class Listener:
    async def __aenter__(self):
        self._writers = []
        self._server = await asyncio.start_server(self._accept, "127.0.0.1", 0, ssl=self.tls())
        self.port = self._server.sockets[0].getsockname()[1]
        return self

    async def __aexit__(self, *failure):
        self._server.close()
        for writer in self._writers:
            writer.transport.abort()

    def tls(self):
        return None

    async def _accept(self, reader, writer):
        self._writers.append(writer)
        with suppress(OSError, asyncio.IncompleteReadError, asyncio.CancelledError):
            await self.serve(reader, writer)
        writer.close()

    async def relay(self, reader, writer, port, first=b""):
        async def copy(source, target):
            with suppress(OSError):
                while data := await source.read(65536):
                    target.write(data)
            target.close()

        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        self._writers.append(far_writer)
        far_writer.write(first)
        await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))


class TlsFront(Listener):
    def __init__(self, certificate, port):
        self._certificate = certificate
        self._behind = port

    def tls(self):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._certificate.configure_cert(context)
        return context

    async def serve(self, reader, writer):
        await self.relay(reader, writer, self._behind)


class Proxy(Listener):
    """Speaks HTTP, CONNECT and SOCKS5 on one port. `fault` may be `down`, `hangs up` or `silent`."""

    def __init__(self):
        self.credentials = None
        self.fault = None
        self.names = (".test",)
        self.asked = []

    async def serve(self, reader, writer):
        first = await reader.readexactly(1)
        if self.fault == "silent":
            await reader.read()
        elif self.fault != "hangs up":
            await (self._socks(reader, writer) if first == b"\5" else self._http(first, reader, writer))

    def _reaches(self, host):
        self.asked.append(host)
        return host.endswith(self.names) and self.fault != "down"

    async def _http(self, first, reader, writer):
        line, *headers = (first + await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
        verb, target, _ = line.split()
        fields = {name.lower(): value for name, _, value in (header.partition(": ") for header in headers)}
        url, given = urlsplit(f"//{target}" if verb == "CONNECT" else target), fields.pop("proxy-authorization", "")
        status = None
        if self.credentials and given != f"Basic {base64.b64encode(self.credentials.encode()).decode()}":
            status = "407 Proxy Authentication Required"
        elif not self._reaches(url.hostname):
            status = "502 Bad Gateway"
        if status:
            await reader.readexactly(int(fields.get("content-length", 0)))
            # As real error pages do, this one repeats the request's headers.
            writer.write(f"HTTP/1.1 {status}\r\nConnection: close\r\n\r\nYou sent {given}".encode())
        elif verb == "CONNECT":
            writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
            await self.relay(reader, writer, url.port)
        else:
            lines = [
                f"{verb} {url.path}?{url.query} HTTP/1.1",
                *map(": ".join, (fields | {"connection": "close"}).items()),
            ]
            await self.relay(reader, writer, url.port, "\r\n".join([*lines, "\r\n"]).encode())

    async def _socks(self, reader, writer):
        async def counted():
            return await reader.readexactly((await reader.readexactly(1))[0])

        method = 2 if self.credentials else 0
        if method not in await counted():
            writer.write(b"\5\xff")
            return
        writer.write(bytes([5, method]))
        if self.credentials:
            await reader.readexactly(1)
            is_wrong = (await counted() + b":" + await counted()).decode() != self.credentials
            writer.write(bytes([1, is_wrong]))
        is_name = (await reader.readexactly(4))[3] == 3
        host = (await counted()).decode() if is_name else ".".join(map(str, await reader.readexactly(4)))
        port, reaches = int.from_bytes(await reader.readexactly(2)), self._reaches(host)
        writer.write(bytes([5, 0 if reaches else 4, 0, 1, *bytes(6)]))
        if reaches:
            await self.relay(reader, writer, port)
