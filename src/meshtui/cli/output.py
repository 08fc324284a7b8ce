"""Data goes to stdout, and diagnostics to stderr."""

import json
import sys

from meshtui.text import visible
from meshtui.values import Json

FAILED = 1
WRONG_USAGE = 2
WAITING = 3


def say(text: str) -> None:
    print(visible(text), file=sys.stderr)


def show(text: str) -> None:
    print(visible(text))


def show_json(value: Json, *, lines: bool = False) -> None:
    # ASCII, so that no control or bidirectional character reaches a terminal, and any encoding can carry it.
    print(json.dumps(value, indent=None if lines else 2), flush=lines)
