import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from meshtui.errors import OutcomeUnknownError, ServerError
from meshtui.servers.limits import MAX_FRAME_BYTES, cut_deep_nesting
from tests.mocks.http_server import Reply
from tests.support import core_of


async def names_in_each_list(mesh):
    offerings = mesh.calls.resources("it")
    lists = (await offerings.resources(), await offerings.prompts(), mesh.servers["it"].tools)
    return [[item["name"] for item in items] for items in lists]


async def test_every_page_of_every_list_is_read(connect, awkward):
    assert await names_in_each_list(await connect(awkward("pages"))) == [["item0", "item1", "item2"]] * 3


async def test_a_repeated_cursor_ends_the_list_with_a_warning(connect, awkward):
    mesh = await connect(awkward("circular pages"))
    assert await names_in_each_list(mesh) == [["item0", "item1"]] * 3
    assert sum("repeated a cursor" in warning for warning in mesh.servers["it"].warnings) == 3


async def test_an_empty_cursor_that_means_the_end_is_no_fault(connect, awkward):
    mesh = await connect(awkward("empty cursor"))
    assert await names_in_each_list(mesh) == [["item0"]] * 3
    assert mesh.servers["it"].warnings == []


@pytest.mark.parametrize(("fault", "limit"), [("endless pages", "2,000 pages"), ("too many", "50,000 tools")])
async def test_a_list_past_a_limit_is_refused(connect, awkward, fault, limit):
    with pytest.raises(ServerError, match=f"limit of {limit}"):
        await (await connect(awkward(fault))).call("it", "go")


async def test_a_server_that_always_reports_a_change_still_takes_calls(connect, awkward):
    assert await (await connect(awkward("restless"))).call("it", "go") == "the answer"


@pytest.mark.parametrize(("levels", "names"), [(40, ["deep", "go"]), (60, ["go"]), (5000, ["go"])])
async def test_a_tool_past_the_depth_limit_is_left_out_alone(connect, awkward, levels, names):
    mesh = await connect(awkward(f"deep {levels}"))
    assert await mesh.call("it", "go") == "the answer"
    assert [tool.wire_name for tool in mesh.tools.all()] == names
    assert any("deep is left out" in warning for warning in mesh.servers["it"].warnings) == ("deep" not in names)


@pytest.mark.parametrize("carrier", ["json", "events", "sse"])
async def test_a_deep_tool_breaks_no_list_over_http(connect, http_server, carrier):
    def deep_list(request):
        if request.method != "tools/list":
            return None
        tools = '[{"name":"deep","inputSchema":' + '{"not":' * 5000 + "{}" + "}" * 5000 + '},{"name":"ok"}]'
        message = f'{{"jsonrpc":"2.0","id":{request.fields["id"]},"result":{{"tools":{tools}}}}}'
        if carrier == "sse":
            server.events.put(f"data: {message}\n\n")
            return Reply(202)
        if carrier == "events":
            return Reply(200, f"data: {message}\n\n", {"content-type": "text/event-stream"})
        return Reply(200, message, {"content-type": "application/json"})

    server = http_server(deep_list, sse=carrier == "sse")
    mesh = await connect({"url": server.url})
    assert await mesh.call("it", "ok") == "fine"
    assert "deep is left out" in mesh.servers["it"].warnings[-1]


@given(st.text('[]{}"\\,x'), st.sampled_from([0, 148, 149, 300]))
def test_cutting_keeps_everything_but_the_deep_part(text, depth):
    deep = text
    for _ in range(depth):
        deep = [deep]
    before, kept, after = json.loads(cut_deep_nesting(json.dumps([text, deep, {text: 1}]).encode()))
    assert (before, after) == (text, {text: 1})
    assert (kept == deep) == (depth < 149)


async def test_progress_keeps_a_call_alive_until_the_total_limit(connect, awkward):
    mesh = await connect(awkward())
    connection = core_of(mesh).servers["it"]
    await connection.ready()

    def limit(**seconds):
        connection.configure(connection.config.model_copy(update=seconds))

    limit(timeout=2)
    assert await mesh.call("it", "go", {"do": "progress", "steps": 50}) == "the answer"
    limit(timeout=0.1)
    with pytest.raises(OutcomeUnknownError, match=r"within its timeout of 0\.1 s"):
        await mesh.call("it", "go", {"do": "silence"})
    limit(timeout=60, total_timeout=0.3)
    with pytest.raises(OutcomeUnknownError, match=r"total_timeout of 0\.3 s"):
        await mesh.call("it", "go", {"do": "progress"})
    assert sum(frame.method == "notifications/cancelled" for frame in mesh.frames) == 2


async def test_a_long_line_in_odd_chunks_arrives_intact(connect, awkward):
    mesh = await connect(awkward())
    assert await mesh.call("it", "go", {"do": "large", "unit": "é", "times": 2_000_000}) == "é" * 2_000_000
    assert await mesh.call("it", "go") == "the answer"


async def test_a_frame_past_the_limit_is_refused_over_stdio(connect, awkward):
    mesh = await connect(awkward())
    with pytest.raises(OutcomeUnknownError, match="limit of 64 MiB"):
        await mesh.call("it", "go", {"do": "large", "unit": "x", "times": MAX_FRAME_BYTES + 2**20})
    assert await mesh.call("it", "go") == "the answer"


@pytest.mark.long
@pytest.mark.parametrize("sse", [False, True])
async def test_a_frame_may_be_large_but_not_past_the_limit_over_http(connect, http_server, sse):
    mesh = await connect({"url": http_server(sse=sse).url})
    assert len(await mesh.call("it", "ok", {"size": 3_000_000})) == 3_000_000
    with pytest.raises(OutcomeUnknownError, match="limit of 64 MiB"):
        await mesh.call("it", "ok", {"size": MAX_FRAME_BYTES + 2**20})


@pytest.mark.parametrize("transport", ["websocket", "http"])
async def test_a_frame_past_the_limit_is_refused_from_the_sdks_server(connect, sdk_server, monkeypatch, transport):
    for module in ("websocket", "httpclient"):
        monkeypatch.setattr(f"meshtui.servers.transports.{module}.MAX_FRAME_BYTES", 100_000)
    mesh = await connect(sdk_server(transport) | {"protocol": "legacy"})
    with pytest.raises(OutcomeUnknownError, match="frame over the limit"):
        await mesh.calls.resources("it").prompt("review", {"dish": "x" * 1_000_000})
    assert await mesh.call("it", "add", {"a": 1, "b": 1}) == 2
