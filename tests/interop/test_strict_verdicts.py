"""`--strict` and the official TypeScript client, each run against the same servers."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.servers.broken import BROKEN, NOISY, SOUND, verbatim

pytestmark = pytest.mark.interop

CALLER = Path(__file__).with_name("typescript_caller.cjs")
PACKAGES = Path(__file__).parents[2] / ".tools" / "node_modules"


def both(project, script):
    settings = verbatim(script)
    project.configure({"it": settings})
    command, environment = ["node", CALLER, *settings["command"]], {**os.environ, "NODE_PATH": str(PACKAGES)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as typescript:
        strict = project.cli("--strict", "call", "it", "it")
        return json.load(typescript.stdout), strict


@pytest.mark.parametrize("name", BROKEN)
def test_strict_fails_where_the_typescript_client_fails(project, name):
    script, words = BROKEN[name]
    typescript, strict = both(project, script)
    assert typescript["failure"]
    # A timeout alone could be a slow machine's.
    assert "timed out" not in typescript["failure"] or typescript["reported"]
    assert (strict.returncode, strict.stdout, words in strict.stderr) == (1, "", True), strict.stderr


@pytest.mark.parametrize("name", NOISY)
def test_strict_fails_where_the_typescript_client_reports_an_error(project, name):
    typescript, strict = both(project, NOISY[name][0])
    assert (bool(typescript["reported"]), strict.returncode) == (True, 1)


@pytest.mark.parametrize("name", SOUND)
def test_strict_passes_what_the_typescript_client_takes(project, name):
    typescript, strict = both(project, SOUND[name])
    assert (typescript, strict.returncode) == ({"failure": None, "reported": []}, 0), strict.stderr
