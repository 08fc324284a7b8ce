"""The filter as a person types it: terms such as `server:ID` and `is:error`, and any other text."""

import re
from typing import Literal

from meshtui.servers.traffic.log import TrafficFilter

Field = Literal["server", "method", "source", "client", "tool", "is"]
_TERM = re.compile(r'(?<!\S)(server|method|source|client|tool|is):(?:"([^"]*)"|(\S*))\s*')


def parse_filter(text: str) -> TrafficFilter:
    terms = {found[1]: found[2] or found[3] or "" for found in _TERM.finditer(text)}
    return TrafficFilter(
        server=terms.get("server", ""),
        method=terms.get("method", ""),
        source=terms.get("source", ""),
        client=terms.get("client", ""),
        tool=terms.get("tool", ""),
        errors=terms.get("is", "").startswith("e"),
        text=_TERM.sub("", text).strip(),
    )


def with_term(text: str, field: Field, value: str) -> str:
    """`text` with this field set, or taken out if `value` is empty."""
    rest = _TERM.sub(lambda found: "" if found[1] == field else found[0], text).strip()
    quoted = f'"{value}"' if " " in value else value
    return f"{field}:{quoted} {rest}".strip() if value else rest
