"""Lines with a margin, and the rows that they fill at a given width."""

from collections.abc import Iterator
from typing import NamedTuple

from textual.content import Content

_MIN_ROOM = 4


class Line(NamedTuple):
    """The margin and the body must be safe to show, and hold no newline."""

    margin: Content = Content("")
    body: Content = Content("")
    style: str = ""
    """Lies under the whole line."""
    starts_hunk: bool = False


def wrap(line: Line, width: int) -> Iterator[Line]:
    """Later rows stay right of the margin, so that no text can pass for a label or a sign.

    They also stay right of the line's own indentation, so that code keeps its shape in a narrow pane.
    """
    body, margin = line.body, line.margin.cell_length
    room = max(width - margin, _MIN_ROOM)
    if body.cell_length <= room:
        yield line
        return
    indent = len(body.plain) - len(body.plain.lstrip(" "))
    if 0 < indent < room // 2 and room > 2 * _MIN_ROOM:
        first, *rest = body[indent:].wrap(room - indent - 2)
        first, margin = first.pad_left(indent), margin + indent + 2
    else:
        first, *rest = body.wrap(room)
    yield line._replace(body=first)
    blank = Content(" " * margin)
    yield from (Line(blank, part, line.style) for part in rest)
