"""The command line. It parses input and shows results, and decides nothing."""

import gc
import io
import os
import sys
from pathlib import Path

from meshtui.errors import UsageError


def main() -> None:
    from meshtui.cli.output import FAILED, WRONG_USAGE, say

    # Loading and a gateway's calls both make many objects, and leave little for the collector.
    gc.set_threshold(10_000)
    _set_up_streams()
    try:
        _dispatch()
    except (Exception, BaseExceptionGroup) as error:
        from meshtui.error_log import error_log

        say(error_log.explain(error))
        sys.exit(WRONG_USAGE if isinstance(error, UsageError) else FAILED)


def _set_up_streams() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A server's text may hold characters that the terminal's encoding lacks.
            stream.reconfigure(errors="backslashreplace")
            if sys.platform == "win32" and not stream.isatty():
                # A pipe or a file would get the old code page, in which JSON is not valid, and changed line ends.
                stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")
    if sys.platform == "win32" and os.isatty(0):
        import ctypes
        import msvcrt

        # Windows calls NUL a terminal too, and a command in a script would then ask questions of nobody.
        handle, mode = ctypes.c_void_p(msvcrt.get_osfhandle(0)), ctypes.c_ulong()
        if not ctypes.windll.kernel32.GetConsoleMode(handle, ctypes.byref(mode)):
            sys.stdin = io.TextIOWrapper(io.BytesIO())


def _dispatch() -> None:
    # A tap must hand its server the environment that the client gave, and loads no Pydantic itself.
    if "tap" in sys.argv:
        _tap_at_once(sys.argv[1:])
    else:
        # Pydantic would read the metadata of every installed package to find plugins, and meshtui uses none.
        os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    if len(sys.argv) == 3 and sys.argv[1] == "mock" and not sys.argv[2].startswith("-"):
        # A client waits for this start too, so it does without Typer.
        from meshtui.tap.mock import serve_mock

        serve_mock(Path(sys.argv[2]).resolve())
    elif sys.argv[1:] or "_MESHTUI_COMPLETE" in os.environ:
        from meshtui.cli.app import app

        # Typer would otherwise fill in variables and globs on Windows, and `add` would then store a token.
        app(prog_name="meshtui", windows_expand_args=False)
    else:
        from meshtui.cli.invocation import Invocation
        from meshtui.cli.terminal import open_tui

        open_tui(Invocation(Path()))


def _tap_at_once(words: list[str]) -> None:
    """Run `[-C DIR] tap [--name ID] [--cwd DIR] -- COMMAND...`, and return for any other form.

    A client waits for this start, and loading Typer would more than double it.
    """
    folder, words = (words[1], words[2:]) if words[0] == "-C" and words[1:] else (".", words)
    if words[:1] != ["tap"] or "--" not in words:
        return
    given, command = words[1 : words.index("--")], words[words.index("--") + 1 :]
    options = dict(zip(given[::2], given[1::2], strict=False))
    if command and len(given) == 2 * len(options) and options.keys() <= {"--name", "--cwd"}:
        from meshtui.tap.stdio import tap_stdio

        tap_stdio(command, folder=folder, name=options.get("--name"), cwd=options.get("--cwd"))
