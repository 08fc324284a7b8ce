"""A recorded task, replayed to clients that follow tasks and to those that do not."""

import pytest

from meshtui.errors import ServerError
from meshtui.servers.protocol.versions import META, MODERN_VERSION
from meshtui.servers.recordings.matching import Matcher
from meshtui.servers.recordings.player import Player
from meshtui.servers.recordings.recording import read_recording
from tests.recordings.recorded import recording, replaying
from tests.servers.unhurried import unhurried

DONE, BROKEN, STOPPED = ({"steps": ["working", last]} for last in ("completed", "failed", "cancelled"))
ASKING = {"steps": ["ask"]}
NEWER = {"_meta": {f"{META}protocolVersion": MODERN_VERSION, f"{META}clientCapabilities": {}}}


@pytest.mark.parametrize("modern", [False, True], ids=["older", "newer"])
async def test_a_recorded_task_gives_its_outcome_to_any_client(project, modern):
    project.configure({"it": unhurried(project, modern=modern)})
    for opened in (recording, replaying):
        async with opened(project) as mesh:
            assert await mesh.call("it", "job", DONE) == "finished"
            assert await mesh.call("it", "job", ASKING) == {"action": "decline"}
            for arguments, cause in ((BROKEN, "The oven broke"), (STOPPED, "cancelled its task")):
                with pytest.raises(ServerError, match=cause):
                    await mesh.call("it", "job", arguments)
    path = project.root / "tapes" / "it.jsonl"
    path.write_text(path.read_text().replace('"pollInterval":10,', '"pollInterval":9000,'))
    sent = []
    player = Player(Matcher(read_recording(path)), sent.append)
    player.receive({"id": 0, "method": "initialize", "params": {"capabilities": {"elicitation": {}}}})

    def call(arguments, **more):
        player.receive({"id": 1, "method": "tools/call", "params": {"name": "job", "arguments": arguments, **more}})
        return sent[-1]

    for generation in ({}, NEWER):
        assert call(DONE, **generation)["result"]["content"][0]["text"] == "finished"
        assert call(BROKEN, **generation)["error"]["message"] == "The oven broke"
        assert "last status is cancelled" in call(STOPPED, **generation)["error"]["message"]
    question = call(ASKING)
    player.receive({"id": question["id"], "result": {"action": "cancel"}})
    assert (question["params"]["message"], "decline" in str(sent[-1]["result"])) == ("What now?", True)
    if not modern:
        assert call(DONE, task={"ttl": 60_000})["result"]["task"]["pollInterval"] == 10
