import json
import subprocess
import sys

import pytest

from meshtui.editor.export import export_script
from meshtui.errors import UsageError

SNIPPET = '''\
# A comment that stays.
from math import *
import asyncio
total: int = 0
text = """a {brace}
  b"""

async def count(n):
\tglobal total
\ttotal += (await myMock.echo({"n": n}))["n"]

await count(2)
try:
    await my_mock.fail()
except ToolError:
    total += 10
my_mock = await asyncio.gather(my_mock.echo(a=1), mesh.call("my-mock", "echo", {"b": 2}))
word = "é"; ([total, text, my_mock,
  floor(1.5), word, nan, {"low": -inf}])  # the result
'''


def value_of(code, root):
    scope = {"__name__": "exported"}
    exec(export_script(code, root, {}), scope)
    return scope["snippet"](None)


def test_an_exported_snippet_runs_by_itself(project, tmp_path):
    project.configure({"my-mock": project.mock})
    script = export_script(SNIPPET, project.root, {"my_mock": "my-mock", "unused": "gone"})
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, encoding="utf-8", check=False
    )
    assert done.stderr == ""
    assert json.loads(done.stdout) == [12, "a {brace}\n  b", [{"a": 1}, {"b": 2}], 1, "é", "NaN", {"low": "-Infinity"}]
    assert "# A comment that stays." in script and "# the result" in script


@pytest.mark.parametrize(
    ("code", "value"),
    [("", None), ("# only this", None), ("x = 1", None), ("if True:\r\n  return 1\r\n2", 1), ("1, 2", (1, 2))],
)
async def test_the_result_is_a_return_or_the_last_expression(tmp_path, code, value):
    assert await value_of(code, tmp_path) == value


@pytest.mark.parametrize(("code", "why"), [("1\nx = (", "line 2"), ("await mesh.prompts('a')", "mesh.prompts")])
def test_what_cannot_be_exported_is_refused_with_its_line(tmp_path, code, why):
    with pytest.raises(UsageError, match=why):
        export_script(code, tmp_path, {})
