import json

import pytest

from tests.mocks.verbatim import answer
from tests.servers.broken import calling, verbatim


@pytest.mark.long
def test_numbers_that_json_lacks_are_printed_as_strings(project):
    line = answer({"content": [], "structuredContent": {"a": ["$"]}}).replace('"$"', "NaN, -Infinity, 1e999, 1.5")
    project.configure({"it": verbatim(calling(line))})
    for flags in (["--json"], []):
        assert json.loads(project.cli("call", "it", "it", *flags).stdout) == {
            "a": ["NaN", "-Infinity", "Infinity", 1.5]
        }
    frames = project.cli("traffic", "--method", "tools/call").stdout.splitlines()
    assert [json.loads(frame, parse_constant=pytest.fail) for frame in frames]


async def test_half_a_surrogate_pair_in_a_result_becomes_the_replacement_character(mesh):
    result = {"content": [{"type": "text", "text": '["cut \\ud83d", "whole \\ud83d\\ude00"]'}]}
    report = await mesh.run("await mock.reply(result=result)", inputs={"result": result})
    assert report.result == ["cut \ufffd", "whole 😀"]
