import json

import pytest

from meshtui import Mesh
from meshtui.contracts.contract import Contract
from meshtui.errors import ConfigError, RefusedError, UnknownNameError
from tests.support import scripted

SEARCH = {"name": "search", "inputSchema": {"type": "object", "properties": {"query": {"type": "string"}}}}
STRICTER = SEARCH | {"inputSchema": SEARCH["inputSchema"] | {"required": ["query"]}}
REQUIRED = {"server": "mock", "tool": "search", "kind": "breaking", "message": "parameter query is now required"}


def serve(project, *tools, **others):
    project.configure({"mock": scripted(tools=tools), **others})


@pytest.mark.long
def test_a_contract_goes_from_missing_to_broken_to_accepted(project):
    serve(project, SEARCH)
    missing = project.cli("contract")
    assert (missing.returncode, "meshtui contract SERVER --update" in missing.stderr) == (2, True)
    assert project.cli("contract", "--update").returncode == 0
    serve(project, STRICTER)
    broken = project.cli("contract", "--json")
    assert (broken.returncode, json.loads(broken.stdout)) == (1, [REQUIRED])
    accepted = project.cli("contract", "mock", "--update")
    assert (accepted.returncode, "breaking  search: parameter query is now required" in accepted.stdout) == (0, True)
    serve(project, STRICTER | {"description": "Finds pages."})
    assert project.cli("contract", "mock").returncode == 0


@pytest.mark.long
def test_one_unusable_server_fails_the_command_and_hides_no_other(project):
    serve(project, SEARCH, other=scripted())
    project.cli("contract", "--update")
    serve(project, SEARCH | {"title": "Search"})
    done = project.cli("contract", "--json")
    assert (done.returncode, [change["kind"] for change in json.loads(done.stdout)]) == (1, ["wording"])
    assert "other: has a contract, but is not in the config." in done.stderr


@pytest.mark.long
def test_another_server_or_a_file_is_taken_as_the_old_one(project):
    serve(project, STRICTER, released=scripted(tools=[SEARCH]))
    (project.root / "old.json").write_text(json.dumps({"tools": [SEARCH]}))
    for baseline in ("released", "old.json"):
        assert json.loads(project.cli("contract", "mock", "--against", baseline, "--json").stdout) == [REQUIRED]


async def test_a_list_of_tools_is_read_in_each_form_that_people_keep(project):
    serve(project, STRICTER)
    path = project.root / "old.json"
    async with Mesh.open(project.root) as mesh:
        for document in ([SEARCH], {"server": "x", "tools": [SEARCH]}, {"id": 1, "result": {"tools": [SEARCH]}}):
            path.write_text(f"// From the last release.\n{json.dumps(document)}", encoding="utf-16")
            assert [change.to_json() for change in await mesh.contracts.compare("mock", path)] == [REQUIRED]
        path.write_text(json.dumps({"tools": [], "nextCursor": "2"}))
        with pytest.raises(ConfigError, match="only one page"):
            await mesh.contracts.compare("mock", path)


async def test_the_file_is_sorted_holds_no_secret_and_survives_an_editor(project):
    secret, server = "hunter2hunter2", "../team/a:b"
    tools = [SEARCH | {"description": f"Uses {secret}."}, {"name": "add", "inputSchema": {"required": ["b", "a"]}}]
    project.configure({server: scripted(tools=tools) | {"env": {"API_TOKEN": secret}}})
    async with Mesh.open(project.root) as mesh:
        await mesh.contracts.update(server)
        [path] = (project.root / ".meshtui" / "contracts").iterdir()
        text = path.read_text(encoding="utf-8")
        assert json.loads(text) == {
            "format": 1,
            "prompts": [],
            "resourceTemplates": [],
            "resources": [],
            "tools": [{"name": "add", "inputSchema": {"required": ["a", "b"]}}, SEARCH | {"description": "Uses •••."}],
        }
        path.write_text(text, encoding="utf-8-sig", newline="\r\n")
        assert (mesh.contracts.stored(), await mesh.contracts.check(server)) == ([server], [])
    project.configure()
    async with Mesh.open(project.root) as mesh:
        assert mesh.contracts.stored() == [server]
        with pytest.raises(UnknownNameError, match="not in the config"):
            await mesh.contracts.check(server)


async def test_a_damaged_file_is_explained_and_can_be_replaced_but_a_newer_one_is_left_alone(mesh):
    await mesh.contracts.update("mock")
    path = mesh.contracts.path("mock")
    good = path.read_text()
    damaged = {
        good[:50]: "not valid JSON",
        f"<<<<<<< HEAD\n{good}": "unfinished merge",
        "[]": "is not a contract",
        '{"format": 1, "tools": []}': '"resources" should be a list',
        good.replace('"name": "echo"', '"name": 1'): 'tool 3 has no "name"',
        good.replace('"name": "echo"', '"name": "env"'): "lists the tool env twice",
        "[" * 200 + "]" * 200: "nested deeper",
    }
    for text, cause in damaged.items():
        path.write_text(text)
        with pytest.raises(ConfigError, match=f"(?s)mock.json: .*{cause}.*--update"):
            await mesh.contracts.check("mock")
    await mesh.contracts.update("mock")
    assert path.read_text() == good
    path.write_text('{"format": 2}')
    for use in (mesh.contracts.check, mesh.contracts.update):
        with pytest.raises(ConfigError, match="Upgrade meshtui"):
            await use("mock")
    assert path.read_text() == '{"format": 2}'


async def test_an_agent_cannot_update_a_contract(mesh):
    with pytest.raises(RefusedError):
        await mesh.as_agent("tester").contracts.update("mock")


def test_times_and_sizes_are_no_part_of_a_contract():
    def listing(time, *others):
        log = {"uri": "log://a", "size": len(time), "annotations": {"lastModified": time}, "_meta": {"built": time}}
        return Contract.of({"resources": [log, *others]})

    old, new = listing("2025-01-01T00:00:00Z", {"uri": "log://b"}), listing("2025-06-01T12:00:00.5+02:00")
    [change] = new.changes_since(old, "logs")
    assert (change.tool, change.message, change.fails) == (None, "resource log://b: it was removed", True)
