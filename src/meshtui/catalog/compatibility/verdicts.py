"""The four kinds of change, and the words for a value that has changed."""

import json
from collections.abc import Iterable
from typing import Literal, get_args

from msgspec import Struct

from meshtui.text import one_line
from meshtui.values import Json, compact

Kind = Literal["breaking", "unknown", "wording", "safe"]
KINDS: tuple[Kind, ...] = get_args(Kind)
"""The worst comes first."""

_SHOWN_CHARACTERS = 60
_SHOWN_VALUES = 8


class Verdict(Struct, frozen=True):
    kind: Kind
    message: str

    @property
    def fails(self) -> bool:
        return self.kind in ("breaking", "unknown")


def worst_first(verdicts: Iterable[Verdict]) -> list[Verdict]:
    """Without repeats."""
    return sorted(dict.fromkeys(verdicts), key=lambda verdict: KINDS.index(verdict.kind))


def canonical(value: Json) -> str:
    """A text that is the same for values that JSON holds equal: 1 is 1.0, but unlike in Python it is not true."""
    if isinstance(value, str):
        return compact(value)
    plain = json.loads(
        compact(value), parse_float=lambda text: int(number) if (number := float(text)).is_integer() else number
    )
    return json.dumps(plain, sort_keys=True, ensure_ascii=False)


def listed(texts: Iterable[str]) -> str:
    every = list(texts)
    rest = len(every) - _SHOWN_VALUES
    return ", ".join(map(_shorten, every[:_SHOWN_VALUES])) + (f" and {rest:,} more" if rest > 0 else "")


def difference(name: str, old: str | None, new: str | None) -> str:
    """A predicate such as `changed its maximum from 9 to 5`. Long texts are shown from where they begin to differ."""
    name = one_line(name, _SHOWN_CHARACTERS)
    if old is None or new is None:
        return f"{'now has' if old is None else 'no longer has'} {name} {listed([old or new or ''])}"
    shortest = min(len(old), len(new))
    shared = next((index for index in range(shortest) if old[index] != new[index]), shortest)
    if max(len(old), len(new)) > _SHOWN_CHARACTERS and shared > _SHOWN_CHARACTERS // 2:
        start = old.rfind(" ", shared - 25, shared - 10) + 1 or shared - 15
        old, new = f"{old[0]}…{old[start:]}", f"{new[0]}…{new[start:]}"
    return f"changed its {name} from {listed([old])} to {listed([new])}"


def _shorten(text: str) -> str:
    line = one_line(text, _SHOWN_CHARACTERS)
    return f'{line}"' if line.startswith('"') and line.endswith("…") else line
