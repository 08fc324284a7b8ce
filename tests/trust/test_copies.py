"""A proposal is sent from one place, however its workspace is copied or moved."""

import shutil

import pytest

from meshtui import Mesh
from meshtui.errors import ConflictError
from tests.support import first_id, hold


@pytest.fixture
async def proposal_id(project):
    async with Mesh.open(project.root) as gateway:
        await gateway.as_agent("tester").add_note("mock.echo", "A note.")
        return first_id(await hold(gateway))


async def approve(root, proposal_id):
    async with Mesh.open(root) as person:
        return (await person.proposals.approve(proposal_id)).proposal


async def test_a_copy_inherits_nothing_that_waits(project, tmp_path, proposal_id):
    copy = shutil.copytree(project.root, tmp_path / "copy")
    with pytest.raises(ConflictError, match=r"withdrawn.*is a copy"):
        await approve(copy, proposal_id)
    async with Mesh.open(copy) as mesh:
        assert (mesh.proposals.pending(), mesh.history.recent(1)[0].status) == ([], "failed")
        own = first_id(await hold(mesh, "await mock.bump(n=2)"))
    assert [(await approve(*place)).state for place in ((project.root, proposal_id), (copy, own))] == ["applied"] * 2
    assert project.writes == [{"n": 1}, {"n": 2}]


@pytest.mark.parametrize("across_disks", [False, True])
async def test_a_move_keeps_what_waits_even_with_a_new_workspace_in_its_old_place(
    project, tmp_path, proposal_id, across_disks
):
    moved = tmp_path / "moved"
    if across_disks:
        shutil.copytree(project.root, moved)
        shutil.rmtree(project.root)
    else:
        project.root.rename(moved)
    (project.root / ".meshtui").mkdir(parents=True)
    async with Mesh.open(project.root):
        pass
    assert ((await approve(moved, proposal_id)).state, project.writes) == ("applied", [{"n": 1}])


async def test_a_copy_that_is_put_in_place_under_a_live_process_inherits_nothing(project, tmp_path, proposal_id):
    (tmp_path / "other/.meshtui").mkdir(parents=True)
    async with Mesh.open(tmp_path / "other") as mesh:
        shutil.rmtree(mesh.workspace.state_folder)
        shutil.copytree(project.state_folder, mesh.workspace.state_folder)
        await mesh.run("1")
        assert (len(mesh.proposals.everything()), mesh.proposals.pending()) == (2, [])


async def test_a_backup_that_is_put_back_does_not_send_again(project, tmp_path, proposal_id):
    backup = shutil.copytree(project.state_folder, tmp_path / "backup")
    await approve(project.root, proposal_id)
    shutil.rmtree(project.state_folder)
    backup.rename(project.state_folder)
    again = await approve(project.root, proposal_id)
    assert (again.state, "another copy" in again.outcome, project.writes) == ("failed", True, [{"n": 1}])
