"""One Markdown file of notes: a `# server.tool` section for each, with all other text kept as it is."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from meshtui.errors import UsageError

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

MAX_DEPTH = 100
"""Of lists and quotes, where a list counts twice."""
_STAMPS = re.compile(r"\A(?:\s*<!-- definition: [0-9a-f]+ -->[ \t]*(?:\n|\Z))+")
_STAMP = re.compile(r"\A\s*<!-- definition: ([0-9a-f]+) -->[ \t]*(?:\n|\Z)")


class Section(Struct, frozen=True):
    title: str
    """What follows `# `. Empty for any text before the first section."""
    text: str
    """The section as it stands in the file, heading included."""

    @property
    def stamp(self) -> str | None:
        """The hash of the tool's definition when the note was written."""
        return found[1] if (found := _STAMP.match(self._rest)) else None

    @property
    def body(self) -> str:
        return _trim(_STAMP.sub("", self._rest, count=1))

    @property
    def _rest(self) -> str:
        return self.text.partition("\n")[2] if self.title else self.text


def split_sections(text: str, is_title: Callable[[str], bool]) -> list[Section]:
    """Cut at each top-level `# title` that `is_title` knows. Joined again, the sections give `text`."""
    lines = re.findall(r"[^\n]*\n|[^\n]+", text)
    starts = [(number, title) for number, title in _headings(text) if is_title(title)]
    if not starts or starts[0][0] > 0:
        starts.insert(0, (0, ""))
    ends = [number for number, _ in starts[1:]] + [len(lines)]
    return [Section(title, "".join(lines[start:end])) for (start, title), end in zip(starts, ends, strict=True)]


def join_sections(sections: list[Section]) -> str:
    """The file's text. A section is closed off where it would otherwise swallow the one after it."""
    kept = [section for section in sections if section.text.strip()]
    closed = [replace(section, text=f"{_close(section.text.rstrip())}\n\n") for section in kept[:-1]]
    return "".join(section.text for section in [*closed, *kept[-1:]])


def make_section(title: str, body: str, stamp: str | None) -> Section:
    """`body` must have been through `contain`."""
    stamp_line = f"<!-- definition: {stamp} -->\n" if stamp else ""
    return Section(title, f"# {title}\n{stamp_line}\n{body}\n")


def contain(markdown: str, is_own_title: Callable[[str], bool] = lambda title: False) -> str:
    """A note's text, changed only so far that it can neither leave its section nor swallow the next."""
    text = markdown.encode(errors="replace").decode().replace("\r\n", "\n").replace("\r", "\n").replace("\0", "")
    previous = None
    # Taking a line away changes how those after it are read, and can bring a heading out of a fence.
    while text != previous:
        previous, text = text, _trim(_STAMPS.sub("", text))
        lines = text.split("\n")
        for number, title in _headings(text):
            lines[number] = "" if number == 0 and is_own_title(title) else f"#{lines[number].lstrip()}"
        text = _trim("\n".join(lines))
    return _close(text)


def code_blocks(markdown: str, languages: tuple[str, ...]) -> list[str]:
    tokens = _parser().parse(markdown)
    return [token.content for token in tokens if token.type == "fence" and token.info.strip().lower() in languages]


def _trim(text: str) -> str:
    return re.sub(r"\A(?:[ \t]*\n)+", "", text.rstrip())


def _headings(text: str) -> Iterator[tuple[int, str]]:
    tokens = _parser().parse(text)
    for index, token in enumerate(tokens):
        if token.level >= MAX_DEPTH - 1 and token.map:
            # The parser gives up here, and would hide every later section inside this one.
            raise UsageError(f"line {token.map[0] + 1}: lists or quotes are nested too deeply. Flatten them.")
        if token.type == "heading_open" and token.markup == "#" and token.level == 0 and token.map:
            yield token.map[0], tokens[index + 1].content.strip("`")


def _close(text: str) -> str:
    """End a code fence that was left open."""
    last = _parser().parse(f"{text}\n\n# end")[-1]
    return f"{text}\n{last.markup}" if last.type == "fence" else text


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    # Without HTML blocks, only a fence can hide a heading.
    return MarkdownIt("commonmark", {"html": False, "maxNesting": MAX_DEPTH}).disable("inline")
