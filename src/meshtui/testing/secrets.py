"""Keeps credentials out of a test's files, which are made to be committed."""

import re

from meshtui.values import Json
from meshtui.workspace.importing.credentials import _KNOWN_TOKEN as KNOWN_TOKEN
from meshtui.workspace.masking import MASK, Masker

# Narrower than the names of secret settings. A result's `key` or `author` is data that a test should check.
_NAME = (
    r"(?:passw(?:or)?d|passphrase|secret|authorization|cookie|(?:api|private|secret|access)[-_]?key"
    r"|(?:\b|access|refresh|auth|api|session|bearer|id)[-_]?token)"
)
_FIELD = re.compile(rf"{_NAME}$", re.IGNORECASE)
_LITERAL = re.compile(rf"""([\w-]{{0,40}}{_NAME})["']?\s*[=:]\s*["'][^"']""", re.IGNORECASE)
_IN_TEXT = re.compile(rf"""({_NAME}["']?\s?[=:]\s?["']?(?:Bearer |Basic )?)[^\s"',;&]{{8,}}""", re.IGNORECASE)


def without_secrets(value: Json, mask: Masker) -> Json:
    """Masks the config's secrets, and also text that its form or its field's name shows to be one."""
    return _without_likely(mask.value(value))


def holds_secret(code: str, mask: Masker) -> bool:
    """A mask counts too: it stands where Traffic has taken a secret out."""
    return MASK in mask(code) or bool(KNOWN_TOKEN.search(code))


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
    return _IN_TEXT.sub(rf"\1{MASK}", KNOWN_TOKEN.sub(MASK, value)) if isinstance(value, str) else value
