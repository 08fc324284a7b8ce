"""An `allow` rule that ends, and its stored form."""

import json
import math
import re
import time
from datetime import UTC, datetime
from sqlite3 import Row

from msgspec import Struct, field

from meshtui.errors import UsageError
from meshtui.events import Event
from meshtui.text import count, one_line
from meshtui.values import JsonObject
from meshtui.workspace.config.rules import Condition, When, describe_when, when_to_json

GRANT_ACTOR = "grant:"
"""With a grant's id, this is who decided a waiting write that the grant covered when it was given."""
MAX_SECONDS = 30 * 86400
MAX_CALLS = 1_000_000

_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_SPAN = re.compile(r"(\d{1,9}(?:\.\d{1,9})?) ?(d(?:ays?)?|h(?:ours?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?) ?")


class GrantsChanged(Event, frozen=True):
    """This process gave, used or revoked a grant."""


class Term(Struct, frozen=True):
    """When a grant is to end: at the first of these that is set. Raises UsageError if it would never end."""

    seconds: float | None = None
    calls: int | None = None
    run_id: str | None = None

    def __post_init__(self) -> None:
        if self.seconds is None and self.calls is None and self.run_id is None:
            raise UsageError("A grant must end. Give a time, a number of calls or a run.")
        if self.seconds is not None and not 0 < self.seconds <= MAX_SECONDS:
            raise UsageError("A grant's time is more than 0 and at most 30 days. For longer, write a rule.")
        if self.calls is not None and not 0 < self.calls <= MAX_CALLS:
            raise UsageError(f"A grant covers from 1 to {MAX_CALLS:,} calls.")

    def __str__(self) -> str:
        parts = [self.seconds and _in_words(self.seconds), self.calls and count(self.calls, "call")]
        return ", ".join(part for part in (*parts, self.run_id and "this run") if part)


class Grant(Struct, frozen=True):
    id: str
    server: str
    tool: str
    when: When
    folders: dict[str, str]
    binding: str
    expires_at: float | None = None
    max_calls: int | None = None
    run_id: str | None = None
    used: int = 0
    covered: list[str] = field(default_factory=list)
    """The targets of its latest calls, masked, oldest first."""
    is_outdated: bool = False
    """Its tool or its server's launch settings have changed, so that it covers nothing. Set only in a listing."""

    @property
    def name(self) -> str:
        """How the log and the screens refer to it."""
        return f"grant {self.id} ({one_line(self.scope, 400)})"

    @property
    def scope(self) -> str:
        return f"{self.server}.{self.tool} {f'when {describe_when(self.when)}' if self.when else 'with any arguments'}"

    @property
    def calls_left(self) -> int | None:
        return None if self.max_calls is None else self.max_calls - self.used

    @property
    def standing(self) -> str:
        """What it has covered, and what is left of it."""
        left = [f"{self.used:,} used"]
        if self.is_outdated:
            return f"{left[0]} · covers nothing: its tool or server has changed"
        if self.calls_left is not None:
            left.append(f"{self.calls_left:,} left")
        if self.expires_at is not None:
            left.append(f"{_roughly(self.expires_at - time.time())} left")
        return " · ".join([*left, f"until {self.run_id} ends"] if self.run_id else left)

    def to_json(self) -> JsonObject:
        """Not masked."""
        expiry = self.expires_at and datetime.fromtimestamp(self.expires_at, UTC).isoformat(timespec="milliseconds")
        return {
            "id": self.id,
            "server": self.server,
            "tool": self.tool,
            "when": when_to_json(self.when),
            "expiresAt": expiry,
            "callsLeft": self.calls_left,
            "runId": self.run_id,
            "used": self.used,
            "covered": self.covered,
            "outdated": self.is_outdated,
        }


def decode_grant(row: Row) -> Grant:
    return Grant(
        id=row["id"],
        server=row["server"],
        tool=row["tool"],
        when={key: Condition.model_validate(item) for key, item in json.loads(row["conditions"]).items()},
        folders=dict(json.loads(row["folders"])),
        binding=row["binding"],
        expires_at=row["expires_at"],
        max_calls=row["max_calls"],
        run_id=row["run_id"],
        used=row["used"],
        covered=list(json.loads(row["covered"])),
    )


def parse_seconds(text: str) -> float:
    """From `90s`, `1h30m` or `2 days`. Raises UsageError."""
    words = text.strip().lower()
    if not words or _SPAN.sub("", words):
        raise UsageError(f"{one_line(text, 40)!r} is not a time. Write one such as 90s, 20m, 1h or 2d.")
    return sum(float(number) * _UNITS[unit[0]] for number, unit in _SPAN.findall(words))


def parse_term(text: str, run_id: str | None) -> Term:
    """From what `str` gives for a term, such as `1 hour, 20 calls, this run`. Raises UsageError."""
    seconds = calls = run = None
    for part in filter(None, map(str.strip, re.split(r",(?!\d{3}\b)", text.lower()))):
        if part in ("run", "this run"):
            run = run_id
        elif found := re.fullmatch(r"(\d[\d,]{0,12}) ?calls?", part):
            calls = int(found[1].replace(",", ""))
        elif _SPAN.match(part):
            seconds = parse_seconds(part)
        else:
            raise UsageError("Write a time such as 20m, a number such as 10 calls, or this run.")
    return Term(seconds, calls, run)


def _in_words(seconds: float) -> str:
    for noun in ("day", "hour", "minute", "second"):
        if seconds % _UNITS[noun[0]] == 0:
            return count(int(seconds // _UNITS[noun[0]]), noun)
    return f"{seconds:g} seconds"


def _roughly(seconds: float) -> str:
    for unit, word in (("d", "d"), ("h", "h"), ("m", "min")):
        if seconds >= 2 * _UNITS[unit]:
            return f"{round(seconds / _UNITS[unit])} {word}"
    return f"{max(math.ceil(seconds), 0)} s"
