"""What leaves the sandbox is bounded, however small it is inside."""

import threading

import pytest

from meshtui.errors import ArgumentError
from meshtui.runs.records import Notebook
from meshtui.sandbox import execution, values


@pytest.fixture
def small_limit(monkeypatch):
    monkeypatch.setattr(values, "MAX_CHARACTERS", 10_000)


async def test_a_result_of_shared_parts_is_refused_with_the_limit(mesh):
    error = (await mesh.run("['x' * 10**6] * 400")).error
    assert (error.type, "over the limit of 67,108,864 characters" in error.message) == ("ValueError", True)


@pytest.mark.parametrize(
    "value",
    [
        "['x' * 1000] * 20",
        "[{'x' * 1000: 1}] * 20",
        "{('x' * 1000,) * 20: 1}",
        "[b'x' * 1000] * 9",
        "[10**1000] * 20",
        "[1 / 3] * 1000",
        "'\\0' * 2000",
        "[ValueError('x' * 1000)] * 20",
        "[list(range(1000, 2000))] * 4",
    ],
)
async def test_every_kind_of_part_counts(mesh, small_limit, value):
    assert "over the limit of 10,000 characters" in (await mesh.run(value)).error.message


@pytest.mark.parametrize("holder", [lambda parts: {parts: 1}, lambda parts: {parts}, ValueError])
def test_a_vast_value_is_never_written_out_to_be_measured(small_limit, holder):
    class Text(str):
        def __repr__(self):
            raise AssertionError

    with pytest.raises(ArgumentError, match="over the limit"):
        values.to_result(holder((Text("x" * 1000),) * 20))


async def test_a_part_that_doubles_is_refused_without_being_walked_each_time(monkeypatch):
    monkeypatch.setattr(values, "MAX_ITEMS", 10**13)
    monkeypatch.setattr(values, "MAX_CHARACTERS", 10**14)
    value = []
    for _ in range(60):
        value = [value, value]
    with pytest.raises(ArgumentError, match="items"):
        await values.take_result(value)


async def test_a_result_that_is_json_already_is_not_copied_but_a_programs_own_value_is():
    rows = [{"id": [1]}]
    assert await values.take_result(rows) is rows
    assert values.to_argument(rows)[0] is not rows[0]
    assert await values.take_result([{1: "a"}, {"b": (1,)}, [b"c"]]) == [{"1": "a"}, {"b": [1]}, ["Yw=="]]


async def test_arguments_over_the_limit_are_not_sent(mesh, project, small_limit):
    error = (await mesh.run("await mock.bump(tag='x' * 20_000)")).error
    assert (error.type, "Nothing was sent" in error.message, project.writes) == ("TypeError", True, [])
    with pytest.raises(ArgumentError, match="over the limit"):
        await mesh.call("mock", "bump", {"tag": "x" * 20_000})


async def test_the_arguments_of_an_error_are_bounded(mesh, small_limit):
    assert "over the limit" in (await mesh.run("raise ToolError('x' * 20_000)")).error.message


async def test_open_calls_share_one_limit_and_ended_ones_leave_it(mesh, project, monkeypatch):
    monkeypatch.setattr(execution, "MAX_OPEN_CHARACTERS", 50_000)
    calls = "mock.bump(tag='x' * 10_000) for _ in range(9)"
    error = (await mesh.run(f"import asyncio\nawait asyncio.gather(*[{calls}])")).error
    assert (error.line, "open at once" in error.message, project.writes) == (2, True, [])
    in_pairs = "import asyncio\nfor _ in range(5): await asyncio.gather(*[mock.echo(a='x' * 10_000) for _ in 'ab'])"
    assert (await mesh.run(in_pairs)).error is None


async def test_a_long_message_is_cut(mesh):
    error = (await mesh.run("raise ValueError('x' * 3 * 10**6)")).error
    assert (error.type, len(error.message) < 1_000_100, "x…" in error.message) == ("ValueError", True, True)


async def test_a_long_name_does_not_reach_the_record(mesh):
    run = mesh.runs.start("await eval('server.' + 'x' * 10**5 + '()', {'server': mock})")
    await run.outcome()
    assert [len(call.tool) < 1_100 for call in run.record.calls] == [True]


async def test_a_run_that_is_too_large_to_store_proposes_nothing(mesh, monkeypatch):
    monkeypatch.setattr(execution, "MAX_SNAPSHOT_BYTES", 100_000)
    code = "kept = 'x' * 200_000\nawait mock.bump(n=1)"
    report = await mesh.as_agent("tester").run(code)
    assert (report.error.type, report.proposals) == ("MemoryError", [])
    assert (await mesh.runs.start(code, notebook=Notebook()).outcome()).error is None


@pytest.mark.long
async def test_large_values_that_people_really_use_still_pass(mesh):
    text = "line\n" * (8 * 2**20 // 5)
    code = "reply = await mock.echo(text=text)\n[reply['text']] * 4"
    assert (await mesh.run(code, inputs={"text": text})).result == [text] * 4


async def test_only_a_large_value_is_converted_off_the_loop(mesh, monkeypatch):
    threads, real = set(), values._Converter.convert
    monkeypatch.setattr(values._Converter, "convert", lambda *given: threads.add(threading.get_ident()) or real(*given))
    await mesh.run("await mock.echo(a=[1, 2])")
    assert threads == {threading.get_ident()}
    await mesh.run("list(range(10_000))")
    assert len(threads) == 2
