"""Finding the credentials that are written out in a server's settings."""

import copy
import re
from collections.abc import Iterator, Mapping

from meshtui.values import Json, JsonObject
from meshtui.workspace.config.launchers import script_index
from meshtui.workspace.config.variables import REFERENCE, fill_known
from meshtui.workspace.importing.entries import Secret
from meshtui.workspace.importing.references import variable_name
from meshtui.workspace.importing.scanning import Span, scan_line, scan_value

Place = tuple[str | int, ...]

_DISTINCTIVE_LENGTH = 12
"""A shorter password may well be the user name too, as in postgres://postgres:postgres@host."""


def find_secrets(server_id: str, settings: JsonObject) -> list[Secret]:
    found = [
        (path, text, [span for span in _movable(text, spans) if span.is_sure])
        for path, text, spans in _scanned(settings)
    ]
    known = {text[start:end]: label for _, text, spans in found for start, end, label, _ in spans}
    secrets = []
    for path, text, spans in found:
        for value in (value for value in known if len(value) >= _DISTINCTIVE_LENGTH and value in text):
            repeats = (Span(*match.span(), known[value]) for match in re.finditer(re.escape(value), text))
            spans.extend(_movable(text, repeats))
        for start, end, label, _ in _joined(spans):
            # Named for its server, so that no other server's `${API_KEY}` finds it.
            owner, variable = variable_name(server_id), variable_name(label)
            name = variable if variable.startswith(owner) else f"{owner}_{variable}"
            secrets.append(Secret(path, start, end, fill_known(text[start:end], {}, unescape=True), name))
    return secrets


def doubts(settings: JsonObject) -> list[str]:
    """A note on the values that may be credentials, and that are not moved on so little evidence."""
    places = []
    for path, text, spans in _scanned(settings):
        movable = list(_movable(text, spans))
        sure = [span for span in movable if span.is_sure]
        if any(all(span.end <= other.start or other.end <= span.start for other in sure) for span in movable):
            places.append(".".join(map(str, path)))
    advice = "If it is one, put a ${VARIABLE} in its place before you commit."
    return [f"What may be a secret in {', '.join(places)} stays in the config. {advice}"] if places else []


def with_replacements(settings: JsonObject, replacements: Mapping[Secret, str]) -> JsonObject:
    settings = copy.deepcopy(settings)
    # From the end of each text, so that the places before stay right.
    for secret in sorted(replacements, key=lambda secret: -secret.start):
        holder: Json = settings
        for key in secret.path[:-1]:
            holder = holder[key]
        text = holder[secret.path[-1]]
        holder[secret.path[-1]] = text[: secret.start] + replacements[secret] + text[secret.end :]
    return settings


def _scanned(settings: JsonObject) -> Iterator[tuple[Place, str, Iterator[Span]]]:
    for table in ("env", "headers", "oauth"):
        for key, value in settings.get(table, {}).items():
            if isinstance(value, str):
                yield (table, key), value, scan_value(key, value)
    for key in ("url", "openapi", "base_url"):
        if key in settings:
            yield (key,), settings[key], scan_value("", settings[key])
    for key in ("command", "args"):
        words = settings.get(key, [])
        if isinstance(words, str):
            # References are filled in after a command line is split, so a value must hold no quoting of its own.
            spans = (span for span in scan_line(words) if not re.search(r"[\\'\"]", words[span.start : span.end]))
            yield (key,), words, spans
            continue
        words = list(map(str, words))
        script = script_index(words) if key == "command" else None
        for index, word in enumerate(words):
            is_script = index == script and (" " in word or index + 1 == len(words))
            if index or key == "args":
                yield (key, index), word, _in_script(word) if is_script else scan_value(_name_of(words, index), word)


def _in_script(script: str) -> Iterator[Span]:
    """Outside single quotes, a value with a variable or a command in it is the shell's to fill in."""
    for span in scan_line(script):
        if script[: span.start].endswith("'") or not re.search(r"\$[\w(]|`", script[span.start : span.end]):
            yield span


def _name_of(words: list[str], index: int) -> str:
    """The name that the words before give to this one."""
    before = words[max(index - 2, 0) : index]
    if not before or re.match(r"--|-[A-Za-z]{1,8}$", words[index]):
        return ""
    if re.fullmatch(r"-[\w.-]+", before[-1]):
        return before[-1].lstrip("-")
    # mcp-proxy takes a header or a variable as two words.
    pair_flags = ("-H", "--header", "--headers", *(("-e", "--env") if "mcp-proxy" in " ".join(words[:3]) else ()))
    return before[-1] if before[0] in pair_flags and re.fullmatch(r"[\w-]+", before[-1]) else ""


def _movable(text: str, spans: Iterator[Span]) -> Iterator[Span]:
    """The spans that a reference can stand for, with the text meaning just what it did."""
    references = list(REFERENCE.finditer(text))
    for start, end, label, is_sure in spans:
        # A reference after a `$` would be read as an escaped one.
        start = len(text[:start].rstrip("$"))
        touched = [match for match in references if match.start() < end and start < match.end()]
        if all(match["escaped"] for match in touched):
            edges = [start, end, *(edge for match in touched for edge in match.span())]
            # An escaped reference alone is for the server to fill in, as mcp-remote does.
            rest = REFERENCE.sub(lambda match: match["default"] or "", text[min(edges) : max(edges)])
            if not touched or re.search(r"\w", rest):
                yield Span(min(edges), max(edges), label, is_sure)
        for match in (match for match in touched if not match["escaped"] and match["default"]):
            first, last = max(start, match.start("default")), min(end, match.end("default"))
            if first < last and "${" not in match["default"]:
                yield from (Span(first, last, label, span.is_sure) for span in scan_value(label, text[first:last]))


def _joined(spans: list[Span]) -> list[Span]:
    """In order, with those that overlap made one."""
    joined: list[Span] = []
    for span in sorted(spans, key=lambda span: (span.start, -span.end)):
        if joined and span.start < joined[-1].end:
            joined[-1] = joined[-1]._replace(end=max(span.end, joined[-1].end))
        else:
            joined.append(span)
    return joined
