"""Arguments that a server would take are sent, and nothing of a result is lost without a word."""

import json

import pytest

from meshtui import Mesh
from meshtui.catalog.arguments import bind
from meshtui.catalog.results import text_beside
from meshtui.catalog.stubs import write_stubs
from meshtui.catalog.tool import Tool
from meshtui.catalog.validation import find_faults
from meshtui.errors import RefusedError
from meshtui.gateway.answers import answer_of
from tests.support import first_id, hold, scripted

IMAGE = {"type": "image", "mimeType": "image/png", "data": "iVBORw0KGgo="}
KIND = {"type": "string", "default": "png"}
SHOT = {"type": "object", "properties": {"kind": KIND}, "required": ["kind"]}


def tool_with(schema, **definition):
    return Tool("it", "it", "it", "it", {"inputSchema": schema, **definition})


def holding(part, **more):
    return {"type": "object", "properties": {"a": part}, **more}


def tagged(tag):
    return {"properties": {"tag": {"const": tag}, "n": {"default": tag * 2}}, "required": ["tag", "n"]}


def texts(*items):
    return [{"type": "text", "text": item if isinstance(item, str) else json.dumps(item, indent=1)} for item in items]


@pytest.mark.parametrize(
    ("schema", "given", "sent"),
    [
        (SHOT, {}, {"kind": "png"}),
        (SHOT, {"kind": "jpeg"}, {"kind": "jpeg"}),
        (holding({"type": "boolean", "default": False}, required=["a"]), {}, {"a": False}),
        (holding({"type": ["string", "null"], "default": None}, required=["a"]), {}, {"a": None}),
        (holding({"type": "string", "default": None}, required=["a"]), {}, {}),
        (holding(KIND), {}, {}),
        (holding({"$ref": "#/$defs/K"}, required=["a"], **{"$defs": {"K": KIND}}), {}, {"a": "png"}),
        ({"allOf": [holding(KIND), {"required": ["a"]}]}, {}, {"a": "png"}),
        (holding(SHOT), {}, {}),
        (holding({"anyOf": [SHOT, {"type": "null"}]}), {"a": {}}, {"a": {"kind": "png"}}),
        (holding({"items": SHOT}), {"a": [{}, {"kind": "x"}]}, {"a": [{"kind": "png"}, {"kind": "x"}]}),
        (holding({"oneOf": [tagged("x"), tagged("y")]}), {"a": {"tag": "y"}}, {"a": {"tag": "y", "n": "yy"}}),
    ],
)
def test_a_required_argument_that_is_left_out_gets_its_default(schema, given, sent):
    assert bind(tool_with(schema), [given], {}) == sent


def test_its_stub_shows_it_as_optional_but_not_a_results_field():
    stub = write_stubs([tool_with(SHOT, outputSchema=SHOT)])
    assert ("kind: str = ..." in stub, "NotRequired" in stub) == (True, False)


async def test_a_default_is_part_of_what_a_person_approves(project):
    project.configure({"mock": scripted(tools=[{"name": "bump", "inputSchema": SHOT}], journal=str(project.journal))})
    async with Mesh.open(project.root) as mesh:
        report = await hold(mesh, "await mock.bump()")
        assert mesh.proposals.get(first_id(report)).arguments == {"kind": "png"}


@pytest.mark.parametrize(
    ("part", "value", "is_sent"),
    [
        ({"multipleOf": 0.01}, 19.99, True),
        ({"multipleOf": 0.1}, 0.1 + 0.2, True),
        ({"multipleOf": 0.01}, 123456789.07, True),
        ({"multipleOf": 0.01}, 19.995, False),
        ({"multipleOf": 2}, 10**20 + 1, False),
        ({"minLength": 2}, "🙂", True),
        ({"minLength": 2}, "é", False),
        ({"pattern": r"^\W$"}, "é", True),
        ({"pattern": "^..$"}, "🙂", True),
        ({"pattern": "^[a-z]$"}, "é", False),
        ({"format": "date"}, "tomorrow", True),
    ],
)
def test_where_servers_differ_the_server_decides(part, value, is_sent):
    assert (find_faults(tool_with(holding(part)).input, {"a": value}) == []) is is_sent


@pytest.mark.long
def test_unchecked_arguments_are_sent_as_they_stand(project):
    assert project.cli("call", "mock", "bump", "n=many").returncode == 2
    assert (
        project.cli("call", "mock", "bump", "n=many", "extra=1", "--args", '{"tag": 2}', "--unchecked").returncode == 0
    )
    assert project.writes == [{"tag": 2, "n": "many", "extra": 1}]


async def test_an_agent_can_neither_skip_the_check_nor_hear_stderr(project, mesh):
    calls = mesh.as_agent("tester").calls
    with pytest.raises(RefusedError):
        await calls.send(await calls.live_tool("mock", "bump"), {"n": "many"}, unchecked=True)
    with pytest.raises(RefusedError):
        async with calls.watched("mock", None):
            pass
    assert project.writes == []


@pytest.mark.parametrize(
    ("structured", "content", "lacked"),
    [
        ({}, texts("The report"), "The report"),
        ({"ok": True}, texts({"ok": True}, [{"id": 1}]), '[\n {\n  "id": 1\n }\n]'),
        ({"ok": True}, [{"type": "resource_link", "uri": "a://b", "name": "b"}], "a://b"),
        ({"a": "é\n"}, texts({"a": "é\n"}), ""),
        ({"result": "plain"}, texts("plain"), ""),
        ({"result": [{"a": 1}, 2.5, "x\ny"]}, texts({"a": 1}, "2.5", "x\ny"), ""),
    ],
)
def test_text_is_pointed_out_only_where_the_value_lacks_it(structured, content, lacked):
    assert text_beside({"structuredContent": structured, "content": content}) == lacked


async def test_what_comes_beside_a_structured_result_reaches_the_agent(mesh):
    result = {"structuredContent": {"width": 1}, "content": [IMAGE, *texts("Cropped")]}
    agent = mesh.as_agent("tester")
    started = await agent.run("await mock.reply(result=result)", inputs={"result": result})
    held = await hold(mesh, f"await mock.bump(n=1)\nawait mock.reply(result={result})")
    await mesh.proposals.approve(first_id(held))
    for report in (started, await agent.get_run(held.run_id, None)):
        answer = answer_of(report)
        assert (report.result, [image.data for image in answer.images]) == ({"width": 1}, [IMAGE["data"]])
        assert ("sent text beside" in answer.text, IMAGE["data"] in answer.text) == (True, False)


async def test_a_run_with_a_secret_keeps_no_media(project):
    project.configure(rules={"reply": "secret"})
    async with Mesh.open(project.root) as mesh:
        report = await mesh.run(f"await mock.reply(result={ {'structuredContent': {}, 'content': [IMAGE]} })")
    assert (report.status, report.media) == ("completed", [])


@pytest.mark.long
def test_it_is_saved_from_the_command_line(project, tmp_path):
    result = {"structuredContent": {}, "content": [IMAGE, *texts("Cropped")]}
    for words in (
        ["call", "mock", "reply", f"result={json.dumps(result)}"],
        ["run", "-c", f"await mock.reply(result={result})"],
    ):
        done = project.cli(*words, "--save", str(tmp_path / words[0]))
        assert (done.stdout, "text beside" in done.stderr) == ("{}\n", True)
        assert (tmp_path / words[0] / "image.png").read_bytes().startswith(b"\x89PNG")
