"""Command lines, and finding and starting a program so that it gets exactly its arguments, on every system."""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

LINE_VARIABLE = "MESHTUI_COMMAND_LINE"
MAX_LINE_CHARACTERS = 8_000
"""cmd.exe takes 8,191, and a launcher adds words of its own."""

_LAUNCHERS = (".bat", ".cmd")
_PROGRAMS = (".com", ".exe", *_LAUNCHERS)
_CHANGED_BY_LAUNCHERS = {"!": rb"enabledelayedexpansion", "^": rb"\bcall\b.*%\*"}
"""Signs that cmd.exe reads again, even inside quotes, in a launcher whose text matches the pattern."""
_WINDOWS_PIECE = re.compile(
    r"""
      (?P<space>\s+)
    | (?<![^\s=])'(?P<single>[^']*)'(?!\S)
    | "(?P<folder>[A-Za-z]:(?:[^"]*[^"\\])?\\)"(?!\S)
    | (?P<slashes>\\*)(?P<quote>")
    | \\+ | .
    """,
    re.VERBOSE,
)
_INSIDE_QUOTES = re.compile(r'(?P<slashes>\\*)(?P<quote>""?)|\\+|[^"\\]+')


def split_command(line: str) -> list[str]:
    """The words of a command line, as this system would split it. Raises ValueError if a quote is left open."""
    return split_as_windows(line) if sys.platform == "win32" else shlex.split(line.replace("\\\n", " "))


def quote_word(word: str) -> str:
    """Quoted only if `split_command` would otherwise change it. The result is not safe for a shell."""
    if sys.platform == "win32":
        return word if re.fullmatch(r"""[^\s'"]+""", word) else quote_as_windows(word)
    return word if re.fullmatch(r"""[^\s'"\\]+""", word) else shlex.quote(word)


def split_as_windows(line: str) -> list[str]:
    """By the C runtime's rules, in which a backslash is special only before a double quote.

    Three more forms are read as people mean them: a word in single quotes, a quoted folder that ends in a backslash,
    and a line that goes on after a backslash or a caret.
    """
    line = re.sub(r"\s[\\^]\r?\n", " ", line)
    words: list[str] = []
    place, is_quoted, is_in_word = 0, False, False
    while piece := (_INSIDE_QUOTES if is_quoted else _WINDOWS_PIECE).match(line, place):
        place, parts = piece.end(), piece.groupdict()
        if parts.get("space"):
            is_in_word = False
            continue
        if not is_in_word:
            if piece[0] == "'":
                raise ValueError("No closing quotation")
            words.append("")
            is_in_word = True
        if not parts["quote"]:
            words[-1] += piece[piece.lastgroup or 0]
            continue
        pairs, is_escaped = divmod(len(parts["slashes"]), 2)
        # One quote opens or closes. One that is escaped, or doubled inside quotes, stands for itself.
        quotes = len(parts["quote"])
        words[-1] += "\\" * pairs + ('"' if is_escaped or quotes == 2 else "")
        is_quoted ^= (quotes - is_escaped) == 1
    if is_quoted:
        raise ValueError("No closing quotation")
    return words


def quote_as_windows(word: str) -> str:
    """A quote is doubled and not escaped, so that cmd.exe too sees the whole word as quoted."""
    return '"' + re.sub(r'(\\*)("|\Z)', r"\1\1\2\2", word) + '"'


def find_executable(program: str, path: str | None = None, cwd: str | os.PathLike[str] = "") -> str | None:
    """A bare name is looked for on `path` alone, and any other is relative to `cwd`."""
    if os.path.dirname(program):
        program = os.path.join(cwd, program)
    if sys.platform != "win32":
        found = shutil.which(program, path=path)
    else:
        # `shutil.which` would look in the current folder first, and before Python 3.12 adds no suffix to a path.
        listed = (os.environ.get("PATH", "") if path is None else path).split(os.pathsep)
        folders = [""] if os.path.dirname(program) else [folder.strip('"') for folder in listed if folder]
        suffixes = ("",) if program.lower().endswith(_PROGRAMS) else _PROGRAMS
        files = (os.path.join(folder, program + suffix) for folder in folders for suffix in suffixes)
        found = next(filter(os.path.isfile, files), None)
    return found and str(Path(found).absolute())


def exact_command(
    command: Sequence[str], environment: Mapping[str, str], cwd: str | os.PathLike[str] = ""
) -> tuple[list[str], dict[str, str]]:
    """The words and the environment to give `subprocess`. Only Windows needs a change.

    There a `.cmd` or `.bat` launcher is run by cmd.exe, which would take an argument's `&` for another command.

    Raises:
        ValueError: An argument cannot reach the program as it is. The message names its place, since it may be secret.
    """
    if sys.platform != "win32":
        return list(command), dict(environment)
    program, *arguments = command
    program = find_executable(program, environment.get("PATH"), cwd) or program
    folder, name = os.path.split(program)
    node, npx = os.path.join(folder, "node.exe"), os.path.join(folder, "node_modules", "npm", "bin", "npx-cli.js")
    if name.lower() == "npx.cmd" and os.path.isfile(node) and os.path.isfile(npx):
        # This is what the launcher would run. Most servers start so, and their arguments are often URLs with a `%`.
        return [node, npx, *arguments], dict(environment)
    if name.lower() == "cmd.exe":
        _check_words_for_cmd(arguments)
    if not name.lower().endswith(_LAUNCHERS):
        return [program, *arguments], dict(environment)
    shell = os.path.join(os.environ["SYSTEMROOT"], "System32", "cmd.exe")
    # The line goes in a variable, because `subprocess` would quote it again by rules that cmd.exe does not know.
    line = _launcher_line(os.path.normpath(program), arguments)
    return [shell, "/d", "/v:off", "/c", f"%{LINE_VARIABLE}%"], {**environment, LINE_VARIABLE: line}


def _launcher_line(launcher: str, arguments: list[str]) -> str:
    with open(launcher, "rb") as file:
        text = file.read()
    unsafe = {"%", "\r", "\n"} | {sign for sign, form in _CHANGED_BY_LAUNCHERS.items() if re.search(form, text, re.I)}
    way_out = f"Start the program that {os.path.basename(launcher)} runs, or pass the value in a variable or a file"
    if "%" in launcher:
        raise ValueError("its path holds '%', which cmd.exe would change. Move it, or start the program that it runs")
    for number, word in enumerate(arguments, 1):
        if signs := unsafe.intersection(word):
            raise ValueError(f"argument {number} holds {min(signs)!r}, which cmd.exe would change. {way_out}")
    # A plain word stays bare, for the launchers that compare `%1` with one.
    words = (word if re.fullmatch(r"[\w@:./\\+-]+", word) else quote_as_windows(word) for word in arguments)
    line = " ".join([f'"{launcher}"', *words])
    if len(line) > MAX_LINE_CHARACTERS:
        raise ValueError(f"its arguments are over cmd.exe's limit of {MAX_LINE_CHARACTERS:,} characters. {way_out}")
    return line


def _check_words_for_cmd(arguments: list[str]) -> None:
    """Other clients need `cmd /c npx ...`, where a sign inside a word is hardly ever meant for cmd.exe."""
    start = next((number for number, word in enumerate(arguments, 1) if word.lower() == "/c"), len(arguments))
    for number, word in enumerate(arguments[start + 1 :], start + 2):
        is_operator = re.fullmatch(r"[&|]+|\d?[<>].*", word)
        # `subprocess` puts a word with a space in quotes, which hold unless it has quotes of its own.
        is_quoted = " " in word and '"' not in word
        if not (is_operator or is_quoted) and (sign := re.search(r"[&|<>^]", re.sub(r"\^[&|<>^]", "", word))):
            raise ValueError(
                f"argument {number} holds {sign[0]!r}, which cmd.exe would act on. "
                "Leave out `cmd /c`: meshtui starts a launcher such as npx by itself"
            )
