import pytest

from meshtui import ToolError
from meshtui.inline import state


async def test_values_reach_another_mesh_unchanged(serve):
    writer, reader = await serve(inline="state"), await serve(inline="state")
    values = ['{"a": 1}', "null", "", 0, False, None, [], {}, {"result": [1]}, 2**70, 1.5, ["é", None]]
    for index, value in enumerate(values):
        await writer.call("it", "set", {"key": str(index), "value": value})
    read = [await reader.call("it", "get", {"key": str(index), "default": "?"}) for index in range(len(values))]
    assert repr(read) == repr(values)


async def test_keys_are_listed_and_deleted(serve):
    code = """
for key in ("a%2", "a%1", "ab"):
    await it.set(key=key, value=1)
[await it.keys(prefix="a%"), await it.delete(key="ab"), await it.delete(key="ab"), await it.get(key="ab", default=7)]
"""
    assert (await (await serve(inline="state")).run(code)).result == [["a%1", "a%2"], True, False, 7]


async def test_a_full_store_refuses_a_value_and_keeps_the_old_one(serve, monkeypatch):
    monkeypatch.setattr(state, "MAX_STORE_BYTES", 100)
    mesh = await serve(inline="state")
    await mesh.call("it", "set", {"key": "a", "value": "old"})
    with pytest.raises(ToolError, match="Delete some keys"):
        await mesh.call("it", "set", {"key": "a", "value": "x" * 100})
    assert await mesh.call("it", "get", {"key": "a"}) == "old"


async def test_an_agent_reads_freely_and_waits_to_write(serve):
    agent = (await serve(inline="state")).as_agent("tester")
    assert (await agent.run("await it.get(key='a')")).status == "completed"
    assert (await agent.run("await it.set(key='a', value=1)")).status == "pending"
