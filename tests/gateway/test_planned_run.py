import json

import pytest

from tests.gateway.clients import RawGateway


@pytest.mark.long
def test_a_plan_that_is_approved_from_the_shell_is_carried_out_by_the_gateway(project):
    with RawGateway(project.root) as gateway:
        held = json.loads(gateway.call("execute-code", code="[await mock.bump(tag=tag) for tag in 'é😀']"))
        plan = json.loads(project.cli("plan", held["runId"], "--json").stdout)
        writes = [{"tag": "é"}, {"tag": "😀"}]
        assert ([step["arguments"] for step in plan["steps"]], project.writes) == (writes, [])
        assert project.cli("approve", plan["id"]).returncode == 0
        assert json.loads(gateway.call("get-run", runId=held["runId"], waitSeconds=60))["result"] == writes
    assert project.writes == writes
