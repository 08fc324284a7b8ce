from contextlib import AsyncExitStack

import pytest

from meshtui import Mesh


@pytest.fixture
async def serve(project):
    """Opens a Mesh whose one server, `it`, has these settings."""
    async with AsyncExitStack() as stack:

        async def open_with(**settings):
            project.configure({"it": settings})
            return await stack.enter_async_context(Mesh.open(project.root))

        yield open_with


@pytest.fixture(scope="module")
def shop_url():
    from tests.inline import shop

    with shop.running() as url:
        yield url
