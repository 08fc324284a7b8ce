"""The command line. It parses input and shows results, and decides nothing."""

import io
import sys

from meshtui.errors import MeshError, UsageError


def main() -> None:
    from meshtui.cli.app import app
    from meshtui.cli.output import FAILED, WRONG_USAGE, say

    if isinstance(sys.stdout, io.TextIOWrapper):
        # A server's text may hold characters that the terminal's encoding lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="meshtui")
    except MeshError as error:
        say(str(error))
        sys.exit(WRONG_USAGE if isinstance(error, UsageError) else FAILED)
