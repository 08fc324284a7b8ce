"""The base URL of an operation: the spec's first server, or one that the operation names for itself."""

from collections.abc import Iterator
from contextlib import suppress

import httpx2
from msgspec import Struct

from meshtui.inline.openapi.spec import PLACEHOLDER, SpecError
from meshtui.values import Json, as_object, as_text


def same_origin(one: httpx2.URL, other: httpx2.URL) -> bool:
    return (one.scheme, one.host, one.port) == (other.scheme, other.host, other.port)


def shown(url: httpx2.URL) -> str:
    """Without the parts that may hold a credential."""
    return str(url.copy_with(userinfo=b"", query=None))


def server_url(server: Json) -> str:
    """With each variable's default filled in."""
    variables = as_object(as_object(server).get("variables"))
    text = as_text(as_object(server).get("url")) or "/"
    return PLACEHOLDER.sub(lambda match: str(as_object(variables.get(match[1])).get("default", "")), text)


class Bases(Struct, frozen=True):
    main: httpx2.URL
    """`base_url`, or else the spec's first server."""
    declared: tuple[str, ...]
    """The spec's own servers that `main` stands in for, as they are written."""
    spec_address: httpx2.URL | None
    is_confined: bool
    """Whether the config names an address or holds credentials, so that no call may go to another origin."""

    def choose(self, servers: list[Json]) -> httpx2.URL:
        """The first of an operation's own servers that may be used. Raises SpecError if none may."""
        try:
            urls = [httpx2.URL(server_url(server)) for server in servers]
            for url in urls:
                if base := self._usable(url):
                    return base
        except (httpx2.InvalidURL, ValueError) as error:
            raise SpecError(f"its own server is not a URL: {error}.") from error
        raise SpecError(
            f"the spec sends it to {shown(urls[0]) or '/'}, and the config allows only {shown(self.main)}. "
            "To call it, add a second server with this spec and that base_url."
        )

    def _resolved(self, url: httpx2.URL) -> httpx2.URL:
        return (self.spec_address or self.main).join(url)

    def _roots(self) -> Iterator[httpx2.URL]:
        for text in self.declared:
            with suppress(httpx2.InvalidURL, ValueError):
                yield self._resolved(httpx2.URL(text))

    def _usable(self, written: httpx2.URL) -> httpx2.URL | None:
        url = self._resolved(written)
        if url.scheme not in ("http", "https") or not url.host:
            return None
        if not self.is_confined and not same_origin(url, self.main):
            return url
        path, main = _path(url), _path(self.main)
        roots = [_path(root) for root in self._roots() if not written.host or same_origin(url, root)]
        is_at_main = same_origin(url, self.main)
        if above := [root for root in [*roots, *[main] * is_at_main] if _is_within(path, root)]:
            return self._at(main + path.removeprefix(max(above, key=len)))
        # It lies beside a root server, so it gets the prefix that base_url puts before that server's path.
        if prefixes := [main.removesuffix(root) for root in roots if main.endswith(root) or not main]:
            prefix = min(prefixes, key=len)
            return self._at(path if is_at_main and _is_within(path, prefix) else prefix + path)
        return None

    def _at(self, path: str) -> httpx2.URL:
        return self.main.copy_with(path=path or "/")


def _is_within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder}/")


def _path(url: httpx2.URL) -> str:
    return url.raw_path.decode().partition("?")[0].rstrip("/")
