import gc
import signal

import pytest
from hypothesis import settings

from meshtui import Mesh
from tests.support import Project

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=100, database=None)
settings.load_profile("seeded")


def pytest_configure():
    """A shell's `&` and nohup ignore these signals. A test's child inherits that, but not a handler."""
    for name in ("SIGINT", "SIGHUP"):
        if (number := getattr(signal, name, None)) and signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


def pytest_collection():
    """Collect garbage less often, both while the tests load and while they run."""
    gc.set_threshold(200_000)


def pytest_collection_finish():
    """The collector would otherwise scan every module and test again and again."""
    gc.freeze()


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """Keeps every test away from the real user's settings, tokens and other clients' configs."""
    folder = tmp_path_factory.mktemp("home")
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(folder))
    for name, path in {"APPDATA": "AppData/Roaming", "LOCALAPPDATA": "AppData/Local"}.items():
        monkeypatch.setenv(name, str(folder / path))
    monkeypatch.setenv("WIN_PD_OVERRIDE_LOCAL_APPDATA", str(folder / ".config"))
    # Where the semantic extra is installed, a search would otherwise download its model.
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    for name, path in {"CONFIG": ".config", "DATA": ".local/share", "CACHE": ".cache", "STATE": ".local/state"}.items():
        monkeypatch.setenv(f"XDG_{name}_HOME", str(folder / path))
    return folder


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")


@pytest.fixture
async def mesh(project):
    async with Mesh.open(project.root) as opened:
        yield opened
