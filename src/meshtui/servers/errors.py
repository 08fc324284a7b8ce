"""Failures on the wire that the connection code tells apart."""

from collections.abc import Sequence

from meshtui.errors import OutcomeUnknownError, ServerError
from meshtui.values import Json, JsonObject, as_object

PARSE_ERROR = -32700
METHOD_NOT_FOUND = -32601
INVALID_REQUEST = -32600
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603
URL_ELICITATION_REQUIRED = -32042
UNSUPPORTED_PROTOCOL_VERSION = -32022


class RpcError(ServerError):
    """A JSON-RPC error, from a server or for one."""

    def __init__(self, message: str, code: Json, data: Json = None) -> None:
        super().__init__(message)
        self.code = code
        self.data = data


class HttpStatusError(RpcError):
    """An HTTP error. `code` and `data` are set where its body was a JSON-RPC error."""

    def __init__(self, message: str, status: int, error: JsonObject) -> None:
        super().__init__(message, error.get("code"), error.get("data"))
        self.status = status


class SessionLostError(HttpStatusError):
    """The server has forgotten the session, so it did not act on the request."""


class SessionRejectedError(HttpStatusError):
    """A 400 that speaks of the session. It may be lost, but that is too unsure for a resend."""


class SignInRequiredError(ServerError):
    """The message names the command that the user must run."""


class UnreachableError(ServerError):
    """No connection could be made, so nothing was sent."""


class SseEndpointError(ServerError):
    """The server does speak SSE, but gave no endpoint that may be used."""


class RejectedAnswerError(OutcomeUnknownError):
    """An answer came, and breaks the protocol. The server may well have acted."""

    def __init__(self, violations: Sequence[str], result: JsonObject, *, tool: str = "") -> None:
        super().__init__(f"{tool and f'{tool}: '}{describe_violations(violations)}")
        self.violations = list(violations)
        self.result = result


class ConnectionLostError(OutcomeUnknownError):
    """The connection ended while a request was waiting."""


class DiedOnProbeError(ServerError):
    """The server went away when it was asked for the newer protocol."""


def describe_violations(violations: Sequence[str]) -> str:
    return "\n  ".join(["sent what official clients reject:", *violations])


def may_have_acted(error: BaseException) -> bool:
    """Whether a call that failed this way could still have taken effect."""
    if isinstance(error, RpcError) and as_object(error.data).get("outcomeUnknown") is True:
        # Said by a server that stands in front of another, such as the OpenAPI one.
        return True
    # A proxy answers 5xx when the server behind it is too slow, whatever that server goes on to do.
    return isinstance(error, OutcomeUnknownError) or (isinstance(error, HttpStatusError) and error.status >= 500)


def first_cause(error: Exception) -> Exception:
    """The SDK's task groups wrap whatever passes through them."""
    while isinstance(error, ExceptionGroup):
        error = error.exceptions[0]
    return error
