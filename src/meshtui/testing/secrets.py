"""Keeps credentials out of a test's files, which are made to be committed."""

import re

from meshtui.values import Json
from meshtui.workspace.importing.scanning import WELL_KNOWN
from meshtui.workspace.masking import MASK, Masker

# Narrower than the names of secret settings. A result's `key` or `author` is data that a test should check.
_NAME = (
    r"(?:passw(?:or)?d|passphrase|secret|authorization|cookie|(?:api|private|secret|access)[-_]?key"
    r"|(?:\b|access|refresh|auth|api|session|bearer|id)[-_]?token)"
)
_FIELD = re.compile(rf"{_NAME}$", re.IGNORECASE)
_LITERAL = re.compile(rf"""([\w-]{{0,40}}{_NAME})["']?\s*[=:]\s*["'][^"']""", re.IGNORECASE)
_IN_TEXT = re.compile(rf"""({_NAME}["']?\s?[=:]\s?["']?(?:Bearer |Basic )?)[^\s"',;&]{{8,}}""", re.IGNORECASE)
_IN_URL = re.compile(r"(://[^/:@\s]{1,100}:)[^/@\s]{1,200}@")


def without_secrets(value: Json, mask: Masker) -> Json:
    """Masks the config's secrets, and also text that its form or its field's name shows to be one."""
    return _without_likely(mask.value(value))


def holds_secret(code: str, mask: Masker) -> bool:
    """A mask counts too: it stands where Traffic has taken a secret out."""
    return MASK in mask(code) or any(form.search(code) for _, form in WELL_KNOWN)


def likely_credentials(code: str) -> list[str]:
    """The arguments that have a credential's name. Only the person knows whether the value is a real one."""
    return list(dict.fromkeys(_LITERAL.findall(code)))


def _without_likely(value: Json) -> Json:
    if isinstance(value, dict):
        return {
            key: MASK if item and isinstance(item, str) and _FIELD.search(key) else _without_likely(item)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [_without_likely(item) for item in value]
    if not isinstance(value, str):
        return value
    for _, form in WELL_KNOWN:
        value = form.sub(MASK, value)
    return _IN_URL.sub(rf"\1{MASK}@", _IN_TEXT.sub(rf"\1{MASK}", value))
