import asyncio
import shutil
import threading

import pytest

from meshtui import Mesh
from meshtui.catalog.search import semantic, service
from meshtui.catalog.search.model_files import DEFAULT_MODEL, model_folder
from meshtui.errors import MeshError
from meshtui.events import IndexProgress, Notice
from meshtui.extras import install_command
from tests.support import core_of, until


@pytest.fixture
def progress(mesh):
    events = []
    mesh.events.subscribe(IndexProgress, events.append)
    return events


@pytest.fixture
def choose(mesh, configure):
    def choose(**search):
        configure(**search)
        mesh.config.refresh()

    return choose


@pytest.fixture
def fetched(monkeypatch):
    """The names that a hub was asked for. It has none of them."""
    names = []

    def fetch(name, folder):
        names.append(name)
        raise MeshError(f"{name} could not be fetched.")

    monkeypatch.setattr(semantic, "fetch", fetch)
    return names


async def test_a_short_command_waits_for_the_model_and_vectors_are_cached(project, model, choose, names, progress):
    assert await names("umbrella") == []
    choose(model=str(model))
    assert await names("umbrella") == ["get_forecast"]
    assert (progress[0], progress[-1]) == (IndexProgress(0, 8), IndexProgress(8, 8))
    async with Mesh.open(project.root) as later:
        later.events.subscribe(IndexProgress, progress.append)
        progress.clear()
        assert await names("umbrella", later) == ["get_forecast"]
        assert progress == []


async def test_an_example_question_is_found_by_meaning_and_is_all_that_is_read_again(
    mesh, model, choose, names, progress
):
    choose(model=str(model))
    assert await names("dinner") == []
    await mesh.add_note("weather.get_alerts", "## Example Questions\n- lunch outside?")
    assert await names("dinner") == ["get_alerts"]
    assert progress[-1] == IndexProgress(1, 1)


async def test_a_lasting_host_answers_by_words_until_the_model_is_ready(mesh, model, choose, names, monkeypatch):
    from meshtui.catalog.search import vectors

    release, embed = threading.Event(), vectors._embed
    monkeypatch.setattr(vectors, "_embed", lambda *arguments: release.wait() and embed(*arguments))
    monkeypatch.setattr(service, "PATIENCE_SECONDS", 0)
    choose(model=str(model))
    core_of(mesh).search.start()
    try:
        early = await mesh.tools.search("umbrella warnings")
    finally:
        release.set()
    assert [tool.wire_name for tool in early.tools] == ["get_alerts"]
    assert "still reading" in early.advice
    while "get_forecast" not in await names("umbrella"):
        pass


async def test_an_idle_host_indexes_unasked(mesh, model, choose, progress, monkeypatch):
    monkeypatch.setattr(service, "IDLE_SECONDS", 0.05)
    choose(model=str(model))
    core_of(mesh).search.start()
    assert await until(lambda: IndexProgress(8, 8) in progress)


@pytest.fixture
def hub(model, monkeypatch):
    """A hub that gives the miniature model once it is released."""
    release = threading.Event()

    def fetch(name, folder):
        if release.wait(60):
            shutil.copytree(model, folder, dirs_exist_ok=True)

    monkeypatch.delenv("HF_HUB_OFFLINE")
    monkeypatch.setattr(semantic, "fetch", fetch)
    yield release
    release.set()


@pytest.fixture
def notices(mesh):
    texts = []
    mesh.events.subscribe(Notice, lambda notice: texts.append(notice.text))
    return texts


async def test_the_extra_turns_it_on_with_a_notice_unless_the_config_says_words(hub, choose, names, notices):
    hub.set()
    choose(mode="words")
    assert await names("umbrella") == notices == []
    choose()
    assert await names("umbrella") == await names("umbrella") == ["get_forecast"]
    assert [text.split()[:2] for text in notices] == [["Downloading", DEFAULT_MODEL]]


async def test_a_lasting_host_does_not_wait_for_the_download(mesh, hub, names, monkeypatch):
    monkeypatch.setattr(service, "PATIENCE_SECONDS", 600)
    core_of(mesh).search.start()
    assert "still downloading" in (await mesh.tools.search("umbrella")).advice
    hub.set()
    while "get_forecast" not in await names("umbrella"):
        await asyncio.sleep(0.01)


async def test_a_silent_hub_holds_up_one_short_command_briefly(project, hub, names, notices, monkeypatch):
    monkeypatch.setattr(semantic, "ANSWER_SECONDS", 0.01)
    assert await names("rain") == ["get_forecast"]
    assert "goes on by words" in notices[-1]
    async with Mesh.open(project.root) as later:
        later.events.subscribe(Notice, notices.append)
        assert await names("rain", later) == ["get_forecast"]
    assert len(notices) == 2


async def test_a_failed_download_is_told_once_and_search_goes_on(model, names, notices, fetched, monkeypatch):
    monkeypatch.delenv("HF_HUB_OFFLINE")
    assert await names("rain") == await names("rain") == ["get_forecast"]
    assert (fetched, len(notices), "could not be fetched" in notices[1]) == ([DEFAULT_MODEL], 2, True)


async def test_offline_nothing_is_fetched_but_a_model_that_is_there_is_used(mesh, model, names, fetched):
    assert await names("umbrella") == fetched == []
    shutil.copytree(model, model_folder(DEFAULT_MODEL, mesh.workspace.root))
    assert await names("umbrella") == ["get_forecast"]


async def test_what_is_asked_for_and_unavailable_is_reported(mesh, model, choose, fetched, monkeypatch):
    async def advice(**search):
        choose(**search)
        found = await mesh.tools.search("get_alerts")
        assert found.tools[0].wire_name == "get_alerts"
        return found.advice

    assert f"{DEFAULT_MODEL} could not be fetched" in await advice(mode="semantic")
    assert await advice(mode="semantic")
    assert fetched == [DEFAULT_MODEL]
    (model / "model.onnx").write_text("junk")
    assert "is not a usable model" in await advice(model=str(model))
    monkeypatch.setattr(semantic, "has_libraries", lambda: False)
    assert install_command("semantic") in await advice(mode="semantic")


async def test_a_folder_with_no_model_is_named(mesh, model, choose):
    choose(model="./nowhere")
    assert "nowhere holds no model.onnx" in (await mesh.tools.search("rain")).advice
