"""The command line. It parses input and shows results, and decides nothing."""

import io
import os
import sys
from pathlib import Path

from meshtui.errors import UsageError


def main() -> None:
    from meshtui.cli.output import FAILED, WRONG_USAGE, say

    if isinstance(sys.stdout, io.TextIOWrapper):
        # A server's text may hold characters that the terminal's encoding lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        _dispatch()
    except (Exception, BaseExceptionGroup) as error:
        from meshtui.error_log import error_log

        say(error_log.explain(error))
        sys.exit(WRONG_USAGE if isinstance(error, UsageError) else FAILED)


def _dispatch() -> None:
    # Pydantic would read the metadata of every installed package to find plugins, and meshtui uses none.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    if sys.argv[1:] or "_MESHTUI_COMPLETE" in os.environ:
        from meshtui.cli.app import app

        app(prog_name="meshtui")
    else:
        from meshtui.cli.invocation import Invocation
        from meshtui.cli.terminal import open_tui

        open_tui(Invocation(Path()))
