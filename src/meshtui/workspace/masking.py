"""Keeps credentials out of screens, logs, exports and errors."""

import base64
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from urllib.parse import quote, unquote_to_bytes

from meshtui.network.proxies import proxy_secrets
from meshtui.text import clip
from meshtui.values import Json, compact
from meshtui.workspace.config.launch import Launch
from meshtui.workspace.config.settings import ServerConfig
from meshtui.workspace.config.variables import WORKSPACE_VARIABLE

MASK = "•••"
MIN_SECRET_LENGTH = 8
"""Shorter values, such as `info` or `true`, would blank out ordinary words."""
CUT = "…"
"""Ends every text that has been cut."""
_SHORTEST_CUT_SECRET = 4

_CREDENTIAL_NAME = re.compile(
    r"authorization|cookie|token|secret|passw|credential|api[-_]?key|(^|[-_])(key|auth|pat)$", re.IGNORECASE
)
_URL_CREDENTIALS = re.compile(r"://(?:[^/@:]*:)?([^/@]*)@")
_USER_AND_PASSWORD = re.compile(r"://([^/@:]*):?([^/@]*)@")
_KEPT_IN_URLS = "!$%&'()*+,/:;=?@[\\]^`{|}"
_ASSIGNMENT = re.compile(r"(?:^|[?&])([\w-]+)=([^&#\s]+)")
_NAMED = re.compile(r"\$\{(?:env:)?(?P<name>\w+)")
_PLACES = {"HOME", "PATH", "PWD", "TMPDIR", "USER", "USERPROFILE", WORKSPACE_VARIABLE}
"""No secrets, and masking them would blank out the start of every path."""


def is_credential(name: str) -> bool:
    """Whether a header or variable of this name usually holds a credential."""
    return bool(_CREDENTIAL_NAME.search(name))


class Masker:
    """Only ever learns: a credential that has left the config may still be in a log."""

    def __init__(self) -> None:
        self._spellings: tuple[str, ...] = ()

    @property
    def spellings(self) -> tuple[str, ...]:
        """Every text that is masked, longest first."""
        return self._spellings

    def add(self, secrets: Iterable[str]) -> None:
        spellings = set(self._spellings)
        # A header is sent without the newline that a pasted token often ends with.
        for secret in (form for given in secrets for form in (given, given.strip())):
            if len(secret) >= MIN_SECRET_LENGTH:
                in_json = _in_json([secret])
                in_url = (quote(secret, safe=safe, errors="replace") for safe in ("", _KEPT_IN_URLS))
                # Twice, for JSON that a text block holds inside a frame.
                spellings.update((secret, *in_url, *in_json, *_in_json(in_json)))
        # Longest first, so that a secret which holds another is masked whole.
        self._spellings = tuple(sorted(spellings, key=len, reverse=True))

    def add_server(self, config: ServerConfig, launch: Launch) -> None:
        self.add(_secrets_of(config, launch))

    def __call__(self, text: str) -> str:
        for spelling in self._spellings:
            text = text.replace(spelling, MASK)
        if self._spellings and CUT in text:
            *cut, last = text.split(CUT)
            text = CUT.join([*map(self._without_cut_secret, cut), last])
        return text

    def clip(self, text: str, limit: int) -> str:
        """Masked, and then cut. In the other order, a secret that lay across the cut would no longer be matched."""
        return clip(self(text), limit)

    def apart(self, *texts: str) -> list[str]:
        """Masked for comparing. Where two secrets would look alike, each is numbered, and a typed mask is marked."""
        found = [spelling for spelling in self._spellings if any(spelling in text for text in texts)]
        if len(found) + any(MASK in text for text in texts) > 1:
            names = {spelling: f"{MASK}[{number}]" for number, spelling in enumerate(found, 1)}
            names[MASK] = f"{MASK}[no secret]"
            pattern = re.compile("|".join(map(re.escape, names)))
            texts = tuple(pattern.sub(lambda match: names[match[0]], text) for text in texts)
        return [self(text) for text in texts]

    def value(self, value: Json) -> Json:
        """A JSON value with every string in it masked."""
        if not self._spellings:
            return value
        if isinstance(value, dict | list):
            # Searching its JSON is many times quicker than walking it, and most values hold no secret.
            text = compact(value)
            if CUT not in text and not any(compact(spelling)[1:-1] in text for spelling in self._spellings):
                return value
        return self._walk(value)

    def headers(self, headers: Iterable[tuple[str, str]]) -> dict[str, str]:
        return {name: MASK if is_credential(name) else self(value) for name, value in headers}

    def _walk(self, value: Json) -> Json:
        if isinstance(value, dict):
            return {self(key): self._walk(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._walk(item) for item in value]
        return self(value) if isinstance(value, str) else value

    def _without_cut_secret(self, text: str) -> str:
        """Code that has no Masker, such as a transport, may have cut this text in the middle of a secret."""
        earliest = len(text)
        for spelling in self._spellings:
            opening = spelling[:_SHORTEST_CUT_SECRET]
            start = text.find(opening, max(len(text) - len(spelling), 0))
            while start >= 0 and not spelling.startswith(text[start:]):
                start = text.find(opening, start + 1)
            earliest = min(earliest, start) if start >= 0 else earliest
        return text if earliest == len(text) else text[:earliest] + MASK


def _in_json(texts: list[str]) -> list[str]:
    return [json.dumps(text, ensure_ascii=escape)[1:-1] for text in texts for escape in (True, False)]


def _secrets_of(config: ServerConfig, launch: Launch) -> Iterator[str]:
    url = config.url or config.base_url or ""
    places = [*config.env.values(), *config.headers.values(), url.partition("?")[2], url.rpartition("@")[0]]
    referenced = {match["name"] for place in places for match in _NAMED.finditer(place)} - _PLACES
    for name, value in launch.variables.items():
        if value and (name in referenced or name in launch.file_values or is_credential(name)):
            yield value
    yield from proxy_secrets()
    settings = launch.settings
    yield from (re.sub(r"^\w+ +", "", value) for name, value in settings.headers.items() if is_credential(name))
    for user, password in _USER_AND_PASSWORD.findall(settings.url or settings.base_url or ""):
        yield base64.b64encode(unquote_to_bytes(f"{user}:{password}")).decode()
    yield from credentials_in_launch(launch.command, settings.env, settings.url or settings.base_url or "")
    if settings.oauth and settings.oauth.client_secret:
        yield settings.oauth.client_secret


def credentials_in_launch(words: Sequence[str], variables: Mapping[str, str], url: str) -> Iterator[str]:
    """The values that their name, their flag or their place in a URL shows to be credentials."""
    yield from (value for name, value in variables.items() if is_credential(name))
    for text in (url, *words, *variables.values()):
        yield from _URL_CREDENTIALS.findall(text)
        yield from (value for name, value in _ASSIGNMENT.findall(text) if is_credential(name))
    yield from (
        word for flag, word in pairwise(words) if re.fullmatch(r"-[\w-]+", flag) and _is_secret_flag(flag, word)
    )


def _is_secret_flag(flag: str, word: str) -> bool:
    return is_credential(flag) and not word.startswith("-") and not flag.endswith(("file", "path", "dir"))
