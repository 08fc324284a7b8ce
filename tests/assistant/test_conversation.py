import asyncio
import json
import socket

import pytest

from meshtui import Mesh
from meshtui.assistant import settings
from meshtui.assistant.conversation import Conversation
from meshtui.assistant.errors import ModelError
from meshtui.assistant.settings import resolve
from meshtui.errors import UsageError
from tests.assistant.scripted_model import Reply, running
from tests.support import until

KEY = "sk-test-0123456789"
PROVIDERS = ["openai", "ollama", "anthropic", "gemini"]
PICTURE = "await mock.reply(result={'content': [{'type': 'image', 'mimeType': 'image/png', 'data': 'iVBORw0KGgo='}]})"


def kinds(conversation):
    return [entry.kind for entry in conversation.transcript.entries]


@pytest.mark.long
@pytest.mark.parametrize("provider", PROVIDERS)
async def test_each_provider_streams_thinking_calls_and_text(project, model, mesh, monkeypatch, provider):
    monkeypatch.setenv("MODEL_KEY", KEY)
    name = {"anthropic": "claude-sonnet-4-6", "gemini": "gemini-flash-latest"}.get(provider, "scripted")
    project.configure(assistant=model.settings(provider, api_key="${MODEL_KEY}", context_tokens=8000, model=name))
    model.replies += [running("(await mock.echo(a=41))['a'] + 1000", thinking="Let me see."), Reply("It is so.")]
    seen = []
    conversation = Conversation(mesh, on_change=lambda entry: seen.append(entry.text))
    await conversation.ask(resolve(mesh), "What is it?")
    assert kinds(conversation) == ["question", "thinking", "call", "text"]
    assert (seen[1:3], seen[-2:]) == (["Let m", "Let me see."], ["It i", "It is so."])
    assert all(word in model.requests[0] for word in ("add-augmentation", "three steps", "What is it?"))
    assert ("1041" in model.requests[1], KEY in model.headers[0]) == (True, True)
    assert (conversation.transcript.tokens, conversation.transcript.context_tokens) == (1234, 8000)


@pytest.mark.parametrize(
    "provider", ["openai", *(pytest.param(name, marks=pytest.mark.long) for name in ("anthropic", "gemini"))]
)
async def test_failures_are_named_and_the_conversation_is_kept(project, model, mesh, monkeypatch, provider):
    monkeypatch.setenv("MODEL_KEY", KEY)
    conversation = Conversation(mesh)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        project.configure(assistant=model.settings(provider, url=f"http://127.0.0.1:{closed.getsockname()[1]}"))
        with pytest.raises(ModelError, match="could not be reached"):
            await conversation.ask(resolve(mesh), "Still there?")
    project.configure(assistant=model.settings(provider, api_key="${MODEL_KEY}"))
    for status, cause in {401: r"refused the key(?s:.*)MODEL_KEY", 429: "rate limit", 404: "has no model"}.items():
        model.replies.append(Reply(f"no use for {KEY}", status=status))
        with pytest.raises(ModelError, match=cause) as raised:
            await conversation.ask(resolve(mesh))
        assert KEY not in str(raised.value)
    model.replies.append(Reply("Yes."))
    await conversation.ask(resolve(mesh))
    assert (model.requests[-1].count("Still there?"), conversation.transcript.is_unanswered) == (1, False)


async def test_a_write_waits_in_review_and_the_conversation_goes_on_after_a_restart(project, model, tmp_path):
    model.replies += [running("await mock.bump(n=7)"), Reply("It waits."), Reply("Done.")]
    async with Mesh.open(project.root) as mesh:
        await Conversation(mesh, file=tmp_path / "kept.json").ask(resolve(mesh), "Bump it.")
    async with Mesh.open(project.root) as mesh:
        conversation = Conversation(mesh, file=tmp_path / "kept.json")
        [proposal] = mesh.proposals.pending()
        assert (proposal.agent, project.writes) == ("ask (scripted)", [])
        await asyncio.gather(conversation.wait_for_a_run(), mesh.proposals.approve(proposal.id))
        await conversation.go_on(resolve(mesh))
    messages = json.loads(model.requests[-1])["messages"]
    assert (messages[1]["content"], '"result":{"n":7}' in messages[-1]["content"]) == ("Bump it.", True)
    assert (conversation.transcript.entries[-1].text, conversation.transcript.unfinished) == ("Done.", [])


async def test_stopping_ends_the_run_and_leaves_no_call_unanswered(model, mesh):
    model.replies += [running("await mock.slow(seconds=25)"), Reply("Fine.")]
    conversation = Conversation(mesh)
    asking = asyncio.create_task(conversation.ask(resolve(mesh), "Go."))
    await until(lambda: mesh.history.recent(1))
    asking.cancel()
    await until(lambda: mesh.history.recent(1)[0].status == "cancelled")
    await conversation.ask(resolve(mesh), "Never mind.")
    roles = [message["role"] for message in json.loads(model.requests[-1])["messages"]]
    assert roles[1:] == ["user", "assistant", "tool", "user"]


async def test_steps_are_capped_and_malformed_calls_are_answered(project, model, mesh):
    project.configure(assistant=model.settings(max_steps=2))
    model.replies += [Reply(calls=[("execute-code", "{not json"), ("invented", {})]) for _ in range(5)]
    conversation = Conversation(mesh)
    with pytest.raises(ModelError, match="after 2 steps"):
        await conversation.ask(resolve(mesh), "Loop.")
    assert (len(model.requests), "no tool named invented" in model.requests[1]) == (2, True)


async def test_images_reach_the_model_unless_it_refuses_them(model, mesh):
    model.replies += [running(PICTURE), Reply("No images.", status=400), Reply("I see nothing.")]
    await Conversation(mesh).ask(resolve(mesh), "Look.")
    assert ["data:image/png" in request for request in model.requests] == [False, True, False]


async def test_a_secret_result_is_not_kept_on_disk(project, model, tmp_path):
    mock = project.mock | {"env": {"WORDS": "correct-horse"}, "tools": {"env": "secret"}}
    project.configure({"mock": mock}, assistant=model.settings())
    model.replies += [running("await mock.env(name='WORDS')"), Reply("It waits."), Reply("It is correct-horse.")]
    async with Mesh.open(project.root) as mesh:
        conversation = Conversation(mesh, file=tmp_path / "kept.json")
        await conversation.ask(resolve(mesh), "Read it.")
        await asyncio.gather(conversation.wait_for_a_run(), mesh.proposals.approve(mesh.proposals.pending_ids()[0]))
        await conversation.go_on(resolve(mesh))
    assert "correct-horse" in model.requests[-1]
    assert "correct-horse" not in (tmp_path / "kept.json").read_text()


async def test_a_providers_usual_key_is_not_sent_to_another_address(model, mesh, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    model.replies.append(Reply("Hello."))
    await Conversation(mesh).ask(resolve(mesh), "Hello.")
    assert KEY not in model.headers[0]


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"model": ""}, "No model"), ({"api_key": "${UNSET_KEY}"}, "UNSET_KEY"), ({"api_key": KEY}, "name a variable")],
)
async def test_what_is_missing_from_the_settings_is_named(project, model, mesh, change, cause):
    project.configure(assistant=model.settings() | change)
    with pytest.raises(UsageError, match=cause):
        resolve(mesh)


async def test_without_the_extra_the_message_says_how_to_get_it(mesh, monkeypatch):
    monkeypatch.setattr(settings, "has_extra", lambda name: False)
    with pytest.raises(UsageError, match=r"Run: .*\[assistant"):
        resolve(mesh)
