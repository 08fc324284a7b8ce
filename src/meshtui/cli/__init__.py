"""The command line. It parses input and shows results, and decides nothing."""

import sys

from meshtui.errors import MeshError, UsageError


def main() -> None:
    from meshtui.cli.app import app
    from meshtui.cli.output import FAILED, WRONG_USAGE, say

    try:
        app(prog_name="meshtui")
    except MeshError as error:
        say(str(error))
        sys.exit(WRONG_USAGE if isinstance(error, UsageError) else FAILED)
