"""Errors that name no request, as those with `"id": null`, and which requests they are taken to answer."""

import asyncio
from collections.abc import Callable, Collection

from msgspec import Struct

from meshtui.errors import OutcomeUnknownError, ServerError
from meshtui.servers.errors import METHOD_NOT_FOUND, RpcError

PATIENCE_SECONDS = 1.0
"""How long a request may still get an answer of its own."""
DOUBTFUL_PATIENCE_SECONDS = 10.0
"""The same where the error may be about a notification, which some servers answer."""
_MAX_KEPT = 100


class _Unpaired(Struct, eq=False):
    error: RpcError
    suspects: set[int | str]
    is_due: bool = False


class UnpairedErrors:
    """Requests fail once no more of them are left unanswered than there are errors to explain that."""

    def __init__(self, fail: Callable[[int | str, ServerError], None]) -> None:
        self._fail = fail
        self._errors: list[_Unpaired] = []

    def add(self, error: RpcError, waiting: Collection[int | str], *, after_notification: bool) -> None:
        if not waiting or len(self._errors) == _MAX_KEPT:
            return
        self._errors.append(unpaired := _Unpaired(error, set(waiting)))

        def fall_due() -> None:
            unpaired.is_due = True
            self._settle()

        if not (after_notification and error.code == METHOD_NOT_FOUND):
            seconds = DOUBTFUL_PATIENCE_SECONDS if after_notification else PATIENCE_SECONDS
            asyncio.get_running_loop().call_later(seconds, fall_due)

    def clear(self, request_id: int | str) -> None:
        """The request has ended, or has shown progress, so no error so far is its answer."""
        if self._errors:
            for unpaired in self._errors:
                unpaired.suspects.discard(request_id)
            self._errors = [unpaired for unpaired in self._errors if unpaired.suspects]
            self._settle()

    def explain(self, request_id: int | str) -> str | None:
        """The error that may be this request's answer, as part of a sentence."""
        return next((_describe(item.error) for item in self._errors if request_id in item.suspects), None)

    def _settle(self) -> None:
        due = [unpaired for unpaired in self._errors if unpaired.is_due]
        suspects = {request_id for unpaired in due for request_id in unpaired.suspects}
        if len(suspects) <= len(due):
            self._errors = [unpaired for unpaired in self._errors if not unpaired.is_due]
            for request_id, unpaired in zip(sorted(suspects), due, strict=False):
                self._fail(request_id, OutcomeUnknownError(_describe(unpaired.error)))


def _describe(error: RpcError) -> str:
    return f"answered with an error that names no request: {error}"
