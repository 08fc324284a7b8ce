import sys
from contextlib import AsyncExitStack, ExitStack

import pytest

from meshtui import Mesh
from tests.mocks.http_server import HttpServer
from tests.support import MOCKS, core_of


@pytest.fixture
async def connect(project):
    """Opens a Mesh whose server `it` has these settings. `mesh.frames` is everything that the tap saw."""
    async with AsyncExitStack() as stack:

        async def open_mesh(settings, **others):
            project.configure({"it": settings, **others})
            mesh = await stack.enter_async_context(Mesh.open(project.root))
            mesh.frames = []
            core_of(mesh).servers.tap_listeners.append(mesh.frames.append)
            return mesh

        yield open_mesh


@pytest.fixture
def awkward(tmp_path):
    """Settings for the awkward server. `awkward.starts()` counts its processes."""
    starts = tmp_path / "starts"
    starts.touch()

    def settings(fault="none", **more):
        return {"command": [sys.executable, "-S", str(MOCKS / "awkward.py"), fault, str(starts)], **more}

    settings.starts = lambda: len(starts.read_text().split())
    return settings


@pytest.fixture
def http_server():
    with ExitStack() as stack:

        def start(*arguments, **options):
            server = HttpServer(*arguments, **options)
            stack.callback(server.stop)
            return server

        yield start


@pytest.fixture(scope="module")
def sdk_server():
    """Settings for the SDK's server over a transport. Those on loopback are shared by a module's tests."""
    from tests.mocks.sdk_server import serve

    urls = {}
    with ExitStack() as stack:

        def settings(transport):
            if transport == "stdio":
                return {"command": [sys.executable, str(MOCKS / "sdk_server.py")]}
            if transport not in urls:
                urls[transport] = stack.enter_context(serve(transport))
            return {"url": urls[transport]}

        yield settings
