import json

import pytest
from typer.testing import CliRunner

from meshtui.cli.app import app
from meshtui.errors import ArgumentError, UnknownNameError
from tests.mocks.sdk_server import PICTURE
from tests.support import scripted


@pytest.fixture
def command(project, sdk_server):
    project.configure({"kitchen": sdk_server("http"), "plain": scripted()})
    return lambda *words: CliRunner().invoke(app, ["-C", str(project.root), *words], catch_exceptions=False)


@pytest.mark.parametrize("protocol", ["auto", "legacy"])
async def test_snippets_use_resources_and_prompts(connect, sdk_server, protocol):
    mesh = await connect(sdk_server("http") | {"protocol": protocol}, plain=scripted())
    report = await mesh.run(
        """[
            [item["uri"] for item in await mesh.resources("it")],
            [item["uriTemplate"] for item in await mesh.templates("it")],
            await mesh.read_resource("it", "recipe://book/soup"),
            [item["name"] for item in await mesh.prompts("it")],
            (await mesh.prompt("it", "review", {"dish": "soup"}))[0]["content"]["text"],
            await mesh.resources("plain"),
        ]"""
    )
    assert report.result == [
        ["menu://today", "menu://photo"],
        ["recipe://book/{dish}"],
        "How to make soup",
        ["review"],
        "Write a kind review of soup",
        [],
    ]


def test_lists_cover_every_server(command):
    listed = json.loads(command("resources", "--json").stdout)
    assert [(item["server"], item.get("uri") or item["uriTemplate"]) for item in listed] == [
        ("kitchen", "menu://today"),
        ("kitchen", "menu://photo"),
        ("kitchen", "recipe://book/{dish}"),
    ]
    assert command("prompts").stdout == "kitchen  review dish= [tone=]  Asks for a review.\n"


def test_a_dead_server_fails_the_list_but_hides_no_other(command, project, sdk_server):
    project.configure({"kitchen": sdk_server("http"), "dead": {"command": "no-such-program"}})
    done = command("resources")
    assert (done.exit_code, "menu://today" in done.stdout, "dead: command not found" in done.stderr) == (1, True, True)


def test_read_prints_text_and_saves_the_rest(command, project):
    assert command("read", "kitchen", "menu://today").stdout == "soup\nbread\n"
    assert command("read", "kitchen", "recipe://book/{dish}", "dish=pea soup").stdout == "How to make pea soup\n"
    assert "image-photo.png" in command("read", "kitchen", "menu://photo").stderr
    command("read", "kitchen", "menu://photo", "--out", str(project.root / "mine.png"))
    assert [(project.root / name).read_bytes() for name in ("image-photo.png", "mine.png")] == [PICTURE] * 2


def test_prompt_prints_its_messages(command):
    assert command("prompt", "kitchen", "review", "dish=a=b", "tone=dry").stdout == "Write a dry review of a=b\n"
    assert json.loads(command("prompt", "kitchen", "review", "dish=x", "--json").stdout)[0]["role"] == "user"


def test_arguments_are_completed(command):
    assert command("prompt", "kitchen", "review", "dish=sou", "--complete", "dish").stdout == "soup\nsouffle\n"
    assert command("read", "kitchen", "recipe://book/{dish}", "dish=b", "--complete", "dish").stdout == "bread\n"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["prompt", "kitchen", "reveiw"], "Did you mean review"),
        (["prompt", "kitchen", "review"], "needs dish=VALUE"),
        (["prompt", "kitchen", "review", "dish=x", "tones=dry"], "Did you mean tone"),
        (["read", "kitchen", "recipe://book/{dish}"], "needs dish=VALUE"),
    ],
)
def test_a_mistake_is_named(command, words, message):
    with pytest.raises((ArgumentError, UnknownNameError), match=message):
        command(*words)


def test_json_holds_the_contents_as_they_were_sent(command):
    [item] = json.loads(command("read", "kitchen", "menu://today", "--json").stdout)
    assert (item["uri"], item["text"]) == ("menu://today", "soup\nbread")
