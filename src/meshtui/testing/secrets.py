"""Keeps credentials out of a test's files, which are made to be committed."""

import re

from meshtui.values import Json
from meshtui.workspace.likely_secrets import CREDENTIAL_NAME, has_known_form, without_likely_secrets
from meshtui.workspace.masking import MASK, Masker

_LITERAL = re.compile(rf"""\b([\w-]{{0,40}}{CREDENTIAL_NAME})["']?\s*[=:]\s*["'][^"']""", re.IGNORECASE)


def without_secrets(value: Json, mask: Masker) -> Json:
    return without_likely_secrets(mask.value(value))


def holds_secret(code: str, mask: Masker) -> bool:
    """A mask counts too: it stands where Traffic has taken a secret out."""
    return MASK in mask(code) or has_known_form(code)


def likely_credentials(code: str) -> list[str]:
    """The arguments that have a credential's name. Only the person knows whether the value is a real one."""
    return list(dict.fromkeys(_LITERAL.findall(code)))
