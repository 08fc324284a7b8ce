import os.path
import re
from typing import Any, Callable

_constants: str
_WORD_BREAKS = _constants


def dedent(text: str) -> str:
    lines = [line if line.strip(" \t") else "" for line in text.split("\n")]
    margins = [line[: len(line) - len(line.lstrip(" \t"))] for line in lines if line]
    common = os.path.commonprefix(margins)  # noqa: RUF071
    return "\n".join(line[len(common) :] for line in lines)


def indent(text: str, prefix: str, predicate: Callable[[str], object] | None = None) -> str:
    wanted = predicate or (lambda line: line.strip())
    return "".join(prefix + line if wanted(line) else line for line in text.splitlines(True))


def _take_line(words: list[str], room: int, break_long_words: bool, break_on_hyphens: bool) -> list[str]:
    line: list[str] = []
    while words and len("".join(line)) + len(words[-1]) <= room:
        line.append(words.pop())
    if words and len(words[-1]) > room:
        if break_long_words:
            word = words.pop()
            cut = room - len("".join(line)) if room > 0 else 1
            hyphen = word.rfind("-", 0, cut) if break_on_hyphens and len(word) > cut else -1
            cut = hyphen + 1 if hyphen > 0 and word[:hyphen].strip("-") else cut
            line.append(word[:cut])
            words.append(word[cut:])
        elif not line:
            line.append(words.pop())
    return line[:-1] if line and not line[-1].strip() else line


def wrap(
    text: str,
    width: int = 70,
    *,
    initial_indent: str = "",
    subsequent_indent: str = "",
    break_long_words: bool = True,
    break_on_hyphens: bool = True,
    max_lines: int | None = None,
    placeholder: str = " [...]",
) -> list[str]:
    last_margin = subsequent_indent if (max_lines or 0) > 1 else initial_indent
    if width <= 0 or (max_lines is not None and len(last_margin + placeholder.lstrip()) > width):
        raise ValueError("placeholder too large for max width" if width > 0 else f"invalid width {width} (must be > 0)")
    spaced = re.sub(r"[\n\x0b\x0c\r]", " ", text.expandtabs())
    words = [word for word in re.split(_WORD_BREAKS if break_on_hyphens else "( +)", spaced) if word][::-1]
    lines: list[str] = []
    while words:
        margin = subsequent_indent if lines else initial_indent
        if lines and not words[-1].strip():
            words.pop()
        line = _take_line(words, width - len(margin), break_long_words, break_on_hyphens)
        if not line:
            continue
        is_last = (not words or (len(words) == 1 and not words[0].strip())) and len(margin + "".join(line)) <= width
        if max_lines is None or len(lines) + 1 < max_lines or is_last:
            lines.append(margin + "".join(line))
            continue
        while line and not (line[-1].strip() and len(margin + "".join(line) + placeholder) <= width):
            line.pop()
        if line:
            return [*lines, margin + "".join(line) + placeholder]
        if lines and len(lines[-1].rstrip() + placeholder) <= width:
            return [*lines[:-1], lines[-1].rstrip() + placeholder]
        return [*lines, margin + placeholder.lstrip()]
    return lines


def fill(text: str, width: int = 70, **options: Any) -> str:
    return "\n".join(wrap(text, width, **options))


def shorten(text: str, width: int, **options: Any) -> str:
    return fill(" ".join(text.split()), width, max_lines=1, **options)
