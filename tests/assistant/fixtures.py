import pytest

from tests.assistant.scripted_model import ScriptedModel


@pytest.fixture
def model(project, monkeypatch):
    """The scripted model, named in the project's config."""
    pytest.importorskip("pydantic_ai")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ScriptedModel() as server:
        project.configure(assistant=server.settings())
        yield server
