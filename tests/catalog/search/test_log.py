import json
from contextlib import closing

import pytest

from meshtui import Mesh
from meshtui.catalog.search.database import database_path, open_database
from meshtui.catalog.search.hints import learn, read_hint
from meshtui.catalog.search.labels import read_labelled
from meshtui.catalog.search.words import MAX_QUERY_CHARACTERS
from meshtui.errors import RefusedError
from meshtui.gateway.tools import AgentTools
from meshtui.workspace.masking import MASK
from meshtui.workspace.paths import Workspace


def database(project):
    return closing(open_database(database_path(Workspace(project.root))))


async def use(mesh, name, **arguments):
    await mesh.raw(*name.split("."), arguments)


@pytest.fixture
def session(project, configure):
    """Runs some work on a Mesh of its own with these `[search]` settings, and closes it, which writes the log."""

    async def session(work, **search):
        configure(**search)
        async with Mesh.open(project.root) as mesh:
            await mesh.tools.settle(None, patience=None)
            return await work(mesh)

    return session


async def test_nothing_is_kept_unless_asked_for(mesh, names):
    await names("rain")
    await use(mesh, "weather.get_forecast")
    assert not database_path(mesh.workspace).exists()


@pytest.mark.long
async def test_each_search_is_labelled_with_what_came_next(project, session):
    async def work(mesh):
        agent = mesh.as_agent("a")
        for query in ("zebra", "rain", "warnings", "pull request"):
            await agent.tools.search(query)
        agent.tools.api(await agent.tools.look_up("get_alerts"))
        await use(agent, "weather.get_forecast", city="Timbuktu")
        await use(agent, "tracker.close_issue")
        await mesh.as_agent("b").tools.search("rain")
        for typed in ("t", "to", "top"):
            await mesh.tools.search(typed, typing=True)
        await use(mesh, "tracker.eventgrid_topics")

    await session(work, log=True)
    rows = json.loads(project.cli("search-report", "--json").stdout)
    assert [(row["query"], row["label"], row["tool"], row["rank"]) for row in rows] == [
        ("zebra", "searched-again", None, None),
        ("rain", "called", "weather/get_forecast", 1),
        ("warnings", "described", "weather/get_alerts", 1),
        ("pull request", "missed", "tracker/close_issue", None),
        ("rain", "nothing", None, None),
        ("top", "called", "tracker/eventgrid_topics", 1),
    ]
    assert not [path for path in project.root.rglob("search.db*") if b"Timbuktu" in path.read_bytes()]
    assert "Nothing was learned" in project.cli("search-report", "--learn").stderr


@pytest.mark.long
async def test_the_users_request_and_each_calls_status_and_time_are_kept(project):
    project.configure({"mock": project.mock | {"env": {"API_KEY": "sk-live-0123456789"}}}, search={"log": True})
    async with Mesh.open(project.root) as mesh:
        tools = AgentTools(mesh.as_agent("a"))
        await tools.call("discover-tools", {"query": "echo", "userRequest": "Try sk-live-0123456789 for me"})
        code = "await mock.echo()\nawait mock.echo()\nawait mesh.raw('mock', 'fail')\nawait mock.bump(n=1)"
        await tools.call("execute-code", {"code": code})
    [row] = json.loads(project.cli("search-report", "--json").stdout)
    assert (row["request"].startswith("Try "), "0123456789" in row["request"]) == (True, False)
    assert [(call["tool"], call["status"], bool(call["seconds"])) for call in row["calls"]] == [
        ("mock/echo", "ok", True),
        ("mock/echo", "ok", True),
        ("mock/fail", "error", True),
        ("mock/bump", "held", False),
    ]
    assert "mock/echo: 2 ok in " in project.cli("search-report").stdout


async def test_a_secret_is_masked_before_a_long_query_is_cut(project):
    project.configure({"mock": project.mock | {"env": {"API_KEY": "sk-live-0123456789"}}}, search={"log": True})
    async with Mesh.open(project.root) as mesh:
        await mesh.search("echo".ljust(MAX_QUERY_CHARACTERS - 16) + "sk-live-0123456789")
    with database(project) as store:
        [item] = read_labelled(store)
    assert item.search.query.split() == ["echo", MASK]


async def test_collection_refuses_an_agent_the_tools_that_it_has_not_found(session):
    async def first(mesh):
        with pytest.raises(RefusedError, match="discover-tools"):
            await use(mesh.as_agent("a"), "weather.get_forecast")
        await use(mesh, "weather.get_forecast")
        await mesh.as_agent("a").tools.search("rain")
        await use(mesh.as_agent("a"), "weather.get_forecast")

    async def later(mesh):
        await use(mesh.as_agent("a"), "weather.get_forecast")
        with pytest.raises(RefusedError):
            await use(mesh.as_agent("b"), "weather.get_forecast")

    await session(first, collect=True)
    await session(later, collect=True)


@pytest.mark.parametrize(("place", "is_kept"), [(1, True), (0, False)])
async def test_a_hint_is_kept_only_where_it_wins_on_held_out_searches(project, session, place, is_kept):
    async def choose(mesh):
        for number in range(15):
            chosen = (await mesh.tools.search(f"issue number{number}")).tools[place]
            await use(mesh, chosen.name)
        return chosen.name

    async def first(mesh):
        return (await mesh.tools.search("issue unseen")).tools[0].name

    chosen = await session(choose, log=True)
    with database(project) as store:
        trial = learn(store, read_labelled(store))
        assert (trial.fitted_on, trial.held_out, trial.wins, bool(read_hint(store))) == (10, 5, is_kept, is_kept)
    assert await session(first) == chosen


async def test_a_damaged_database_does_not_stop_search(project, session):
    database_path(Workspace(project.root)).write_text("not a database" * 100)
    found = await session(lambda mesh: mesh.tools.search("rain"), log=True)
    assert found.tools[0].wire_name == "get_forecast"
    assert "move it away" in found.advice
