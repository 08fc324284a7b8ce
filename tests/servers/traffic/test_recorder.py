import json
import subprocess
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from meshtui import Mesh
from meshtui.calls.resending import EditedRequest
from meshtui.errors import ToolError, UsageError
from meshtui.servers.tap import Frame
from meshtui.servers.traffic import recorder
from meshtui.servers.traffic.log import TrafficFilter, TrafficLog
from meshtui.servers.traffic.stream_masking import MaskedStream
from meshtui.workspace.masking import MASK, Masker
from meshtui.workspace.paths import Workspace
from meshtui.workspace.store import Store
from tests.support import MESHTUI, scripted, until

SECRET = "sk-live-0123456789s"


def masker(*secrets):
    mask = Masker()
    mask.add(secrets)
    return mask


def frame(kind, data, **fields):
    return Frame(time.time(), "mock", kind, data, len(data), **fields)


def stored(log, **wanted):
    return list(log.frames(TrafficFilter(**wanted), through=log.newest()))


def record(folder, frames):
    log = TrafficLog(folder / "traffic.db")
    writer = recorder.Recorder(log.path, masker(SECRET), "cli", pytest.fail)
    for item in frames:
        writer.record(item)
    writer.close()
    return log


async def test_a_call_is_stored_with_its_answer_by_the_time_the_mesh_closes(project):
    async with Mesh.open(project.root) as mesh:
        await mesh.call("mock", "bump", {"n": 7})
        with pytest.raises(ToolError):
            await mesh.call("mock", "fail", {"message": "no luck"})
    log = TrafficLog.of(Workspace(project.root))
    good, bad = log.exchanges(TrafficFilter(method="tools/call"), 10)
    request, answer = log.exchange(good.number)
    assert request.message["params"]["arguments"] == {"n": 7}
    assert (answer.request, answer.size, answer.method) == (request.number, good.answer_size, "tools/call")
    assert log.exchanges(TrafficFilter(method="call", errors=True), 10) == [bad]
    assert log.exchanges(TrafficFilter(text="NO LUCK"), 10) == [bad]
    assert log.exchanges(TrafficFilter(server="other"), 10) == []
    assert [json.loads(line)["kind"] for line in log.export(TrafficFilter(text="no luck")).splitlines()] == [
        "sent",
        "received",
    ]


async def test_secrets_never_reach_the_file(project, monkeypatch):
    monkeypatch.setenv("TOKEN", SECRET)
    project.configure({"mock": scripted() | {"env": {"TOKEN": "${TOKEN}"}, "tools": {"bump": "secret"}}})
    async with Mesh.open(project.root) as mesh:
        assert await mesh.call("mock", "env", {"name": "TOKEN"}) == SECRET
        await mesh.call("mock", "bump", {"tag": "the vault code"})
    log = TrafficLog.of(Workspace(project.root))
    assert [item.kept for item in stored(log, method="tools/call")] == ["whole", "whole", "nothing", "nothing"]
    on_disk = b"".join(path.read_bytes() for path in log.path.parent.glob("traffic.db*"))
    assert MASK.encode() in on_disk
    assert SECRET.encode() not in on_disk
    assert b"vault code" not in on_disk


def test_each_side_has_its_own_request_ids(tmp_path):
    log = record(
        tmp_path,
        [
            frame("sent", b"{}", method="tools/call", request_id=1),
            frame("received", b"{}", method="elicitation/create", request_id=1),
            frame("sent", b"{}", request_id=1),
            frame("http", b"{}", request_id=1),
            frame("received", b"{}", method="tools/call", request_id="1", seconds=2.0),
        ],
    )
    assert [item.request for item in stored(log)] == [None, None, 2, 1, 1]
    assert [row.method for row in log.exchanges(TrafficFilter(), 10)] == ["tools/call", "elicitation/create"]


@given(st.lists(st.sampled_from(["a", "é", "\n", "sk-", "s", SECRET, SECRET + "-more", "two\nline key"])), st.data())
def test_a_stream_is_masked_alike_wherever_it_is_split(words, data):
    mask, text = masker(SECRET, SECRET + "-more", "two\nline key"), "".join(words) + "."
    stream, rest, pieces = MaskedStream(mask), text.encode(), []
    while rest:
        cut = data.draw(st.integers(1, 25))
        pieces += [stream.feed(rest[:cut]), stream.pause() if cut % 2 else ""]
        rest = rest[cut:]
    assert "".join(pieces) + stream.end() == mask(text)


def test_stderr_is_joined_masked_and_flushed(tmp_path):
    chunks = [f"key={SECRET[:9]}", f"{SECRET[9:]}\nand {SECRET[:12]}"]
    log = record(tmp_path, [frame("stderr", chunk.encode()) for chunk in chunks])
    assert "".join(item.text for item in stored(log)) == f"key={MASK}\nand {MASK}"


def test_a_large_frame_keeps_its_true_size_and_no_part_of_a_secret(tmp_path):
    data = b"x" * (recorder.MAX_STORED_FRAME_BYTES - 12) + SECRET.encode() + b"y" * 1000
    (item,) = stored(record(tmp_path, [frame("received", data)]))
    assert (item.size, item.kept, set(item.text)) == (len(data), "start", {"x"})


def test_the_oldest_frames_go_when_there_are_too_many_or_too_large(tmp_path, monkeypatch):
    monkeypatch.setattr(recorder, "FRAMES_KEPT", 300)
    monkeypatch.setattr(recorder, "BYTES_KEPT", 10_000)
    record(tmp_path, [frame("junk", b"x")] * 200)
    assert [item.number for item in stored(record(tmp_path, [frame("junk", b"x")] * 250))] == list(range(151, 451))
    assert [item.size for item in stored(record(tmp_path, [frame("junk", b"x" * 3000)] * 5))] == [3000] * 3


def test_a_damaged_file_is_reported_once(tmp_path):
    (tmp_path / "traffic.db").write_text("not a database, and long enough to be noticed" * 10)
    failures = []
    writer = recorder.Recorder(tmp_path / "traffic.db", Masker(), "cli", failures.append)
    writer.record(frame("junk", b"x"))
    writer.close()
    assert len(failures) == 1
    assert "traffic.db" in failures[0]


async def test_a_request_is_sent_again_with_arguments_that_the_schema_forbids(mesh, project):
    await mesh.call("mock", "bump", {"n": 1})
    request, _ = await until(lambda: (found := stored(mesh.traffic, method="tools/call"))[1:] and found)
    text = json.dumps(EditedRequest.of(request).to_json())
    assert "progressToken" not in text
    await mesh.resend("mock", EditedRequest.parse(text.replace('"n": 1', '"n": "one"')))
    assert project.writes == [{"n": 1}, {"n": "one"}]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (f'{{"method": "a", "params": {{"key": "{MASK}"}}}}', "stands for a secret"),
        ('{"method": "a", "params": {"n": 1e999}}', "Not valid JSON"),
        ('{"method": "a",', "Not valid JSON"),
        ("[]", "has the form"),
    ],
)
def test_a_request_that_cannot_be_sent_is_refused(text, complaint):
    with pytest.raises(UsageError, match=complaint):
        EditedRequest.parse(text)


def test_the_command_prints_stored_frames_and_then_follows_another_process(project):
    folder = Workspace(project.root).state_folder
    record(folder, [frame("junk", b"warming up"), frame("note", b"first", is_error=True)])
    assert [json.loads(line)["kind"] for line in project.cli("traffic").stdout.splitlines()] == ["junk", "note"]
    command = [*MESHTUI, "-C", str(project.root), "traffic", "--follow", "--errors"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            assert json.loads(process.stdout.readline())["text"] == "first"
            record(folder, [frame("junk", b"skipped"), frame("note", b"second", is_error=True)])
            assert json.loads(process.stdout.readline())["text"] == "second"
        finally:
            process.terminate()


def test_batches_of_any_size_share_a_few_statements(tmp_path, monkeypatch):
    """SQLite keeps each that it has prepared, so one for each size would make a gateway's memory creep."""
    statements, execute = set(), Store.execute

    def spy(self, sql, *parameters):
        statements.add(sql)
        return execute(self, sql, *parameters)

    monkeypatch.setattr(Store, "execute", spy)
    sizes = range(1, 300, 23)
    for size in sizes:
        log = record(tmp_path, [frame("note", b"%d" % number) for number in range(size)])
    assert log.newest() == sum(sizes)
    assert 0 < sum(sql.startswith("INSERT INTO frames") for sql in statements) <= 5
