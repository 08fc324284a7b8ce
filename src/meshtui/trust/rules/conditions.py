"""Whether a call's arguments meet a rule's conditions. What cannot be judged counts against the call."""

import math
import re
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from meshtui.trust.rules.commands import starts_with, words_of
from meshtui.trust.rules.paths import Folder, Paths, Place
from meshtui.trust.rules.sql import is_select
from meshtui.values import Json, JsonObject
from meshtui.workspace.config.rules import When, describe_matcher, plain_host

MAX_ITEMS = 1_000
MAX_CHARACTERS = 20_000
"""Of one path, URL, command or statement, or of a list of them together."""
COMMAND_CONTEXT = ("cwd", "stdin", "env", "workdir", "working_dir", "working_directory")
"""Arguments that change what a command does."""
FOLDER_SECONDS = 1.0
"""How long a rule that restricts takes its own folder's links to be unchanged. A call's links are never remembered."""

Truth = bool | str
"""Text says why it cannot be judged."""

_KINDS = {bool: "boolean", int: "number", float: "number", str: "string", list: "array", dict: "object"}
_OTHER_TYPE = "it is of another type"
_ODD_IN_URL = re.compile(r"[\x00-\x20\x7f\\]")


@dataclass(frozen=True)
class Unjudged:
    why: str


class Arguments:
    """One call's arguments. Each is read once, however many rules ask about it."""

    def __init__(self, values: JsonObject, paths: Paths) -> None:
        self.values = values
        self.paths = paths
        self.readings: dict[tuple[str, str], list[Any]] = {}

    def read(self, key: str, way: str) -> list[Any]:
        """What a matcher compares, or `Unjudged`, for the argument or for each item of a list."""
        if (key, way) not in self.readings:
            self.readings[key, way] = self._read(self.values.get(key), way)
        return self.readings[key, way]

    def linked_places(self) -> list[str]:
        """Where those paths lead that have been read, and that pass through a link."""
        places = (item for items in self.readings.values() for item in items if isinstance(item, Place))
        return [place.real for place in places if len(place.spellings) > 1]

    def _read(self, value: Json, way: str) -> list[Any]:
        if way == "whole":
            return [value]
        if value is None or value == []:
            return [Unjudged("it is missing" if value is None else "it is empty")]
        items = value if isinstance(value, list) else [value]
        if len(items) > MAX_ITEMS:
            return [Unjudged(f"it has more than {MAX_ITEMS:,} items")]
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
        readings = [_attempt(readers[way], item) for item in items]
        if way == "command" and items is value:
            return [Unjudged("it is a list, which may be one command or several")]
        return readings


@dataclass(frozen=True)
class _Test:
    subject: tuple[str, str]
    """The argument, and the way in which it is read."""
    holds: Callable[[Any], Truth]
    wording: str


class Conditions:
    """A rule's `when`, ready to be asked.

    A rule that `permits` matches only where each test is known to hold for each item. One that restricts matches
    unless some test is known to fail for each item. `folders` gives where each `under` led when a grant was given.
    """

    def __init__(self, when: When, paths: Paths, *, permits: bool, folders: Mapping[str, str] | None = None) -> None:
        self._permits = permits
        self._tests = [
            _Test(
                (key, _way(name, wanted)),
                _Under(paths, wanted, (folders or {}).get(wanted), is_pinned=permits).holds
                if name == "under"
                else _comparison(name, wanted),
                f"{key} {describe_matcher(name, wanted)}",
            )
            for key, condition in when.items()
            for name, wanted in condition.matchers.items()
        ]
        if permits and any(condition.command for condition in when.values()):
            self._tests += [
                _Test((key, "whole"), lambda value: value in (None, "", {}), f"{key} is left out")
                for key in COMMAND_CONTEXT
                if key not in when
            ]

    def match(self, arguments: Arguments) -> bool:
        # Plain loops, because this runs for each of a tool's rules on each call.
        permits, known = self._permits, arguments.readings
        for test in self._tests:
            for reading in known.get(test.subject) or arguments.read(*test.subject):
                truth = reading.why if type(reading) is Unjudged else test.holds(reading)
                if permits and truth is not True:
                    return False
                if not permits and truth is not False:
                    break
            else:
                if not permits:
                    return False
        return True

    def doubt(self, arguments: Arguments) -> str:
        """Why a rule that permits does not match, or what one that restricts could not judge. It quotes no value."""
        for test in self._tests:
            for reading in arguments.read(*test.subject):
                truth = reading.why if type(reading) is Unjudged else test.holds(reading)
                if isinstance(truth, str):
                    return f"{test.subject[0]} cannot be judged, as {truth}"
                if self._permits and not truth:
                    return f"it applies only if {test.wording}"
        return ""


class _Under:
    """A folder that permits stays where it first led, so that putting a link in its place opens nothing more."""

    def __init__(self, paths: Paths, text: str, real: str | None, *, is_pinned: bool) -> None:
        self._find: Callable[[], Folder] = partial(paths.folder, text, real)
        self._folder = self._find()
        self._due = None if is_pinned else time.monotonic() + FOLDER_SECONDS

    def holds(self, place: Place) -> Truth:
        if self._due is not None and time.monotonic() >= self._due:
            self._folder, self._due = self._find(), time.monotonic() + FOLDER_SECONDS
        return self._folder.holds(place)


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
    return value in options and any(_is_same(option, value) for option in options)


def _is_same(wanted: Json, value: Json) -> bool:
    """Python takes 1 and true for the same, also inside a list or an object."""
    if wanted != value or _KINDS.get(type(wanted)) != _KINDS.get(type(value)):
        return False
    if isinstance(wanted, dict):
        return all(_is_same(item, value[key]) for key, item in wanted.items())
    return not isinstance(wanted, list) or all(map(_is_same, wanted, value))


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
