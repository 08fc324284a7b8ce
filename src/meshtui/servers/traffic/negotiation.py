"""Telling a failure from a refusal by which a client finds out what a server speaks."""

PROBE = "server/discover"
_SIGN_IN = (401, 403)
_WRONG_TRANSPORT = (400, 404, 405)


def is_declined(verb: str, path: str, status: int, method: str | None) -> bool:
    """Whether an HTTP error only says that the server lacks something which the protocol leaves optional."""
    if method == PROBE:
        return status not in _SIGN_IN
    if verb == "POST":
        # A server of the older SSE transport takes no POST at its address.
        return status == 405 and method == "initialize"
    # A server need not offer an event stream, the ending of a session, or each place where metadata may be.
    return status == 405 or (status == 404 and "/.well-known/" in path)


class Negotiation:
    """Follows one of meshtui's own connections. A start that fails in the end is recorded as an error of its own."""

    def __init__(self) -> None:
        self._is_probing = False
        """The probe has been sent and has not failed, so a server that accepts it will refuse the older handshake."""
        self._status_was_declined = False

    def probe_sent(self) -> None:
        self._is_probing = True

    def excuses_answer(self, method: str | None) -> bool:
        was_declined, self._status_was_declined = self._status_was_declined, False
        if method == PROBE:
            self._is_probing = False
            return True
        return method == "initialize" and (self._is_probing or was_declined)

    def excuses_status(self, verb: str, path: str, status: int, method: str | None) -> bool:
        if method == "initialize":
            self._status_was_declined = status in _WRONG_TRANSPORT
            return self._status_was_declined
        return is_declined(verb, path, status, method)
