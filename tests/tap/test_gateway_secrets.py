import pytest

from meshtui.events import Events
from meshtui.tap.secrets import SecretTools
from meshtui.workspace.config.source import ConfigSource
from meshtui.workspace.paths import Workspace
from tests.tap.taps import call, line
from tests.tap.test_reader import read


@pytest.mark.parametrize(("rule", "kept"), [("secret", 0), ("write", 4)])
def test_a_tap_in_front_of_a_gateway_keeps_no_run_that_may_have_a_secret(project, rule, kept):
    project.configure(rules={"vault": rule})
    frames = read(
        ("client", call(1, "execute-code")),
        ("server", line(id=1, result={"content": "hidden"})),
        ("server", line(id=1, method="elicitation/create", params={"message": "hidden"})),
        ("client", line(id=1, result={"content": "hidden"})),
        ("client", call(2, "get-run")),
        ("server", line(id=2, result={"content": "hidden"})),
        ("client", call(3, "discover-tools", query="shown")),
        secret_tools=SecretTools(ConfigSource(Workspace(project.root), Events()), "meshtui"),
    )
    assert (sum(b"hidden" in frame.data for frame in frames), b"shown" in frames[-1].data) == (kept, True)
