"""The addresses at which meshtui can take the answer to a sign-in."""

import re

_LOOPBACK = re.compile(r"http://(localhost|127\.0\.0\.1|\[::1\])(:(?P<port>[1-9]\d{0,4}))?([/?][^\s{}#]*)?")


def is_loopback_redirect(address: str) -> bool:
    found = _LOOPBACK.fullmatch(address)
    return found is not None and int(found["port"] or 0) < 2**16
