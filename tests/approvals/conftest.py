import pytest

from meshtui import Mesh, function_tools
from tests.approvals.wiki import Wiki, servers_of


@pytest.fixture
def wiki():
    return Wiki()


@pytest.fixture
def folder(project):
    (project.root / "data").mkdir()
    return project.root / "data"


@pytest.fixture
async def desk(project, wiki, folder):
    """A person's Mesh with the scripted server, the bundled filesystem over `folder`, and a wiki of records."""
    project.configure(servers_of(project))
    writes = [wiki.create_page, wiki.update_page, wiki.set_page, wiki.delete_page, wiki.run_sql]
    async with Mesh.open(project.root, [function_tools("wiki", writes, read_only=[wiki.get_page])]) as opened:
        yield opened
