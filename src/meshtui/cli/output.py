"""Data goes to stdout, and diagnostics to stderr."""

import shutil
import sys
from collections.abc import Sequence
from functools import cache

from meshtui.text import one_line, visible
from meshtui.values import Json, valid_json

FAILED = 1
WRONG_USAGE = 2
WAITING = 3


def say(text: str) -> None:
    print(visible(text), file=sys.stderr)


@cache
def warn(text: str) -> None:
    """Said once, though it may come both as a notice and in a run's report."""
    say(text)


def show(text: str) -> None:
    print(visible(text))


def show_data(text: str) -> None:
    """A server's text, which may be piped on, and so keeps its own spaces."""
    print(visible(text, keep_spaces=True))


def show_json(value: Json, *, lines: bool = False) -> None:
    # ASCII, so that no control or bidirectional character reaches a terminal, and any encoding can carry it.
    print(valid_json(value, indent=None if lines else 2), flush=lines)


def show_table(rows: Sequence[Sequence[object]]) -> None:
    """Aligned columns. In a terminal, the last one is cut to fit."""
    cells = [[one_line(str(cell), 1000) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        start = "".join(cell.ljust(width + 2) for cell, width in zip(row[:-1], widths, strict=False))
        room = max(shutil.get_terminal_size().columns - len(start), 20) if sys.stdout.isatty() else 1000
        print((start + one_line(row[-1], room)).rstrip())
