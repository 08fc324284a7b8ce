"""How one origin is reached."""

import asyncio
import ssl

from msgspec import Struct

from meshtui.network.certificates import tls_failure, trusted_authorities
from meshtui.network.errors import NetworkError, causes
from meshtui.network.proxies import Proxy
from meshtui.text import one_line


class Route(Struct, frozen=True):
    host: str
    proxy: Proxy | None
    tls: ssl.SSLContext
    """For the server and the proxy alike. Where neither uses TLS, it trusts nobody."""

    @classmethod
    def to(cls, scheme: str, host: str, proxy: Proxy | None) -> "Route":
        """Reads the disk, and raises NetworkError."""
        uses_tls = scheme in ("https", "wss") or (proxy is not None and proxy.scheme == "https")
        return cls(host, proxy, trusted_authorities() if uses_tls else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))

    def explain(self, error: BaseException) -> NetworkError | None:
        """For a failure to connect. None where neither a proxy nor TLS has a part in it."""
        failure = tls_failure(error, f" through {self.proxy}" if self.proxy else "")
        if failure or self.proxy is None:
            return failure
        # A time limit works by cancelling, and the text of a cancellation is about the libraries' own tasks.
        faults = [cause for cause in causes(error) if not isinstance(cause, TimeoutError | asyncio.CancelledError)]
        details = [str(fault) for fault in faults if str(fault)]
        detail = details[0] if details else "it gave no answer"
        for secret in filter(None, (self.proxy.credentials or ())[1:]):
            detail = detail.replace(secret, "•••")
        return self.proxy.failure(one_line(detail, 200), self.host)
