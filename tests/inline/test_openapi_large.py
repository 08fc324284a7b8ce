"""GitHub's own description of its REST API, from the npm package @octokit/openapi."""

import ast
import json
from pathlib import Path

import pytest

pytestmark = pytest.mark.interop

SPEC = Path(__file__).parents[2] / ".tools/node_modules/@octokit/openapi/generated/api.github.com.json"


async def test_every_operation_of_a_large_spec_becomes_a_tool(serve, shop_url, project):
    paths = json.loads(SPEC.read_text(encoding="utf-8"))["paths"]
    methods = [method for item in paths.values() for method in item if method != "parameters"]
    mesh = await serve(openapi=str(SPEC), base_url=f"{shop_url}/echo")
    report = await mesh.run("await it.issues_list_for_repo(owner='a', repo='b c', state='open', per_page=5)")
    assert report.result["body"]["target"] == "/echo/repos/a/b%20c/issues?state=open&per_page=5"
    tools = json.loads(project.cli("tools", "--json").stdout)
    assert len(tools) == len(methods) > 1000
    assert sum(tool["access"] == "read" for tool in tools) == methods.count("get")
    # Only this operation has a server of its own, on another origin.
    assert [tool["name"] for tool in tools if "cannot be called" in tool["summary"]] == [
        "it.repos_upload_release_asset"
    ]
    assert project.cli("api", "--out", str(project.root / "stubs")).returncode == 0
    stub = ast.parse((project.root / "stubs/it.pyi").read_text(encoding="utf-8"))
    assert sum(isinstance(node, ast.AsyncFunctionDef) for node in ast.walk(stub)) >= len(tools)
