"""Runs the official suite's client scenarios against meshtui's connection code. Run install.sh first.

    python tests/conformance/client.py [PART_OF_A_NAME...]

Exits with 1 if a scenario fails or warns. The suite starts this file again, with `--play URL`, as the client.
"""

import asyncio
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import tomli_w

SUITE = Path(__file__).resolve().parents[2] / ".tools" / "conformance" / "conformance"
MODERN = "2026-07-28"

LEFT_OUT = {
    "auth/client-credentials-jwt": "no setting for a signing key",
    "auth/enterprise-managed-authorization": "no token exchange with a company's identity provider",
    "auth/dpop": "no DPoP",
    "auth/dpop-nonce": "no DPoP",
    "auth/wif-jwt-bearer": "no workload identity",
    "sep-2640-client-no-prefetch": "no skills extension",
    "sep-2640-client-verify-digest": "no skills extension",
    "sep-2640-client-verify-size": "no skills extension",
    "sep-2640-client-verify-frontmatter": "no skills extension",
}

SIGN_INS = 3
"""How often the played user obeys an error that tells them to sign in."""
SAMPLE_VALUES = {"string": "text", "number": 2, "integer": 2, "boolean": True, "object": {}, "array": []}


def sample_values(schema):
    properties = schema.get("properties", {})
    return {name: SAMPLE_VALUES.get(properties[name].get("type"), "text") for name in schema.get("required", ())}


class AgreeablePerson:
    async def elicit(self, server, request):
        schema = request.get("requestedSchema", {})
        fields = schema.get("properties", {})
        values = {name: SAMPLE_VALUES[field["type"]] for name, field in fields.items() if "default" not in field}
        return {"action": "accept", "content": values}

    async def sample(self, server, request):
        return "An answer."


async def browse(url):
    import httpx2

    async with httpx2.AsyncClient(follow_redirects=True, trust_env=False) as browser:
        await browser.get(url)


async def use_everything(mesh, scenario, context):
    from meshtui.calls.resending import EditedRequest

    connection = mesh.servers["tested"]
    await connection.ready()
    tools = {tool["name"]: tool for tool in connection.tools}
    calls = [{"name": name, "arguments": sample_values(tool.get("inputSchema", {}))} for name, tool in tools.items()]
    if scenario == "json-schema-2020-12-preservation":
        focal, echo = tools
        calls = [{"name": echo, "arguments": {"schema": tools[focal]["inputSchema"]}}]
    if scenario == "json-schema-ref-no-deref":
        calls = []
    # Side by side, since one scenario checks that a call's state does not leak into another.
    await asyncio.gather(
        *(mesh.resend("tested", EditedRequest("tools/call", call)) for call in context.get("toolCalls", calls))
    )
    resources = mesh.calls.resources("tested")
    for resource in await resources.resources():
        await resources.read(resource["uri"])
    for prompt in await resources.prompts():
        await resources.prompt(prompt["name"])


async def play(url, root):
    from meshtui import Mesh
    from meshtui.servers.errors import SignInRequiredError

    scenario = os.environ["MCP_CONFORMANCE_SCENARIO"]
    context = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
    oauth = {key: context[key] for key in ("client_id", "client_secret") if key in context}
    if "client-credentials" in scenario:
        oauth["grant"] = "client_credentials"
    if scenario == "auth/basic-cimd":
        oauth["client_metadata_url"] = "https://conformance-test.local/client-metadata.json"
    settings = {"url": url, "roots": ["."]} | ({"oauth": oauth} if oauth else {})
    (root / ".meshtui").mkdir()
    (root / ".meshtui" / "config.toml").write_text(tomli_w.dumps({"servers": {"tested": settings}}))
    async with Mesh.open(root) as mesh:
        mesh.set_prompt_handler(AgreeablePerson())
        connection = mesh.servers["tested"]
        for _ in range(SIGN_INS):
            try:
                await use_everything(mesh, scenario, context)
                # Stubs are where meshtui follows a schema's references.
                mesh.tools.api(mesh.tools.all())
                return
            except SignInRequiredError:
                await connection.sign_in(browse)
        await use_everything(mesh, scenario, context)


def planned_runs():
    """Each scenario, on the newest version of each generation that it applies to."""
    listing = subprocess.run([SUITE, "list", "--client"], capture_output=True, text=True, check=True).stdout
    for name, listed in re.findall(r"- (\S+) \[(.+)\]", listing):
        versions = listed.split(",")
        older = [version for version in versions if version != MODERN][-1:]
        if name not in LEFT_OUT:
            yield from ((name, version) for version in older + [MODERN] * (MODERN in versions))


def passes(run):
    name, version = run
    client = shlex.join([sys.executable, __file__, "--play"])
    command = [SUITE, "client", "--command", client, "--scenario", name, "--timeout", "120000"]
    command += [] if version == "extension" else ["--spec-version", version]
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    tally = re.search(r"Passed: [1-9]\d*/\d+, 0 failed, 0 warnings", done.stdout)
    if done.returncode == 0 and tally:
        print(f"pass  {name} {version}  {tally[0]}", flush=True)
        return True
    print(f"FAIL  {name} {version}\n{done.stdout}", flush=True)
    return False


def main(arguments):
    if arguments[:1] == ["--play"]:
        from meshtui.errors import MeshError

        with tempfile.TemporaryDirectory() as folder:
            os.environ.update(HOME=folder, XDG_DATA_HOME=folder, XDG_CONFIG_HOME=folder)
            try:
                return asyncio.run(play(arguments[1], Path(folder)))
            except MeshError as error:
                return str(error)
    if not SUITE.exists():
        return "The suite is not installed. Run tests/conformance/install.sh."
    runs = [run for run in planned_runs() if not arguments or any(part in run[0] for part in arguments)]
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(passes, runs))
    scenarios = {name for name, _ in runs}
    print(f"{sum(results)} of {len(runs)} runs passed, over {len(scenarios)} scenarios; {len(LEFT_OUT)} are left out.")
    return 0 if runs and all(results) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
