"""Whether a call's arguments meet a rule's conditions. What cannot be judged counts against the call."""

import math
import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from msgspec import Struct

from meshtui.catalog.schema import is_same
from meshtui.trust.rules.commands import starts_with, words_of
from meshtui.trust.rules.paths import Paths, Place
from meshtui.trust.rules.sql import is_select
from meshtui.values import Json, JsonObject
from meshtui.workspace.config.rules import When, describe_matcher, plain_host

MAX_ITEMS = 1_000
MAX_STATEMENTS = 20
MAX_CHARACTERS = 20_000
"""Of one path, URL, command or statement, or of a list of them together."""
COMMAND_CONTEXT = ("cwd", "stdin", "env", "workdir", "working_dir", "working_directory")
"""Arguments that change what a command does."""

Truth = bool | str
"""Text says why it cannot be judged."""

_KINDS = {bool: "boolean", int: "number", float: "number", str: "string", list: "array", dict: "object"}
_OTHER_TYPE = "it is of another type"
_ODD_IN_URL = re.compile(r"[\x00-\x20\x7f\\]")


class Unjudged(Struct, frozen=True):
    why: str


class Arguments:
    """One call's arguments. Each is read once, however many rules ask about it."""

    def __init__(self, values: JsonObject, paths: Paths) -> None:
        self.values = values
        self.paths = paths
        self._readings: dict[tuple[str, str], list[Any]] = {}

    def read(self, key: str, way: str) -> list[Any]:
        """What a matcher compares, or `Unjudged`, for the argument or for each item of a list."""
        if (key, way) not in self._readings:
            self._readings[key, way] = self._read(self.values.get(key), way)
        return self._readings[key, way]

    def linked_places(self) -> list[str]:
        """Where those paths lead that have been read, and that pass through a link."""
        places = (item for items in self._readings.values() for item in items if isinstance(item, Place))
        return [place.real for place in places if len(place.spellings) > 1]

    def _read(self, value: Json, way: str) -> list[Any]:
        if way == "whole":
            return [value]
        if value is None or value == []:
            return [Unjudged("it is missing" if value is None else "it is empty")]
        items = value if isinstance(value, list) else [value]
        if len(items) > (limit := MAX_STATEMENTS if way == "sql" else MAX_ITEMS):
            return [Unjudged(f"it has more than {limit:,} items")]
        if way == "items":
            return items
        if sum(len(item) for item in items if isinstance(item, str)) > MAX_CHARACTERS:
            return [Unjudged(f"it is longer than {MAX_CHARACTERS:,} characters")]
        readers: dict[str, Callable[[str], Any]] = {
            "under": self.paths.place,
            "host": _host_of,
            "command": words_of,
            "sql": is_select,
        }
        if way == "command" and items is value:
            return [Unjudged("it is a list, which may be one command or several")]
        return [_attempt(readers[way], item) for item in items]


class Test(Struct, frozen=True):
    subject: tuple[str, str]
    """The argument, and the way in which it is read."""
    holds: Callable[[Any], Truth]
    wording: str
    keys: tuple[str, ...] = ()
    """For the rulebook's index: a text must be one of these, or a place under one, to pass. Empty if not known."""

    def truths(self, arguments: Arguments) -> list[Truth]:
        return [item.why if type(item) is Unjudged else self.holds(item) for item in arguments.read(*self.subject)]


class Conditions:
    """A rule's `when`, ready to be asked.

    A rule that `permits` matches only where each test is known to hold for each item. One that restricts matches
    unless some test is known to fail for each item. `folders` gives where each `under` led when a grant was given.
    """

    def __init__(self, when: When, paths: Paths, *, permits: bool, folders: Mapping[str, str] | None = None) -> None:
        self._permits = permits
        self.tests = [
            _test(key, name, wanted, paths, folders or {})
            for key, condition in when.items()
            for name, wanted in condition.matchers.items()
        ]
        if permits and any(condition.command for condition in when.values()):
            self.tests += [
                Test((key, "whole"), lambda value: value in (None, "", {}), f"{key} is left out")
                for key in COMMAND_CONTEXT
                if key not in when
            ]

    def match(self, arguments: Arguments) -> bool:
        if self._permits:
            return all(truth is True for test in self.tests for truth in test.truths(arguments))
        return all(any(truth is not False for truth in test.truths(arguments)) for test in self.tests)

    def doubt(self, arguments: Arguments) -> str:
        """Why a rule that permits does not match, or what one that restricts could not judge. It quotes no value."""
        for test in self.tests:
            for truth in test.truths(arguments):
                if isinstance(truth, str):
                    return f"{test.subject[0]} cannot be judged, as {truth}"
                if self._permits and not truth:
                    return f"it applies only if {test.wording}"
        return ""


def _test(key: str, name: str, wanted: Json, paths: Paths, folders: Mapping[str, str]) -> Test:
    subject, wording = (key, _way(name, wanted)), f"{key} {describe_matcher(name, wanted)}"
    if name == "under":
        folder = paths.folder(wanted, folders.get(wanted))
        return Test(subject, folder.holds, wording, () if folder.is_assumed else folder.spellings)
    options = {"equals": [wanted], "one_of": wanted}.get(name, [plain_host(wanted)] if name == "host" else [])
    is_text = all(isinstance(option, str) for option in options)
    return Test(subject, _comparison(name, wanted), wording, tuple(options) if is_text else ())


def _way(name: str, wanted: Json) -> str:
    if name in ("equals", "one_of"):
        options = [wanted] if name == "equals" else wanted
        return "whole" if any(isinstance(option, list) for option in options) else "items"
    return {"max": "items", "absent": "whole"}.get(name, name)


def _comparison(name: str, wanted: Json) -> Callable[[Any], Truth]:
    if name in ("equals", "one_of"):
        by_kind: dict[str | None, list[Json]] = {}
        for option in [wanted] if name == "equals" else wanted:
            by_kind.setdefault(_KINDS.get(type(option)), []).append(option)
        return partial(_is_among, by_kind)
    if name == "max":
        return partial(_is_at_most, wanted)
    if name == "command":
        return partial(starts_with, wanted)
    if name == "host":
        host = plain_host(wanted)
        return lambda found: bool(found == host)
    return (lambda value: value is None) if name == "absent" else (lambda truth: truth)


def _is_among(by_kind: dict[str | None, list[Json]], value: Json) -> Truth:
    options = by_kind.get(_KINDS.get(type(value)))
    if options is None:
        return _OTHER_TYPE
    return value in options and any(is_same(option, value) for option in options)


def _is_at_most(limit: float, value: Json) -> Truth:
    is_number = type(value) is int or (type(value) is float and math.isfinite(value))
    return bool(value <= limit) if is_number else _OTHER_TYPE


def _host_of(url: str) -> str:
    try:
        parts = urlsplit(url)
        host, _ = plain_host(parts.hostname or ""), parts.port
    except ValueError:
        host = None
    # Parsers disagree on which host a URL names once it has a backslash, a blank or a user.
    if not host or _ODD_IN_URL.search(url) or "@" in parts.netloc or parts.scheme not in ("http", "https", "ws", "wss"):
        raise ValueError("it is not a plain http or ws URL")
    return host


def _attempt(read: Callable[[str], Any], item: Json) -> Any:
    try:
        return read(item) if isinstance(item, str) else Unjudged(_OTHER_TYPE)
    except ValueError as error:
        return Unjudged(str(error))
