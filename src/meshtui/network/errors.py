"""A connection that the network's settings, a proxy or a certificate prevented."""

from meshtui.errors import ServerError


class NetworkError(ServerError):
    """Nothing was sent. The message gives the cause and then the way out, and callers put the address before it."""

    def __init__(self, cause: str, advice: str) -> None:
        super().__init__(f"{cause.rstrip('.')}.\n  {advice}")


def cause_of(error: BaseException) -> str:
    """As part of a sentence. Some of the HTTP library's errors have no text."""
    return str(error).rstrip(".") or type(error).__name__


def causes(error: BaseException) -> list[BaseException]:
    """`error` and those that led to it. Each library wraps the errors of the one below."""
    chain: list[BaseException] = []
    link: BaseException | None = error
    while link is not None and link not in chain:
        chain.append(link)
        link = link.__cause__ or link.__context__
    return chain


def network_cause(error: BaseException) -> NetworkError | None:
    return next((cause for cause in causes(error) if isinstance(cause, NetworkError)), None)
