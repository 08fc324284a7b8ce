import copy
import json
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from meshtui import Mesh
from meshtui.errors import ConflictError, UsageError
from meshtui.testing import drafting
from meshtui.testing.files import Expected
from meshtui.testing.varying import WHOLE, Variation, find_variations, leaving_out
from meshtui.workspace.scratch import one_server_workspace
from tests.support import scripted
from tests.testing.suites import expected_of, folder

TOKEN = "tok-3f9a1c77e2b0"


@pytest.fixture(autouse=True)
def no_pause(monkeypatch):
    monkeypatch.setattr(drafting, "SECOND_CALL_SECONDS", 0)


def text(value, **more):
    return {"content": [{"type": "text", "text": value if isinstance(value, str) else json.dumps(value)}], **more}


async def draft_of(mesh, tool, arguments, result, server="mock"):
    return await mesh.test_drafts.of_request(server, "tools/call", {"name": tool, "arguments": arguments}, result)


async def saved(mesh, draft):
    await mesh.test_drafts.save(draft, mesh.test_drafts.place(draft.name))
    return await mesh.tests.run(draft.name)


@pytest.mark.parametrize(
    ("first", "second", "said", "expected"),
    [
        ({"a": 1, "at": "12:00"}, {"a": 1, "at": "12:01"}, ["at"], {"a": 1}),
        ({"a": {"b": 1, 'x"\n': 1}}, {"a": {"b": 1}}, ['a.x"\n'], {"a": {"b": 1}}),
        ([{"id": 1, "n": 1}, {"n": 2}], [{"id": 2, "n": 1}, {"n": 2}], ["[].id"], [{"n": 1}, {"n": 2}]),
        ({"tags": ["b", "a"]}, {"tags": ["a", "b"]}, ["the order of tags"], {"tags": ["a", "b"]}),
        ("3.5 s for 42 rows", "14 s for 42 rows", ["the first word in the result"], "# s for 42 rows"),
        ({"a": '7 ("id a1-f)'}, {"a": '7 ("id 7c-e)'}, ['what follows " (\\"id " in a'], {"a": '7 ("id #)'}),
        ("9\nat 2026-01-02 10:00:01", "9\nat 2026-01-02 10:00:02", ["what follows '\\nat ' in the result"], "9\nat #"),
        ({"ok": 1, "by_id": {"a1": 1}}, {"ok": 1, "by_id": {"b2": 1}}, ["by_id"], {"ok": 1}),
        ("heads", "tails", ["the result"], None),
    ],
)
async def test_what_differs_in_a_second_call_can_be_left_out(project, mesh, first, second, said, expected):
    draft = await draft_of(mesh, "reply", {"result": text(second)}, text(first))
    again = await mesh.test_drafts.call_again(draft)
    assert list(map(str, again.varying)) == said
    assert not (await saved(mesh, again.steady)).has_failed
    assert expected_of(project, "reply") == expected if expected else not (folder(project) / "reply.json").exists()


KEYS = st.sampled_from(["a", "b", "c"])
LEAVES = st.sampled_from([None, True, 1, 2, "x", "took 1 ms", "took 22 ms", "took a7 ms"])
VALUES = st.recursive(LEAVES, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner), max_leaves=12)


@st.composite
def varied(draw, value):
    if draw(st.integers(0, 9)) == 0 or not isinstance(value, dict | list):
        return draw(st.just(value) | LEAVES)
    if isinstance(value, dict):
        return {key: draw(varied(item)) for key, item in value.items()}
    return draw(st.permutations([draw(varied(item)) for item in value]))


@pytest.mark.long
@given(st.data(), st.lists(st.dictionaries(KEYS, VALUES), max_size=3) | st.dictionaries(KEYS, VALUES))
def test_two_answers_are_the_same_once_their_variations_are_left_out(data, first):
    second = data.draw(varied(first))
    if (variations := find_variations(first, second)) != [WHOLE]:
        scopes = [{"answer": copy.deepcopy(answer)} for answer in (first, second)]
        for scope in scopes:
            exec(leaving_out("answer", variations), scope)
        assert len({json.dumps(scope["result"], sort_keys=True) for scope in scopes}) == 1


async def test_what_only_a_third_call_shows_to_vary_does_not_leave_a_failing_test(mesh):
    value = {"at": 0, "n": 1}
    draft = drafting.Draft("it", "import random\n{'at': 1, 'n': await mock.echo(r=random.random())}\n", None, False)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(drafting, "find_variations", lambda *_: [Variation(("at",), "value")])
        again = await mesh.test_drafts.call_again(replace(draft, expected=Expected(value)))
    assert (again.varying, (await saved(mesh, again.steady)).has_failed) == ([WHOLE], False)


async def test_a_write_is_not_made_again_and_an_error_can_be_expected(project, mesh):
    draft = await draft_of(mesh, "bump", {"tag": "é'\"\n" + "x" * 100, "n": 1}, text("anything"))
    assert (await mesh.test_drafts.call_again(draft)).steady is None
    assert (draft.writes, project.writes, draft.code.splitlines()[-2:]) == (True, [], ["    n=1,", ")"])
    draft = await draft_of(mesh, "fail", {"message": "no"}, text("no", isError=True))
    assert not (await saved(mesh, draft)).has_failed
    assert (await draft_of(mesh, "fail", {}, text("no", isError=True))).name == "fail_fails_2"
    with pytest.raises(ConflictError):
        mesh.test_drafts.place("fail_fails.py")
    for name in ("../up", "a:b", "/root", "."):
        with pytest.raises(UsageError, match="name"):
            mesh.test_drafts.place(name)


async def test_a_run_becomes_a_test_only_if_it_stands_by_itself(mesh):
    async def draft(code, **options):
        run = mesh.runs.start(code, **options)
        await run.outcome()
        return await mesh.test_drafts.of_run(run.record, "")

    first = await draft("import random\nn = await mock.echo(n=1)\nreturn (n |\n  {'r': random.random()})  # Both.")
    steady = (await mesh.test_drafts.call_again(first)).steady
    assert (steady.name, steady.expected.value) == ("echo", {"n": 1})
    with pytest.raises(UsageError, match=r"by itself.*earlier"):
        await draft("await mock.bump(n=earlier)", inputs={"earlier": 1})
    with pytest.raises(UsageError, match="completed"):
        await draft("1 / 0")


async def test_no_secret_reaches_a_test(project):
    project.configure({"mock": scripted() | {"env": {"API_KEY": TOKEN}, "tools": {"slow": "secret"}}})
    async with Mesh.open(project.root) as mesh:
        draft = await draft_of(mesh, "env", {"name": "API_KEY"}, text(TOKEN))
        assert (draft.expected.value, (await mesh.test_drafts.call_again(draft)).varying) == ("•••", [])
        assert "1 secret in the answer" in draft.warning
        for secret in (TOKEN, "•••", "ghp_" + "a" * 30):
            with pytest.raises(UsageError, match="sends a secret"):
                await draft_of(mesh, "echo", {"a": [f"Bearer {secret}"]}, text("fine"))
        assert "db_password is saved" in (await draft_of(mesh, "echo", {"db_password": "x"}, text("fine"))).warning
        with pytest.raises(UsageError, match="secret rule"):
            await draft_of(mesh, "slow", {}, text("hidden"))
        run = mesh.runs.start("await mock.slow()")
        await run.outcome()
        with pytest.raises(UsageError, match="secret rule"):
            await mesh.test_drafts.of_run(run.record, "")


async def test_what_could_never_pass_or_would_be_lost_is_refused(mesh, tmp_path):
    with pytest.raises(UsageError, match="schema refuses"):
        await draft_of(mesh, "bump", {"n": "one"}, text("fine"))
    with pytest.raises(UsageError, match="final answer"):
        await draft_of(mesh, "echo", {}, {"resultType": "input_required"})
    with one_server_workspace(tmp_path, stdio="unused", url=None) as workspace:
        async with Mesh.for_host(workspace) as scratch:
            with pytest.raises(UsageError, match="needs a workspace"):
                await scratch.test_drafts.of_request("server", "resources/read", {"uri": "a:b"}, {})


@pytest.mark.parametrize(
    ("stdio", "url", "rest"),
    [
        ("python 'my shop.py' 'a;b'", None, "-- python 'my shop.py' 'a;b'"),
        ("""shop --api-key "it's-9f8e7d6c5b4a" """, None, "-- shop --api-key '•••'"),
        ("shop --password hunter2", None, "-- shop --password '•••'"),
        (None, "http://localhost/mcp?a=1&token=9f8e7d6c5b4a", "--url 'http://localhost/mcp?a=1&token=•••'"),
    ],
)
@pytest.mark.skipif(sys.platform == "win32", reason="the quoting is that of a POSIX shell")
async def test_a_quick_look_gives_the_command_that_keeps_its_server(tmp_path, monkeypatch, stdio, url, rest):
    monkeypatch.chdir(tmp_path)
    with one_server_workspace(tmp_path, stdio=stdio, url=url, watch=["**/*.py"]) as workspace:
        async with Mesh.for_host(workspace) as scratch:
            with pytest.raises(UsageError) as refusal:
                await scratch.test_drafts.of_request("server", "resources/read", {"uri": "a:b"}, {})
    assert str(refusal.value).splitlines()[-1] == f"meshtui add server --watch '**/*.py' {rest}"
