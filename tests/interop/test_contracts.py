"""Contracts of the reference servers, and the verdicts on two releases of one of them."""

import json
from pathlib import Path

import pytest

pytestmark = pytest.mark.interop

TOOLS = Path(__file__).parents[2] / ".tools"
CURRENT, OLDER = TOOLS / "node_modules" / ".bin", TOOLS / "older" / "node_modules" / ".bin"


def verdicts(done):
    return {(change["kind"], change["tool"], change["message"]) for change in json.loads(done.stdout)}


def test_two_releases_of_the_filesystem_server(project):
    older, current = ({"command": [str(folder / "mcp-server-filesystem"), "."]} for folder in (OLDER, CURRENT))
    project.configure({"files": older})
    assert project.cli("contract", "--update").returncode == 0
    project.configure({"files": current, "older": older})
    upgrade = project.cli("contract", "files", "--json")
    assert upgrade.returncode == 1
    assert {item for item in verdicts(upgrade) if item[0] in ("breaking", "unknown")} == {
        ("breaking", "read_multiple_files", "parameter paths now has minItems 1")
    }
    assert verdicts(upgrade) >= {
        ("safe", "read_text_file", "it is new"),
        ("safe", "read_file", "parameter head is new and optional"),
        ("wording", "read_file", 'it now has title "Read File (Deprecated)"'),
    }
    assert verdicts(project.cli("contract", "older", "--against", "files", "--json")) >= {
        ("breaking", "read_text_file", "it was removed"),
        ("breaking", "read_file", "parameter head was removed"),
        ("breaking", "read_file", "it was a read, and is now a write (readOnlyHint)"),
    }

    # The release agrees with the verdict: the call that used to work is refused.
    call = ("read_multiple_files", "--args", '{"paths": []}', "--unchecked")
    assert [project.cli("call", server, *call).returncode for server in ("older", "files")] == [0, 1]


def test_a_server_with_resources_and_prompts_keeps_its_contract_across_starts(project):
    project.configure({"everything": {"command": [str(CURRENT / "mcp-server-everything"), "stdio"]}})
    project.cli("contract", "--update")
    contract = json.loads((project.root / ".meshtui" / "contracts" / "everything.json").read_bytes())
    assert all(contract[section] for section in ("tools", "resources", "resourceTemplates", "prompts"))
    assert project.cli("contract").stdout == "everything: no change\n"
