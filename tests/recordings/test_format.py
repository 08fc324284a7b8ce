"""Reading and writing a recording's file. The fixture is of a released format, and is never regenerated."""

import json
from pathlib import Path

import pytest

from meshtui import ToolError
from meshtui.errors import ConfigError
from meshtui.servers.recordings.recording import read_recording, recording_path
from meshtui.servers.recordings.writer import RecordingWriter
from meshtui.servers.tap import Frame
from meshtui.workspace.masking import Masker
from tests.recordings.recorded import SHOP, replaying

GOOD = SHOP.read_bytes()
HEADER, HANDSHAKE = GOOD.splitlines(keepends=True)[:2]


async def test_a_recording_of_format_1_replays_whole(project):
    project.configure({"shop": {"command": ["not-installed"]}})
    async with replaying(project, SHOP.parent) as mesh:
        shop = mesh.server("shop")
        assert [await shop.next_ticket() for _ in range(3)] == ["1", "2", "2"]
        assert await mesh.call("shop", "price", {"count": 2.0, "item": "crème"}) == "7 €"
        assert await shop.sign_in(header="Bearer whatever CI has") == "Welcome, •••"
        assert await shop.order() == "ordered"
        assert (mesh.servers["shop"].info.version, mesh.servers["shop"].info.protocol) == ("3.1", "2025-06-18")
        for tool, arguments, message in [
            ("price", {"item": "gold"}, "Not for sale"),
            ("price", {"item": "all"}, "HTTP 504"),
            ("price", {"item": "crème", "count": 3}, '"item":"crème","count":2}}\n  They differ in arguments.count'),
            ("price", {"item": "golf"}, 'nearest is: tools/call .*"gold"'),
            ("sign_in", {"header": "Basic something"}, "no match"),
        ]:
            with pytest.raises(ToolError, match=message):
                await mesh.call("shop", tool, arguments)


@pytest.mark.parametrize(
    "data",
    [
        b"\xef\xbb\xbf" + GOOD.replace(b"\n", b"\r\n"),
        GOOD.decode().encode("utf-16"),
        GOOD.rstrip(),
        GOOD.replace(b"\n", b"\n\n"),
    ],
    ids=["bom-crlf", "utf-16", "no-last-newline", "blank-lines"],
)
def test_a_file_as_other_tools_save_it_reads_the_same(tmp_path, data):
    (path := tmp_path / "shop.jsonl").write_bytes(data)
    assert read_recording(path).text() == read_recording(SHOP).text()


DAMAGE = {
    "line 1: the recording is empty": b"",
    "line 1: this is not the header": HANDSHAKE,
    "line 1: the recording has format version 2": HEADER.replace(b":1", b":2"),
    "line 2: .*cut off": HEADER + '{"method":"é'.encode()[:-1],
    "line 2: .*not JSON": HEADER + HANDSHAKE[:40] + b"\n" + HANDSHAKE,
    "line 2: not UTF-8": HEADER + b'{"method":"\xe9"}\n',
    "line 2: .*merge conflict": HEADER + b"<<<<<<< HEAD\n",
    "line 2: .*not a JSON object": HEADER + b"[]\n",
    "line 2: .*nested too deeply": HEADER + b'{"result":' + b"[" * 500 + b"]" * 500 + b"}\n",
    "line 2: .*a handshake needs": HEADER + b'{"method":"initialize","result":1}\n',
    "line 3: .*one of result": HEADER + HANDSHAKE + b'{"method":"tools/list"}\n',
    "line 3: .*lists of messages": HEADER + HANDSHAKE + b'{"method":"x","result":{},"before":[1]}\n',
}


@pytest.mark.parametrize("message", DAMAGE)
def test_damage_is_named_with_its_file_and_line(tmp_path, message):
    (path := tmp_path / "shop.jsonl").write_bytes(DAMAGE[message])
    with pytest.raises(ConfigError, match=f"shop.jsonl, {message}"):
        read_recording(path)


def test_every_server_id_gets_a_file_of_its_own_inside_the_folder():
    ids = ["my server", "../up", "a/b", "a%2Fb", "a\\b", "c:", "NUL", "con.d", "console", "語" * 128, "語" * 127]
    paths = [recording_path(Path("tapes"), server) for server in ids]
    assert [path.stem for path in paths[:9]] == [
        *("my server", "..%2Fup", "a%2Fb", "a%252Fb", "a%5Cb", "c%3A", "%4EUL", "%63on.d", "console")
    ]
    assert len(set(paths)) == len(ids)
    assert all(path.parent == Path("tapes") and len(path.name.encode()) < 240 for path in paths)


def asked(number, name):
    data = json.dumps({"id": number, "method": "tools/call", "params": {"name": name}}).encode()
    return Frame(0, "shop", "sent", data, len(data), "tools/call", number)


def answered(number, value):
    data = json.dumps({"id": number, "result": {"value": value}}).encode()
    return Frame(0, "shop", "received", data, len(data), "tools/call", number, 0.1)


def record(folder, *frames, mask=None):
    said = []
    writer = RecordingWriter(folder, mask or Masker(), said.append)
    for frame in frames:
        writer.record(frame)
    summary = writer.close()
    return "\n".join([*said, *summary])


def values(folder, name):
    found = read_recording(folder / "shop.jsonl").answers.values()
    return [item.outcome["result"]["value"] for answers in found for item in answers if item.params == {"name": name}]


def test_repeats_are_kept_in_the_order_of_their_requests(tmp_path):
    said = record(tmp_path, *(asked(number, "next") for number in range(4)), *(answered(n, n) for n in (3, 2, 0)))
    assert values(tmp_path, "next") == [0, 2, 3]
    assert "1 call got no answer" in said


def test_recording_again_replaces_only_the_requests_that_it_makes_and_says_so(tmp_path):
    record(tmp_path, asked(1, "a"), answered(1, "old"), asked(2, "a"), answered(2, "older"))
    record(tmp_path, asked(1, "b"), answered(1, "kept"))
    again = (asked(1, "a"), answered(1, "new"), asked(2, "a"), answered(2, "newer"))
    assert "replace different ones for 1 request" in record(tmp_path, *again)
    assert (values(tmp_path, "a"), values(tmp_path, "b")) == (["new", "newer"], ["kept"])
    before = (tmp_path / "shop.jsonl").read_bytes()
    assert "They replace" not in record(tmp_path, *again)
    lost = Frame(0, "shop", "note", b"exited", 6, "tools/call", 1, 0.1, is_error=True)
    assert "got no answer" in record(tmp_path, asked(1, "b"), lost)
    assert (tmp_path / "shop.jsonl").read_bytes() == before
    assert (b"old" in before, [path.name for path in tmp_path.iterdir()]) == (False, ["shop.jsonl"])


def test_a_line_that_a_killed_recorder_cut_is_removed_and_other_damage_is_left_alone(tmp_path):
    (path := tmp_path / "shop.jsonl").write_bytes(GOOD + b'{"method":"tools/ca')
    assert "line 14: was cut off" in record(tmp_path, asked(1, "a"), answered(1, 1))
    assert path.read_text(encoding="utf-8").startswith(read_recording(SHOP).text())
    path.write_bytes(damaged := HEADER + b"nonsense\n" + HANDSHAKE)
    assert "no longer being recorded" in record(tmp_path, asked(1, "a"), answered(1, 1))
    assert path.read_bytes() == damaged


def test_odd_text_is_kept_and_a_secret_is_masked_also_as_a_number(tmp_path):
    mask = Masker()
    mask.add(["12345678"])
    odd = "half \ud83d, a \u2028 and a \x85"
    record(tmp_path, asked(1, "a"), answered(1, [odd, 12345678, "pin 12345678", 7]), mask=mask)
    assert values(tmp_path, "a") == [[odd, "•••", "pin •••", 7]]
    assert len((tmp_path / "shop.jsonl").read_text(encoding="utf-8").splitlines()) == 2
