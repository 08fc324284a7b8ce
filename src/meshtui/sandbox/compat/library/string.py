import re
from typing import Any

ascii_lowercase = "abcdefghijklmnopqrstuvwxyz"
ascii_uppercase = ascii_lowercase.upper()
ascii_letters = ascii_lowercase + ascii_uppercase
digits, octdigits, hexdigits = "0123456789", "01234567", "0123456789abcdefABCDEF"
punctuation = "".join(chr(code) for code in range(33, 127) if not chr(code).isalnum())
whitespace = " \t\n\r\x0b\x0c"
printable = digits + ascii_letters + punctuation + whitespace


def capwords(s: str, sep: str | None = None) -> str:
    return (sep or " ").join(word.capitalize() for word in s.split(sep))


class Template:
    def __init__(self, template: str) -> None:
        self.template = template

    def _fill(self, values: dict[str, object], is_strict: bool) -> str:
        parts = re.split(r"(\$(?:\$|[A-Za-z_][A-Za-z0-9_]*|\{[A-Za-z_][A-Za-z0-9_]*\})?)", self.template)
        for place in range(1, len(parts), 2):
            name = parts[place][1:].strip("{}")
            if is_strict and not name:
                raise ValueError("Invalid placeholder in string")
            if name == "$":
                parts[place] = "$"
            elif is_strict or name in values:
                parts[place] = str(values[name])
        return "".join(parts)

    def substitute(self, mapping: Any = (), /, **values: object) -> str:
        return self._fill(dict(mapping) | values, True)

    def safe_substitute(self, mapping: Any = (), /, **values: object) -> str:
        return self._fill(dict(mapping) | values, False)
