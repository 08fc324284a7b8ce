"""Settings for the unhurried server, and what it has received."""

import json
import sys

from tests.support import MOCKS


def unhurried(project, **options):
    options["journal"] = str(project.journal)
    return {"command": [sys.executable, "-S", str(MOCKS / "unhurried.py"), json.dumps(options)]}


def received(project, method):
    return [message["params"] for message in project.writes if message.get("method") == method]
