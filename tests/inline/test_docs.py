"""The examples in docs/sources.md, as they are written there."""

import re
from pathlib import Path

import pytest
import yaml

from meshtui import Mesh
from tests.inline import shop

DOCS = (Path(__file__).parents[2] / "docs/sources.md").read_text(encoding="utf-8")


def example(heading):
    section = DOCS.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return (re.search(f"```{language}\n(.*?)```", section, re.DOTALL)[1] for language in ("toml", "python"))


async def test_the_bundled_servers_example(project):
    config, code = example("Bundled servers")
    project.config_file.write_text(config)
    async with Mesh.open(project.root) as mesh:
        assert (await mesh.run(code, timeout=120)).result == "tea\n"


@pytest.mark.long
def test_the_example_of_ones_own_server(project):
    config, code = example("Your own inline server")
    project.config_file.write_text(config)
    (project.root / "dice.py").write_text(code)
    assert re.sub(r"\s", "", project.cli("call", "dice", "roll", "sides=1", "times=2").stdout) == "[1,1]"
    assert len(code.splitlines()) <= 20


async def test_the_openapi_example(project, shop_url, monkeypatch):
    config, code = example("OpenAPI")
    project.config_file.write_text(config)
    (project.root / "shop.yaml").write_text(yaml.safe_dump(shop.app.openapi()))
    monkeypatch.setenv("SHOP_URL", shop_url)
    monkeypatch.setenv("SHOP_TOKEN", "token")
    async with Mesh.open(project.root) as mesh:
        assert (await mesh.run(code, timeout=120)).result["body"]["name"] == "item 4"
    assert shop.seen[-1].headers["authorization"] == "Bearer token"
