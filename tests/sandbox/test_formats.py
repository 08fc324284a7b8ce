"""Real libraries compute for a snippet, in a helper process that gives it no more reach."""

import asyncio
import json
import re
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from benchmarks.snippets import in_cpython
from meshtui import Mesh
from meshtui.editor.export import export_script
from meshtui.editor.variables import Variables
from tests.support import hold, until

_PARTS = re.split(r"(?m)^## (.*)\n", (Path(__file__).parent / "formats.txt").read_text(encoding="utf-8"))
CASES = dict(zip(_PARTS[1::2], _PARTS[2::2], strict=True))
SLOW = "import difflib\ntry: difflib.SequenceMatcher(None, 'ab' * 10**5, 'ba' * 10**5, False).ratio()\nexcept: pass"


def helpers(parent=None):
    found = []
    for child in psutil.Process(parent).children():
        try:
            found += [child] * ("formats.worker" in " ".join(child.cmdline()))
        except (psutil.Error, OSError):
            continue
    return found


def is_busy(parent=None):
    return any(helper.cpu_times().user > 0.3 for helper in helpers(parent))


async def test_each_result_is_cpythons_and_no_call_is_on_record(mesh):
    for name, code in CASES.items():
        report = await mesh.run(code)
        assert (name, report.error, report.calls) == (name, None, 0)
        assert (name, json.dumps(report.result)) == (name, json.dumps(await in_cpython(code)))


async def test_a_helper_starts_when_it_is_needed_and_ends_with_the_mesh():
    async with Mesh() as mesh:
        assert (await mesh.run("import yaml, textwrap\ntextwrap.dedent(' a')")).result == "a"
        assert not helpers()
        for _ in range(2):
            assert (await mesh.run("import yaml\nyaml.safe_load('1')")).result == 1
        assert len(helpers()) == 1
    assert not helpers()


async def test_the_time_limit_and_a_cancel_end_the_helper(mesh):
    assert "longer than its limit" in (await mesh.run(SLOW, timeout=0.5)).error.message
    assert not helpers()
    run = mesh.runs.start(SLOW, timeout=600)
    await until(is_busy)
    mesh.history.cancel(run.record.id)
    assert ((await run.outcome()).status, helpers()) == ("cancelled", [])


async def test_a_busy_helper_dies_with_its_host():
    code = f"from meshtui import Mesh\nasync def main():\n async with Mesh() as m: await m.run({SLOW!r}, timeout=600)"
    with subprocess.Popen([sys.executable, "-c", f"{code}\nimport asyncio\nasyncio.run(main())"]) as host:
        try:
            await until(lambda: is_busy(host.pid))
            [helper] = helpers(host.pid)
        finally:
            host.kill()
    try:
        await until(lambda: not helper.is_running() or helper.status() == psutil.STATUS_ZOMBIE)
    except BaseException:
        helper.kill()
        raise


@pytest.mark.parametrize(
    "work",
    [
        "yaml.safe_load('- &0 [x]' + ''.join(f'\\n- &{n + 1} [' + f'*{n},' * 9 + ']' for n in range(12)))",
        # Its result is small, so only the helper's own memory is over the limit.
        "difflib.SequenceMatcher(None, 'a', 'a' * 4 * 10**6, False).quick_ratio()",
    ],
)
async def test_the_memory_limit_covers_the_helper_and_cannot_be_caught(mesh, project, work):
    project.configure(sandbox={"memory_mb": 32})
    mesh.config.refresh()
    report = await mesh.run(f"import difflib, yaml\ntry: {work}\nexcept BaseException: pass")
    assert (report.error.type, "library call" in report.error.message) == ("MemoryError", True)


async def test_no_library_reaches_a_file_or_runs_code(mesh, tmp_path):
    (private := tmp_path / "private.txt").write_text("[hidden]")
    made = tmp_path / "made"
    entity = f'<!DOCTYPE a [<!ENTITY e SYSTEM "{private.as_uri()}">]><a>&e;</a>'
    laughs = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
    bomb = f'<!DOCTYPE a [<!ENTITY e0 "ha">{laughs}]><a>&e12;</a>'
    tag = f"!!python/object/apply:os.mkdir [{json.dumps(str(made))}]"
    attempts = {
        f"ET.fromstring({entity!r}).text": "ParseError",
        f"ET.fromstring({bomb!r}).text": "ParseError",
        f"ET.parse({str(private)!r})": "PermissionError",
        f"yaml.load({tag!r}, Loader=yaml.FullLoader)": "ConstructorError",
        "yaml.safe_load('&a [*a]')": "ValueError",
        f"yaml._mesh__helper.compute('yaml.unsafe_load', {tag!r})": "ValueError",
        f"yaml._mesh__helper.compute('os.mkdir', {str(made)!r})": "ValueError",
        f"c = configparser.ConfigParser(); c._steps.append(('read', ({str(private)!r},), {{}})); c.read_dict({{}})": (
            "ValueError"
        ),
        "difflib.ndiff(['1'], ['2'], int)": "TypeError",
        **{f"ZoneInfo({key!r})": "ZoneInfoNotFoundError" for key in (str(private), "../UTC", "localtime", "zone.tab")},
    }
    imports = "import configparser, difflib, yaml, xml.etree.ElementTree as ET\nfrom zoneinfo import ZoneInfo\n"
    reports = {code: await mesh.run(imports + code) for code in attempts}
    assert {code: report.error and report.error.type for code, report in reports.items()} == attempts
    assert (made.exists(), "hidden" in str(list(reports.values()))) == (False, False)


async def test_a_call_from_where_the_sandbox_cannot_wait_says_what_to_do(mesh):
    code = "import yaml\nclass Lazy:\n    def __getitem__(self, text): return yaml.safe_load(text)\nLazy()['1']"
    assert "Work the value out first" in (await mesh.run(code)).error.message


async def test_an_object_that_a_library_cannot_be_given_says_what_to_do(mesh):
    code = "import decimal, difflib\ndifflib.SequenceMatcher(None, [1], [decimal.Decimal(1)]).ratio()"
    assert "takes only plain data" in (await mesh.run(code)).error.message


@pytest.mark.long
async def test_objects_outlast_a_hold_and_work_in_its_rehearsal_and_in_another_process(project):
    code = """import configparser, datetime, xml.etree.ElementTree as ET, zoneinfo
root, ini = ET.fromstring('<a><b n="1"/></a>'), configparser.ConfigParser()
ini.read_string("[s]\\nk = 7")
noon = datetime.datetime(2026, 3, 28, 12, tzinfo=zoneinfo.ZoneInfo("Europe/Berlin"))
await mock.bump(n=0)
await mock.bump(n=ini.getint("s", "k"), tag=f"{root.find('*[@n]').tag} {noon + datetime.timedelta(1):%H %Z}")"""
    expected = [{"n": 0}, {"n": 7, "tag": "b 12 CEST"}]
    async with Mesh.open(project.root) as mesh:
        held = await hold(mesh, code)
        plan = await mesh.plans.make(held.run_id)
        assert [mesh.plans.shown(plan, step.number).arguments for step in mesh.plans.steps(plan)] == expected
    await asyncio.to_thread(project.cli, "approve", held.proposals[0]["id"])
    async with Mesh.open(project.root) as mesh:
        await mesh.proposals.approve((await mesh.get_run(held.run_id)).proposals[1]["id"])
        await mesh.get_run(held.run_id, None)
    assert project.writes == expected


@pytest.mark.long
async def test_a_server_with_a_modules_name_keeps_it_in_a_run_and_in_a_script(project):
    project.configure(dict.fromkeys(("calendar", "email", "yaml"), project.mock))
    code = """from calendar import isleap
from email.utils import parseaddr
import yaml as y
[await calendar.echo(n=isleap(2024)), await email.echo(n=parseaddr("<a@b>")[1]), await yaml.echo(n=y.safe_load("1"))]"""
    expected = [{"n": True}, {"n": "a@b"}, {"n": 1}]
    async with Mesh.open(project.root) as mesh:
        assert (await mesh.run(code)).result == expected
        assert "hides the server" in (await mesh.run("import calendar\nawait calendar.echo()")).error.message
    script = export_script(code, project.root, {name: name for name in ("calendar", "email", "yaml")})
    assert json.loads(subprocess.run([sys.executable, "-c", script], capture_output=True).stdout) == expected


async def test_completion_offers_the_sandboxs_modules_and_only_their_names(mesh):
    completer = mesh.editor.completer(Variables())
    expected = {
        "import json, zon": ["zoneinfo"],
        "from xml.etree.": ["ElementTree"],
        "from difflib import ndiff, uni": ["unified_diff"],
        "import ast\nast.": ["literal_eval"],
        "import yaml as y\nx = y.safe_l": ["safe_load", "safe_load_all", "CSafeLoader", "SafeLoader"],
        "from xml.etree import ElementTree as ET\nET.froms": ["fromstring"],
    }
    assert {code: [item.label for item in await completer.complete(code, len(code))] for code in expected} == expected
