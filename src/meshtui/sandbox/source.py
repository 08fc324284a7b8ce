"""From a snippet as it was typed or pasted to its syntax tree. No line ever changes its number."""

import ast
import re
import sys
import threading
import warnings

LOOP_CHARACTERS = 4_000
"""Code up to this long is read and rewritten on the event loop."""
THREAD_CHARACTERS = 50_000
"""Code up to this long gets a thread. Longer code gets a process, because `ast.parse` holds the GIL until it ends."""

_OPENING_FENCE = re.compile(r"(\s*+)(`{3,}+|~{3,}+)[\w +#-]*+(?=\n)")
_FIRST_INDENT = re.compile(r"^([ \t]*+)[^\s#]", re.MULTILINE)
_TYPE_PARAMETERS = re.compile(r"^([ \t]*(?:async def|def|class) \w+)(\[[^\n]*?\])(?=[(:])", re.MULTILINE)
_OPENING = re.compile(r"""#[^\n]*|(?:\b([rRbBfFuU]{1,2}))?('''|\"\"\"|'|")|[][(){}:]|![rsa](?=[:}])""")
_FIELD = "_mesh_field_"
_parsing = threading.Lock()


def tidy(code: str) -> tuple[str, int]:
    """The code without what pasting adds, and how many columns of indentation were taken off."""
    code = code.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    if fence := _OPENING_FENCE.match(code):
        code = "\n" * fence[1].count("\n") + _without_closing_fence(code[fence.end() :], fence[2])
    first = _FIRST_INDENT.search(code)
    if not (first and first[1]):
        return code, 0
    return f"\n{code}".replace(f"\n{first[1]}", "\n")[1:], len(first[1])


def _without_closing_fence(code: str, fence: str) -> str:
    trimmed = code.rstrip()
    start = trimmed.find(fence, len(trimmed.rstrip("`~")))
    return code if start < 0 else code[:start]


def parse(code: str) -> ast.Module:
    """Raises SyntaxError, or RecursionError for code that is nested too deeply to read."""
    try:
        return _parse_quietly(code)
    except MemoryError as error:
        raise RecursionError from error
    except ValueError as error:
        raise SyntaxError(str(error)) from error
    except SyntaxError as error:
        if sys.version_info >= (3, 12):
            raise
        try:
            return _parse_newer(_TYPE_PARAMETERS.sub(lambda match: match[1] + " " * len(match[2]), code))
        except IndexError:
            raise error from None


def _parse_quietly(code: str) -> ast.Module:
    # The filters belong to the whole process, so two threads that overlapped here could leave all warnings off.
    with _parsing, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.parse(code)


def _parse_newer(code: str) -> ast.Module:
    """The sandbox takes Python 3.12's f-strings, which may hold any expression. 3.11 can parse those only apart."""
    spans: list[tuple[int, int]] = []
    _skip_code(code, 0, spans, in_field=False)
    fields: list[tuple[str, int]] = []
    pieces, position, line = [], 0, 0
    for start, end in spans:
        text = code[start:end]
        if any(sign in text for sign in "\"'\\") and "\n" not in text and not text.rstrip().endswith("="):
            line += code.count("\n", position, start)
            pieces += [code[position:start], f"{_FIELD}{len(fields)}"]
            fields.append((text, line))
            position = end
    tree = _parse_quietly("".join(pieces) + code[position:])
    for node in list(ast.walk(tree)):
        if isinstance(node, ast.FormattedValue) and getattr(node.value, "id", "").startswith(_FIELD):
            text, line = fields[int(ast.unparse(node.value).removeprefix(_FIELD))]
            try:
                statement = ast.increment_lineno(_parse_newer(f"({text})").body[0], line)
            except SyntaxError as error:
                error.lineno = (error.lineno or 1) + line
                raise
            assert isinstance(statement, ast.Expr)
            node.value = statement.value
    return tree


def _skip_code(code: str, position: int, spans: list[tuple[int, int]], *, in_field: bool) -> int:
    """Where the code, or the expression of one f-string field, ends. `spans` gets the fields that it holds."""
    depth = 0
    while match := _OPENING.search(code, position):
        position = match.end()
        if match[2]:
            position = _skip_string(code, position, match[2], spans, formatted="f" in (match[1] or "").lower())
        elif in_field and depth == 0 and match[0][0] in "}:!":
            return match.start()
        else:
            depth += (match[0] in "([{") - (match[0] in ")]}")
    return len(code)


def _skip_string(code: str, position: int, quote: str, spans: list[tuple[int, int]], *, formatted: bool) -> int:
    while not code.startswith(quote, position):
        if code.startswith("{{", position) or (code[position] == "\\" and not code.startswith("{", position + 1)):
            position += 2
        elif formatted and code[position] == "{":
            spans.append((position + 1, position := _skip_code(code, position + 1, [], in_field=True)))
        else:
            position += 1
    return position + len(quote)
