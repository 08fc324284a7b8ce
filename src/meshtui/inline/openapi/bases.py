"""The base URL of an operation: the spec's first server, or one that the operation names for itself."""

from dataclasses import dataclass

import httpx2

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


@dataclass(frozen=True)
class Bases:
    main: httpx2.URL
    """`base_url`, or else the spec's first server."""
    declared: str
    """The spec's first server, as it is written."""
    spec_address: httpx2.URL | None
    is_confined: bool
    """Whether the config names an address or holds credentials, so that no call may go to another origin."""

    def choose(self, servers: list[Json]) -> httpx2.URL:
        """The first of an operation's own servers that may be used. Raises SpecError if none may."""
        try:
            urls = [httpx2.URL(server_url(server)) for server in servers]
            declared = self._resolved(httpx2.URL(self.declared))
            for url in urls:
                if base := self._usable(url, declared):
                    return base
        except (httpx2.InvalidURL, ValueError) as error:
            raise SpecError(f"its own server is not a URL: {error}.") from error
        raise SpecError(
            f"the spec sends it to {shown(urls[0])}, and the config allows only {shown(self.main)}. "
            "To call it, add a second server with this spec and that base_url."
        )

    def _resolved(self, url: httpx2.URL) -> httpx2.URL:
        return (self.spec_address or self.main).join(url)

    def _usable(self, written: httpx2.URL, declared: httpx2.URL) -> httpx2.URL | None:
        url = self._resolved(written)
        if url.scheme not in ("http", "https") or not url.host:
            return None
        path, root = _path(url), _path(declared)
        if same_origin(url, declared) and f"{path}/".startswith(f"{root}/") and not self._is_under_main(url):
            # base_url stands in for the spec's first server, and so for whatever lies below that.
            path = _path(self.main) + path.removeprefix(root)
        elif not same_origin(url, self.main):
            if not self.is_confined:
                return url
            if written.host and not same_origin(url, declared):
                return None
        return self.main.copy_with(path=path or "/")

    def _is_under_main(self, url: httpx2.URL) -> bool:
        return same_origin(url, self.main) and f"{_path(url)}/".startswith(f"{_path(self.main)}/")


def _path(url: httpx2.URL) -> str:
    return url.raw_path.decode().partition("?")[0].rstrip("/")
