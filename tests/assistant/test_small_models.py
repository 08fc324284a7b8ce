import json

import pytest

from meshtui import Mesh
from meshtui.assistant.conversation import Conversation
from meshtui.assistant.fences import calls_in
from meshtui.assistant.settings import resolve
from tests.assistant.scripted_model import Reply

REFUSAL = Reply("registry.ollama.ai/library/scripted:latest does not support tools", status=400)


def fenced(code):
    return f"```python\n{code}\n```"


def notices(conversation):
    return [entry.text for entry in conversation.transcript.entries if entry.kind == "notice"]


@pytest.mark.parametrize(
    ("text", "codes"),
    [
        ("So:\r\n```Python\r\n1\r\n```", ["1\n"]),
        ("1. Run\n   ```py\n   if a:\n       b\n   ```\n", ["if a:\n    b\n"]),
        ("````python\n'''\n```\n'''\n````", ["'''\n```\n'''\n"]),
        ("```python\nawait a.delete()\n", []),
        ("```python\nawait a.delete()", []),
        ("The page says:\n> ```python\n> 1\n> ```", []),
        ("```json\n1\n```\n```\n2\n```\n```python\n\n```", []),
    ],
)
def test_only_a_closed_python_block_of_the_models_own_is_a_snippet(text, codes):
    assert calls_in(text) == [("execute-code", {"code": code}) for code in codes]


async def test_a_model_with_no_tool_calling_works_through_the_same_gate(project, model):
    project.configure(rules={"crash": "deny"}, assistant=model.settings("ollama"))
    model.replies += [
        REFUSAL,
        Reply("```search\nbump\n```"),
        Reply("```api\nmock.bump\n```"),
        Reply(f"{fenced('await mock.bump(n=1)')}\nThen:\n{fenced('await mock.bump(n=2)')}"),
        Reply("It waits."),
        Reply("Done."),
    ]
    async with Mesh.open(project.root) as mesh:
        conversation = Conversation(mesh)
        await conversation.ask(resolve(mesh), "Bump it, and do not let it go down.")
        calls = [(entry.tool, entry.state) for entry in conversation.transcript.entries if entry.kind == "call"]
        assert calls == [("discover-tools", "completed"), ("get-tool-apis", "completed"), ("execute-code", "pending")]
        assert ("async def bump" in model.requests[1], "crash" in model.requests[1]) == (True, False)
        assert ("Not run" in model.requests[-1], project.writes) == (True, [])
        [proposal] = mesh.proposals.of_run(conversation.transcript.unfinished[0])
        await mesh.proposals.approve(proposal.id)
        await conversation.wait_for_a_run()
        await conversation.go_on(resolve(mesh))
    assert (project.writes, len(notices(conversation))) == ([{"n": 1}], 1)
    assert ["tools" in json.loads(request) for request in model.requests] == [True] + [False] * 5


@pytest.mark.parametrize(("setting", "ability"), [(True, "tools"), (False, "tools"), (True, "vision")])
async def test_fenced_code_is_run_only_for_a_model_with_no_tool_calling(project, model, mesh, setting, ability):
    project.configure(assistant=model.settings("ollama", tool_calling=setting))
    model.shown = {"capabilities": ["completion", ability]}
    model.replies += [Reply(fenced("6 * 7000")), Reply("Done.")]
    await Conversation(mesh).ask(resolve(mesh), "How many?")
    assert ("42000" in model.requests[-1]) is not (setting and ability == "tools")


async def test_ollamas_own_context_size_is_learned_and_the_warning_comes_before_the_cut(project, model, mesh):
    project.configure(assistant=model.settings("ollama", context_tokens=100_000))
    model.context_length = 4096
    model.replies += [Reply("Yes.")] * 4
    sent_at_warning = []
    conversation = Conversation(
        mesh, on_change=lambda entry: entry.kind == "notice" and sent_at_warning.append(len(model.requests))
    )
    for question in ("Short?", "word " * 1400, "Short?", "word " * 2000):
        await conversation.ask(resolve(mesh), question)
    assert (conversation.transcript.context_tokens, sent_at_warning) == (4096, [1, 3])
    assert ["will soon drop" in text for text in notices(conversation)] == [True, False]


async def test_a_context_that_was_made_larger_has_its_own_warning(project, model, mesh):
    project.configure(assistant=model.settings("ollama"))
    model.replies += [Reply("Yes.")] * 3
    conversation = Conversation(mesh)
    for size, words in ((4096, 2000), (8192, 1), (8192, 3000)):
        model.context_length = size
        await conversation.ask(resolve(mesh), "word " * words)
    assert ["holds 8,192" in text for text in notices(conversation)] == [False, True]
    assert "will soon drop" in notices(conversation)[1]
