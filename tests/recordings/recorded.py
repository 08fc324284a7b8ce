"""Opening a workspace as `--record` and `--replay` do, and the fixture of format 1."""

import json
from contextlib import asynccontextmanager
from pathlib import Path

from meshtui import Mesh
from meshtui.cli.invocation import Invocation

SHOP = Path(__file__).parents[1] / "fixtures" / "recording-1" / "shop.jsonl"


class Decliner:
    """With a person to ask, servers are told that they may ask."""

    async def elicit(self, server, request):
        return {"action": "decline"}


@asynccontextmanager
async def opened(project, *, interactive=False, **options):
    invocation = Invocation(project.root, **options)
    with invocation.workspace() as workspace:
        async with Mesh.for_host(workspace, interactive=interactive) as mesh:
            invocation.follow_recording(mesh)
            mesh.set_prompt_handler(Decliner())
            yield mesh


def recording(project):
    return opened(project, record=project.root / "tapes")


def replaying(project, folder=None):
    return opened(project, replay=folder or project.root / "tapes")


def lines(project, server="mock"):
    text = (project.root / "tapes" / f"{server}.jsonl").read_text(encoding="utf-8")
    return [json.loads(line) for line in text.splitlines()]
