from typing import Any, Callable

_mesh__helper: Any

fill = _mesh__helper.function("textwrap.fill")
shorten = _mesh__helper.function("textwrap.shorten")
wrap = _mesh__helper.function("textwrap.wrap")


def dedent(text: str) -> str:
    lines = [line if line.strip(" \t") else "" for line in text.split("\n")]
    margins = sorted(line[: len(line) - len(line.lstrip(" \t"))] for line in lines if line) or [""]
    common = margins[0]
    while not margins[-1].startswith(common):
        common = common[:-1]
    return "\n".join(line[len(common) :] for line in lines)


def indent(text: str, prefix: str, predicate: Callable[[str], object] | None = None) -> str:
    wanted = predicate or (lambda line: line.strip())
    return "".join(prefix + line if wanted(line) else line for line in text.splitlines(True))
