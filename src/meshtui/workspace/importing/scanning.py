"""Where in a text a credential stands: by its name, its place in a URL, or its well-known prefix."""

import base64
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import unquote

from meshtui.workspace.importing.references import variable_name
from meshtui.workspace.masking import is_credential

_MAX_DEPTH = 6
"""How many times a value is looked into, as JSON inside an assignment inside a flag."""

_ALSO_A_SECRET = re.compile(r"(^|_)(PASS|PWD|PW|PASSPHRASE|BEARER|JWT|SIG|SIGNATURE|(ACCESS|PRIVATE|LICENSE)KEY|KEYS)$")
_ABOUT_A_SECRET = re.compile(
    r"_(FILE|PATH|DIR|URL|URI|ENDPOINT|TYPE|MODE|METHOD|NAME|LIMIT|ENV|VAR)$|(MAX|NUM|PUT)_?\w*TOKENS$|TOKENIZER"
    r"|^(NO|USE|SKIP|ENABLE|DISABLE|ALLOW|REQUIRE)_|(SORT|PARTITION|PROJECT|PUBLIC|CACHE)_KEY$"
)
_NO_SECRET = re.compile(
    r"(true|false|none|null|oauth2?|basic|bearer|token|latest|\d{1,5}|v?\d+\.\d+\.\d+|\$[A-Z_]+|%\w+%|\$\(.*)$"
    r"|https?://|[~.]*/[\w.-]+/|[a-z]:\\",
    re.IGNORECASE,
)
_SCHEME = re.compile(r"(?:(?:Bearer|Basic|Token|ApiKey) +)?", re.IGNORECASE)
_PAIR = re.compile(r"\s*-*(?P<name>[A-Za-z_][\w.-]*)(?:=|:(?!//) *)(?P<value>.+)", re.DOTALL)
_PAIR_IN_LINE = re.compile(
    r"""(?<![\w.-])(?<!\w/)(?=(?:-*+(?P<name>[\w.-]++)(?: ?= ?|:(?!//) *)|-++(?P<flag>[\w.-]++) +(?!-))"""
    r"""(?:"(?P<double>(?:[^"\\]|\\.)*+)"|'(?P<single>[^']*+)'"""
    r"""|(?P<bare>(?:(?:Bearer|Basic|Token) +)?[^\s&;"']{1,4096}+)))"""
)
_CONNECTION_FIELD = re.compile(r"; *(?P<name>\w[\w ]{0,40})=(?P<value>\{[^}]{0,512}\}|[^;]+)")
_JSON_PART = re.compile(
    r"""(?<!\\)(?P<quote>["'])(?P<text>(?:\\.|(?!(?P=quote))[^\\])*+)(?P=quote)(?P<key>\s*:)?|[][{}]"""
)
WELL_KNOWN = (
    ("TOKEN", re.compile(r"(?<![\w-])(?P<value>eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]{8,})")),
    ("KEY", re.compile(r"(?P<value>-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]*-----END [A-Z ]*-----)")),
    (
        "TOKEN",
        re.compile(
            r"(?<![\w-])(?P<value>(?:sk-|[sr]k_(?:live|test)_|gh[pousr]_|github_pat_|glpat-|xox[abcdp]-|xapp-|AKIA|AIza"
            r"|ntn_|sbp_|figd_|lin_api_|tvly-|pplx-|shpat_|sntry[su]_)[\w-]{12,}|(?:hf|npm)_[A-Za-z\d]{30,})"
        ),
    ),
)
"""Forms that show a credential wherever they stand. Each pattern matches nothing but its value."""
_BY_SHAPE = (
    ("PASSWORD", re.compile(r"https?://[^/:{\s]*+:(?!\d{1,5}[/?])(?P<value>[^/\s]{1,512}|[^@\s]{1,512})@")),
    # People paste a database's password unescaped, so it may hold a slash and an @ too.
    ("PASSWORD", re.compile(r"(?<!http)(?<!https)://[^/:{\s]*+:(?!\d{1,5}[/?])(?P<value>(?:(?![?&]\w+=)\S){1,512})@")),
    ("TOKEN", re.compile(r"https?://(?P<value>[^/@:\s]{16,}):?@")),
    ("TOKEN", re.compile(r"\bBearer +(?P<value>[\w.~+/=|:-]{8,})")),
    *WELL_KNOWN,
)
_WEB_ADDRESS = re.compile(r"(?<![\w+])(?:http|ws)s?://[^/\s]*+(?P<path>[^\s?#\"']*)")
_RANDOM_SEGMENT = re.compile(r"(?<=/)[\w=-]{20,}+(?![^/])")
_RANDOM_RUN = re.compile(r"(?<![A-Za-z\d])(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z\d]{20,}")
_UUID = re.compile(r"[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}")


class Span(NamedTuple):
    start: int
    end: int
    label: str
    """What it is, for naming its variable."""


def scan_value(name: str, text: str, depth: int = 0) -> Iterator[Span]:
    """The credentials in one whole value, such as an argument or a header. They may overlap."""
    if depth > _MAX_DEPTH or not text.strip():
        return
    is_json = re.match(r"""\s*"?[\[{][\s\[{]*\\*["']""", text)
    if _names_a_secret(name) and not _NO_SECRET.match(text):
        start = len(text) - len(_SCHEME.sub("", text, count=1))
        if text[start:] and not _NO_SECRET.match(text[start:]):
            yield Span(start, len(text), "TOKEN" if name.lower() == "authorization" else name)
    elif name in ("u", "user", "basic") and (found := re.fullmatch(r"[^:\d][^:]*:(?!//)(.{6,})", text)):
        yield Span(*found.span(1), "PASSWORD")
    elif is_json:
        yield from _in_json(text, depth)
    elif any(any(scan_value("", decoded, depth + 1)) for decoded in _decodings(text)):
        yield Span(0, len(text), name or "CONFIG")
    else:
        if pair := _PAIR.fullmatch(text):
            yield from _shifted(scan_value(pair["name"], pair["value"], depth + 1), pair.start("value"))
        for field in _CONNECTION_FIELD.finditer(text):
            yield from _shifted(scan_value(field["name"], field["value"], _MAX_DEPTH), field.start("value"))
        if not pair or re.search(r"[\s;&,]", text):
            yield from scan_line(text, depth + 1)
        else:
            yield from _by_shape(text)


def scan_line(text: str, depth: int = 0) -> Iterator[Span]:
    """The credentials in a text of many values, such as a shell's script, a URL or a connection string."""
    for found in _PAIR_IN_LINE.finditer(text):
        group = next(group for group in ("double", "single", "bare") if found[group] is not None)
        name = found["name"] or found["flag"]
        # The search goes on inside a bare value, so only what its own name or encoding shows is wanted from it.
        if group != "bare" or _names_a_secret(name) or name in ("u", "user") or any(_decodings(found[group])):
            yield from _shifted(scan_value(name, found[group], depth + 1), found.start(group))
    if inside := re.search(r"""\{\s*\\?["']""", text):
        yield from _shifted(_in_json(text[inside.start() :], depth), inside.start())
    yield from _by_shape(text)


def _by_shape(text: str) -> Iterator[Span]:
    for label, shape in _BY_SHAPE:
        for found in shape.finditer(text):
            if not re.fullmatch(r"\$[A-Z_]+", found["value"]):
                yield Span(*found.span("value"), label)
    # Many hosted servers have no other credential than an address that cannot be guessed.
    for address in _WEB_ADDRESS.finditer(text):
        for segment in _RANDOM_SEGMENT.finditer(text, *address.span("path")):
            is_commit = re.fullmatch(r"[\da-f]{40}", segment[0])
            if (_RANDOM_RUN.search(segment[0]) and not is_commit) or (_UUID.search(segment[0]) and "mcp" in address[0]):
                yield Span(*segment.span(), "URL_TOKEN")


def _in_json(text: str, depth: int) -> Iterator[Span]:
    """Reads strings and brackets alone, since a JSON parser tells no places and fails on an unquoted reference."""
    if re.match(r'[\s\[{]*\\"', text):
        # Escaped for a shell. Spaces take the place of the backslashes, so that nothing moves.
        text = re.sub(r'\\"(.*?)\\"', r' "\1" ', text)
    names, is_list, previous = [""], [False], ""
    for part in _JSON_PART.finditer(text):
        if part[0] in ("{", "["):
            names.append(names[-1] if part[0] == "[" else "")
            is_list.append(part[0] == "[")
        elif part[0] in ("}", "]"):
            names, is_list = names[:-1] or [""], is_list[:-1] or [False]
        elif part["key"]:
            names[-1] = part["text"]
        else:
            name, raw = names[-1], part["text"]
            if is_list[-1] and previous.startswith("-") and not raw.startswith("-"):
                name = previous.lstrip("-")
            elif name == "value":
                # As in {"name": "API_KEY", "value": "..."}, or {"token": {"value": "..."}}.
                name = next(filter(_names_a_secret, [previous, *names[-2:-1]]), name)
            elif name == "key" and re.match(r"""\s*,\s*["']value["']""", text[part.end() : part.end() + 200]):
                name = ""
            if "\\" not in raw:
                yield from _shifted(scan_value(name, raw, depth + 1), part.start("text"))
            elif span := next(scan_value(name, _unescaped(raw), depth + 1), None):
                yield Span(*part.span("text"), span.label)
            previous = raw


def _unescaped(raw: str) -> str:
    with suppress(ValueError):
        return str(json.loads(f'"{raw}"', strict=False))
    return raw


def _decodings(text: str) -> Iterator[str]:
    """JSON that was encoded to fit in a URL or an argument."""
    if text[:3].upper() == "%7B":
        yield unquote(text)
    elif re.fullmatch(r"(eyJ|ewo)[\w+/%=-]+", text):
        with suppress(ValueError):
            yield base64.urlsafe_b64decode(unquote(text) + "==").decode()


def _names_a_secret(name: str) -> bool:
    words = variable_name(name)
    return bool(is_credential(words) or _ALSO_A_SECRET.search(words)) and not _ABOUT_A_SECRET.search(words)


def _shifted(spans: Iterator[Span], offset: int) -> Iterator[Span]:
    return (Span(start + offset, end + offset, label) for start, end, label in spans)
