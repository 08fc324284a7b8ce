import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.stubs import tools_of
from meshtui import Mesh
from meshtui.catalog.observed import Shape
from meshtui.catalog.schema import Schema
from meshtui.catalog.shapes import MAX_SHAPE_CHARACTERS, merge_shape, widen
from meshtui.catalog.stubs import write_stubs
from meshtui.catalog.validation import find_faults
from meshtui.events import Notice, ShapesChanged
from tests.support import core_of, scripted, until


def stub(*values):
    shape = None
    for value in values:
        shape = merge_shape(shape, [value])
    return write_stubs(tools_of("s", [{"name": "get"}]), observed=lambda tool: Shape(Schema(widen(shape)), len(values)))


async def api(mesh, name="mock.echo"):
    return mesh.tools.api(await mesh.tools.look_up(name))


def test_samples_merge_into_optional_fields_and_unions():
    text = stub({"id": 1, "note": None, "seen": None}, {"id": 2, "note": "a", "tags": ["b"], "seen": None}, [])
    for line in ("id: int", "note: str | None", "tags: NotRequired[list[str]]", "seen: Any", "from 3 samples"):
        assert line in text


@pytest.mark.parametrize(
    "values",
    [
        [{"1041": {"title": "a"}}],
        [{"U04AB9XK2": 1}],
        [{"cus_9s6XKzkNRiz8i3": 1}],
        [{"PROJ-12": "a"}],
        [{"ann@example.com": True, "src/secret.py": False}],
        [{"ann": {"age": 1}, "bob": {"age": 2, "town": "x"}}],
        [{"ann": 3, "bob": 5}],
        [{"Ann": "admin", "Bob": "guest"}],
        [{"ann": "admin"}, {"bob": "guest"}, {"cyd": "guest"}],
        [{"by_owner": {"ann": ["a"]}, "total": 1}],
    ],
)
def test_objects_keyed_by_ids_or_names_are_mappings(values):
    text = stub(*values)
    assert "dict[str, " in text
    assert not any(key in text for key in ("1041", "U04", "cus_", "PROJ", "ann", "Ann", "bob", "secret", "admin"))


@pytest.mark.parametrize(
    "value",
    [
        {"name": "a", "email": "b"},
        {"width": 1, "height": 2},
        {"open_count": 1, "closed_count": 2},
        {"sha256": "a", "ipv4Address": "b", "_id": 1, "@type": "c", "html_url": "d", "Content-Type": "e", "名前": "f"},
        {"issues": [{"id": 1}]},
    ],
)
def test_records_keep_their_fields(value):
    assert list(merge_shape(None, [value])["properties"]) == list(value)


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.just(1.5) | st.just("VALUE"),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from(["id", "ann", "type", "items", "anyOf", "Bob", "1234", ""]), inner, max_size=4
        )
    ),
    max_leaves=12,
)


@given(st.lists(JSON, min_size=1, max_size=4))
def test_a_shape_admits_its_samples_and_holds_none_of_their_values(values):
    shape = None
    for value in values:
        shape = merge_shape(shape, [value])
    assert [find_faults(Schema(widen(shape)), value) for value in values] == [[]] * len(values)
    assert "VALUE" not in json.dumps(shape)
    assert "1234" not in json.dumps(shape)
    compile(stub(*values), "stub", "exec")


def test_a_shape_stays_small_however_large_the_results():
    names = [f"field_{a}{b}" for a in "abcdefghi" for b in "abcdefghi"]
    wide = {name: {name: name, **dict.fromkeys(names[:place], 1)} for place, name in enumerate(names)} | {"id": 1}
    deep = []
    for _ in range(900):
        deep = [deep]
    assert len(json.dumps(merge_shape(None, [wide, deep, [wide] * 100_000]))) < 2 * MAX_SHAPE_CHARACTERS


async def test_a_result_is_learned_in_the_background_and_announced_only_when_the_shape_changes(mesh):
    heard = []
    mesh.events.subscribe(ShapesChanged, heard.append)
    await mesh.run("await mock.echo(title='private words')")
    await until(lambda: heard)
    await mesh.call("mock", "echo", {"title": "b"})
    text = await api(mesh.as_agent("tester"))
    assert ("title: str" in text, "observed from 2 samples" in text, heard) == (True, True, [ShapesChanged("mock")])


async def test_a_shape_lasts_until_the_definition_changes(project):
    async def stub_after(description, call):
        project.configure({"mock": scripted(tools=[{"name": "echo", "description": description, "inputSchema": {}}])})
        async with Mesh.open(project.root) as mesh:
            return await (mesh.call("mock", "echo", {"title": "a"}) if call else api(mesh))

    await stub_after("old", call=True)
    assert "title: str" in await stub_after("old", call=False)
    assert "-> Any" in await stub_after("new", call=False)


async def test_forgetting_takes_one_tool_or_all(mesh, project):
    await mesh.run("await mock.echo(title='a')\nawait mock.bump(n=1)")
    await api(mesh, "mock")
    assert project.cli("forget", "mock.echo").stderr == "Forgot 1 learned result type.\n"
    assert ("observed" in await api(mesh), "observed" in await api(mesh, "mock.bump")) == (False, True)
    assert await mesh.definitions.forget_results(None) == 1


async def test_nothing_is_learned_from_a_secret_or_an_error(mesh, project):
    project.configure(rules={"echo": "secret"})
    mesh.config.refresh()
    await mesh.run("await mock.echo(title='a')")
    await mesh.run("await mock.fail()")
    assert "observed" not in await api(mesh, "mock")


async def test_a_breach_of_the_declared_schema_is_told_once_and_kept_without_values(project):
    schema = {"properties": {"ages": {"additionalProperties": {"type": "integer"}}, "total": {}}, "required": ["ages"]}
    project.configure({"mock": scripted(tools=[{"name": "reply", "inputSchema": {}, "outputSchema": schema}])})
    async with Mesh.open(project.root) as mesh:
        notices, violations, observed = [], [], core_of(mesh).catalog.observed
        mesh.events.subscribe(Notice, notices.append)
        [tool] = await mesh.tools.look_up("mock.reply")
        for content in ({"ages": {}}, {"ages": {"ann": "private"}}, {}):
            assert await mesh.call("mock", "reply", {"result": {"structuredContent": content}}) == content
            violations.append(observed.violation(tool))
        assert violations == [
            None,
            'result.ages.* does not fit type "integer"',
            "result: 'ages' is a required property",
        ]
        assert [notice.severity for notice in notices if "breaks its" in notice.text] == ["warning"]
        assert "observed" not in await api(mesh, "mock.reply")
        await observed.forget("mock")
        assert observed.violation(tool) is None


@pytest.mark.parametrize("parameter", ["result", "sql"])
async def test_rows_whose_fields_follow_the_arguments_are_typed_loosely(project, parameter):
    inputs = {"properties": {parameter: {}}, "additionalProperties": True}
    project.configure({"mock": scripted(tools=[{"name": "reply", "inputSchema": inputs}])})
    async with Mesh.open(project.root) as mesh:

        async def stub_after(row):
            await mesh.call("mock", "reply", {"result": {"structuredContent": {"rows": [row], "took_ms": 1}}})
            return await api(mesh, "mock.reply")

        for row in ({"id": 1, "email": "a"}, {"id": 2, "email": "b", "phone": "c"}):
            assert ("email: str" in await stub_after(row)) == (parameter != "sql")
        for row in ({"id": 1, "price": 2.5, "sku": "a"}, {"id": 1, "email": "a"}):
            text = await stub_after(row)
            assert all(part in text for part in ("rows: list[dict[str, Any]]", "took_ms: int", "follow the arguments"))
