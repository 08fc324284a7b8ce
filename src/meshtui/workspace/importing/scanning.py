"""Where in a text a credential stands: by its name, its place in a URL, or its well-known prefix."""

import base64
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import unquote

from meshtui.workspace.importing.evidence import evidence_of, is_variable, looks_random, names_a_secret

_MAX_DEPTH = 6
"""How many times a value is looked into, as JSON inside an assignment inside a flag."""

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
    # What follows `ssh://git@host:` is a path.
    (
        "PASSWORD",
        re.compile(
            r"(?<!http)(?<!https)(?!(?<=ssh)://[^/:@\s]*+@)://[^/:{\s]*+:(?!\d{1,5}[/?])"
            r"(?P<value>(?:(?![?&]\w+=)\S){1,512})@"
        ),
    ),
    # With no scheme, as the drivers of MySQL and Oracle take it.
    (
        "PASSWORD",
        re.compile(
            r"(?<![\w@./-])[\w.-]++[:/](?!//|oracle:|thin:)(?P<value>[^\s@]{1,512}+)@"
            r"(?:tcp\(|unix\(|/|\(DESC|[\w.-]++:\d{2,5}\b)"
        ),
    ),
    ("TOKEN", re.compile(r"https?://(?P<value>[^/@:\s]{16,}):?@")),
    ("TOKEN", re.compile(r"\bBearer +(?P<value>[\w.~+/=|:-]{8,})")),
    *WELL_KNOWN,
)
_WEB_ADDRESS = re.compile(r"(?<![\w+])(?:http|ws)s?://[^/\s]*+(?P<path>[^\s?#\"']*)")
_RANDOM_SEGMENT = re.compile(r"(?<=/)[\w=-]{20,}+(?![^/])")
_PACKAGE = re.compile(r"sk(-[a-z]{1,10})+")
_CONNECTION_NAME = re.compile(r"(dsn|conn(ect(ion)?)?([_-]?str(ing)?)?)$", re.IGNORECASE)


class Span(NamedTuple):
    start: int
    end: int
    label: str
    """What it is, for naming its variable."""
    is_sure: bool = True
    """Otherwise it is only worth a note."""


def scan_value(name: str, text: str, depth: int = 0) -> Iterator[Span]:
    """The credentials in one whole value, such as an argument or a header. They may overlap."""
    if depth > _MAX_DEPTH or not text.strip():
        return
    is_json = re.match(r"""\s*"?[\[{][\s\[{]*\\*["']""", text)
    start = len(text) - len(_SCHEME.sub("", text, count=1))
    evidence = evidence_of(name, text[start:])
    if evidence == "weak":
        yield Span(start, len(text), name, is_sure=False)
    if evidence == "strong":
        yield Span(start, len(text), "TOKEN" if name.lower() == "authorization" else name)
    elif name in ("u", "user", "basic") and (found := re.fullmatch(r"[^:\d][^:]*:(?!//|\$)(.{6,})", text)):
        # Docker's -u takes a user and a group.
        yield Span(*found.span(1), "PASSWORD", is_sure=not re.fullmatch(r"[a-z_-]+\d*", found[1]))
    elif _CONNECTION_NAME.search(name) and (found := re.fullmatch(r"\w+[:/](?!//|\$|oracle:)(\S+)@[^@\s]+", text)):
        yield Span(*found.span(1), "PASSWORD")
    elif is_json:
        yield from _in_json(text, depth)
    elif any(span.is_sure for decoded in _decodings(text) for span in scan_value("", decoded, depth + 1)):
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
        if group != "bare" or names_a_secret(name) or name in ("u", "user") or any(_decodings(found[group])):
            yield from _shifted(scan_value(name, found[group], depth + 1), found.start(group))
    if inside := re.search(r"""\{\s*\\?["']""", text):
        yield from _shifted(_in_json(text[inside.start() :], depth), inside.start())
    yield from _by_shape(text)


def _by_shape(text: str) -> Iterator[Span]:
    for label, shape in _BY_SHAPE:
        for found in shape.finditer(text):
            if not (is_variable(found["value"]) or _PACKAGE.fullmatch(found["value"])):
                yield Span(*found.span("value"), label)
    # An address that cannot be guessed may be a server's only credential, but it is as often a document's id or a hash.
    for address in _WEB_ADDRESS.finditer(text):
        for segment in _RANDOM_SEGMENT.finditer(text, *address.span("path")):
            if looks_random(segment[0]):
                yield Span(
                    *segment.span(), "URL_TOKEN", is_sure=bool(re.search(r"//hooks\.|/api/webhooks/", address[0]))
                )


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
                name = next(filter(names_a_secret, [previous, *names[-2:-1]]), name)
            elif name == "key" and re.match(r"""\s*,\s*["']value["']""", text[part.end() : part.end() + 200]):
                name = ""
            if "\\" not in raw:
                yield from _shifted(scan_value(name, raw, depth + 1), part.start("text"))
            else:
                for span in scan_value(name, _unescaped(raw), depth + 1):
                    yield Span(*part.span("text"), span.label, span.is_sure)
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


def _shifted(spans: Iterator[Span], offset: int) -> Iterator[Span]:
    return (span._replace(start=span.start + offset, end=span.end + offset) for span in spans)
