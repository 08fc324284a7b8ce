import pytest

from meshtui import Mesh
from tests.trust.rules.bench import Bench


@pytest.fixture
async def bench(project):
    bench = Bench(project)
    async with Mesh.open(project.root) as bench.mesh:
        yield bench
