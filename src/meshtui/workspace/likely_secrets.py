"""Credentials in a server's answers that the config does not know, for files that are made to be committed."""

import re
from collections.abc import Callable

from meshtui.values import Json
from meshtui.workspace.importing.scanning import WELL_KNOWN
from meshtui.workspace.masking import MASK

# Narrower than the names of secret settings. A result's `key` or `author` is data that a test should check.
PASSWORD_NAME = r"(?:passw(?:or)?d|passphrase)"
CREDENTIAL_NAME = rf"(?:{PASSWORD_NAME}|secret|authorization|cookie|token|(?:api|private|secret|access)[-_]?key)"
_FIELD = re.compile(rf"{CREDENTIAL_NAME}$", re.IGNORECASE)
_PASSWORD_FIELD = re.compile(rf"{PASSWORD_NAME}$", re.IGNORECASE)
_PLACE_IN_A_LIST = re.compile(r"page|next|continu|sync|cursor|progress", re.IGNORECASE)
_RANDOM = r"(?:Bearer |Basic )?(?=[\w.~+/=-]{0,200}\d)[\w.~+/=-]{8,}+"
"""A word such as `STRING`, or code such as `lexer.next()`, has a credential's name often enough, and is none."""
_RANDOM_VALUE = re.compile(rf"{_RANDOM}|(?:Bearer |Basic )\S+|\S{{20,}}")
_IN_TEXT = re.compile(rf"""({CREDENTIAL_NAME}["']?\s?[=:]\s?["']?){_RANDOM}(?!\()""", re.IGNORECASE)
_IN_URL = re.compile(r"(://[^/:@\s]{1,100}:)[^/@\s]{1,200}@")


def has_known_form(text: str) -> bool:
    return any(form.search(text) for _, form in WELL_KNOWN)


def without_known_forms(value: Json) -> Json:
    """Masks what is plainly a token or a key, wherever it stands."""
    return _replaced(value, "", lambda name, item: _without_forms(item) if isinstance(item, str) else item)


def without_likely_secrets(value: Json) -> Json:
    """Also masks what only its name or its place shows to be one."""
    return _replaced(value, "", _without_likely)


def _replaced(value: Json, name: str, replace: Callable[[str, Json], Json]) -> Json:
    if isinstance(value, dict):
        return {key: _replaced(item, key, replace) for key, item in value.items()}
    if isinstance(value, list):
        return [_replaced(item, name, replace) for item in value]
    return replace(name, value)


def _without_forms(text: str) -> str:
    for _, form in WELL_KNOWN:
        text = form.sub(MASK, text)
    return text


def _without_likely(name: str, value: Json) -> Json:
    if value and not isinstance(value, bool) and _PASSWORD_FIELD.search(name):
        return MASK
    if not isinstance(value, str):
        return value
    if _FIELD.search(name) and not _PLACE_IN_A_LIST.search(name) and _RANDOM_VALUE.fullmatch(value):
        return MASK
    return _IN_URL.sub(rf"\1{MASK}@", _IN_TEXT.sub(rf"\1{MASK}", _without_forms(value)))
