import re

_constants: dict[str, str]
_ENTITIES = _constants


def escape(s: str, quote: bool = True) -> str:
    s = s.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return s.replace('"', "&quot;").replace("'", "&#x27;") if quote else s


def _character(reference: str) -> str:
    if reference[0] != "#":
        for end in range(len(reference), 1, -1):
            if reference[:end] in _ENTITIES:
                return _ENTITIES[reference[:end]] + reference[end:]
        return "&" + reference
    digits = reference[1:].rstrip(";").lower()
    code = int(digits[1:], 16) if digits[0] == "x" else int(digits)
    if code > 0x10FFFF or 0xD800 <= code <= 0xDFFF:
        return "\ufffd"
    is_no_character = 0xFDD0 <= code <= 0xFDEF or code & 0xFFFE == 0xFFFE
    return "" if is_no_character else _ENTITIES.get(f"#{code}", chr(code))


def unescape(s: str) -> str:
    parts = re.split(r"&(#[0-9]+;?|#[xX][0-9a-fA-F]+;?|[^\t\n\f <&#;]{1,32};?)", s)
    return "".join(_character(part) if place % 2 else part for place, part in enumerate(parts))
