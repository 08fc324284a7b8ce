"""Finding the credentials that are written out in a server's settings."""

import re
from collections.abc import Iterator

from meshtui.values import JsonObject
from meshtui.workspace.importing.entries import Secret
from meshtui.workspace.importing.references import variable_name
from meshtui.workspace.masking import is_credential

_IN_URL = re.compile(r"://[^/@:\s]*:(?P<value>[^/@\s]+)@")
_ASSIGNED = re.compile(r"(?:^|[?&;\s])(?P<name>[\w-]+)(?=(?:=|: ?)(?:(?:Bearer|Basic) )?(?P<value>[^&;\s]+))")
_KNOWN_TOKEN = re.compile(r"\b(?:sk-|[sr]k_live_|gh[pousr]_|github_pat_|glpat-|xox[abp]-|AKIA|AIza|ntn_)[\w-]{12,}")
_NO_SECRET = re.compile(r"\$\{|^(true|false|none|\d{1,5})$|^(https?://|[~.]*/\w+/)", re.IGNORECASE)
_ABOUT_A_SECRET = re.compile(r"[-_](file|path|dir|url|type|mode|name|limit)$|tokens$", re.IGNORECASE)


def find_secrets(server_id: str, settings: JsonObject) -> list[Secret]:
    secrets = []
    for path, name, text in _texts(settings):
        found = {value: label for label, value in reversed(list(_within(name, text))) if not _NO_SECRET.search(value)}
        for value, label in found.items():
            if not any(value != other and value in other for other in found):
                # Named for its server, so that no other server's `${API_KEY}` finds it.
                owner, variable = variable_name(server_id), variable_name(label)
                secrets.append(Secret(path, value, variable if variable.startswith(owner) else f"{owner}_{variable}"))
    return secrets


def _texts(settings: JsonObject) -> Iterator[tuple[tuple[str | int, ...], str, str]]:
    """Each text, with its place and the name that it is given."""
    for table in ("env", "headers", "oauth"):
        for key, value in settings.get(table, {}).items():
            if isinstance(value, str):
                yield (table, key), key, value
    words = settings.get("command", [])
    for index, word in enumerate(words[1:], 1):
        follows_flag = re.fullmatch(r"-[\w-]+", words[index - 1]) and not word.startswith("-")
        yield ("command", index), words[index - 1].lstrip("-") if follows_flag else "", word
    if "url" in settings:
        yield ("url",), "", settings["url"]


def _within(name: str, text: str) -> Iterator[tuple[str, str]]:
    if text and _names_a_secret(name):
        yield "TOKEN" if name.lower() == "authorization" else name, re.sub(r"^(Bearer|Basic|token) +", "", text)
    yield from (("PASSWORD", match["value"]) for match in _IN_URL.finditer(text))
    yield from ((match["name"], match["value"]) for match in _ASSIGNED.finditer(text) if _names_a_secret(match["name"]))
    yield from (("TOKEN", token) for token in _KNOWN_TOKEN.findall(text))


def _names_a_secret(name: str) -> bool:
    return is_credential(name) and not _ABOUT_A_SECRET.search(name)
