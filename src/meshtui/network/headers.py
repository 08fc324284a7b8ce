"""Which of a server's configured headers are sent."""

import re
from collections.abc import Mapping

from meshtui.errors import ServerError

_SCHEME_ALONE = re.compile(r"bearer|basic|token|bot|dpop|(api-?)?key", re.IGNORECASE)


def headers_to_send(configured: Mapping[str, str]) -> dict[str, str]:
    """Without those that a variable left empty, as `${KEY:-}` or `Bearer ${KEY:-}` does. Raises ServerError."""
    headers = {}
    for name, given in configured.items():
        value = given.strip()
        if not (name + value).isascii() or not (name + value).isprintable():
            raise ServerError(f"its header {name} holds a line break or a character that is not ASCII.")
        if value and not (name.lower().endswith("authorization") and _SCHEME_ALONE.fullmatch(value)):
            headers[name] = value
    return headers
