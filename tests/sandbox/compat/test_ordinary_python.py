import json
import random
import re
from pathlib import Path

import pytest

from benchmarks.snippets import in_cpython
from meshtui import Mesh
from meshtui.catalog.names import RESERVED_SERVER_NAMES
from meshtui.runs.records import Notebook
from meshtui.sandbox.compat import modules
from meshtui.sandbox.compat.rewriting import rewrite
from meshtui.sandbox.scopes import Scopes
from meshtui.sandbox.source import parse
from meshtui.sandbox.steps import SavedState

_PARTS = re.split(r"(?m)^## (.*)\n", (Path(__file__).parent / "ordinary.txt").read_text(encoding="utf-8"))
CASES = dict(zip(_PARTS[1::2], _PARTS[2::2], strict=True))


async def both(mesh, code):
    report = await mesh.run(code)
    assert report.error is None
    return report.result, await in_cpython(code)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("name", CASES)
async def test_the_result_is_cpythons(mesh, name):
    ours, theirs = await both(mesh, CASES[name])
    assert json.dumps(ours) == json.dumps(theirs)


@pytest.mark.long
@pytest.mark.parametrize(
    ("module", "pieces", "call"),
    [
        (
            "textwrap",
            ["a", "word", "long-hyphen-ated", "--", " ", "  ", "\n", "\t", "é.", "x" * 15],
            "[m.wrap(s, 9), m.fill(s, 12, max_lines=2, subsequent_indent='> '), m.shorten(s, 14), m.dedent(s),"
            " m.indent(s, '#'), m.wrap(s, 5, break_long_words=False, break_on_hyphens=False),"
            " m.TextWrapper(8, tabsize=2, drop_whitespace=False, fix_sentence_endings=True).wrap(s)]",
        ),
        (
            "urllib.parse",
            ["https://h.test", "/", "/a", "../", "./", "b", "?", "k=v", "&", "#f", ";p", "%C3%A9", "%E9", "+", "é"],
            "[tuple(m.urlparse(s)), m.urlsplit(s).hostname, m.parse_qs(s), m.unquote(s), m.quote_plus(s),"
            " m.urljoin('https://x.test/p/q?z', s.replace(';', '')), m.urlencode({s: [s, 1]}, doseq=True)]",
        ),
        (
            "html",
            ["&", "amp", ";", "&lt", "&notin;", "&#", "x", "41", "150", "0", "<'\">", " "],
            "[m.escape(s), m.unescape(s)]",
        ),
        (
            "pprint",
            ["word ", "longer-word", "\n", "'", " "],
            "[m.pformat(s, width=20), m.pformat({'z': [s, (s,)], 'a': {'k': s.split(), 'e': []}}, 2, 30)]",
        ),
        (
            "heapq",
            list("abcdefg"),
            "[m.heapify(h := list(s)), m.heappush(h, 'c'), m.heappop(h), m.heappushpop(h, 'd'), h, m.nlargest(2, s)]",
        ),
    ],
)
async def test_a_library_module_agrees_with_cpython_on_random_text(mesh, module, pieces, call):
    choose = random.Random(0)
    texts = ["".join(choose.choices(pieces, k=choose.randrange(12))) for _ in range(200)]
    ours, theirs = await both(mesh, f"import {module} as m\n[{call} for s in {texts!r}]")
    for text, own, expected in zip(texts, ours, theirs, strict=True):
        assert (text, own) == (text, expected)


def test_code_that_needs_nothing_is_left_as_it_is():
    code = (
        "import asyncio, json, re\nrows = await asyncio.gather(*(mock.echo(n=n) for n in range(3)))\n"
        "sorted(row.get('n') for row in rows), re.sub('a', 'b', json.dumps(rows)), mock.get"
    )
    assert rewrite(Scopes(parse(code)), SavedState(), lambda name: name == "mock") is None


async def test_every_name_that_the_check_allows_exists(mesh):
    lines = [f"import {module}" for module in sorted(modules.importable() - {"__future__"})]
    lines += [
        f"from {module} import {name}" for module in modules.importable() for name in modules.names_of(module) or ()
    ]
    assert (await mesh.run("\n".join([*sorted(modules.NATIVE_BUILTINS), *lines]))).error is None


def test_a_module_reserves_its_name_unless_a_release_gave_that_to_servers():
    free = {module.partition(".")[0] for module in modules.importable()} - RESERVED_SERVER_NAMES
    assert free == {"__future__", "ast", "calendar", "configparser", "email", "xml", "yaml"}


async def test_errors_and_calls_keep_their_lines_in_rewritten_code(mesh):
    code = """import asyncio
class Empty(Exception): pass

async def pages():
    async with asyncio.Lock():
        yield await asyncio.gather(
            mock.echo(text="éééééééééé"),

            mock.echo(), return_exceptions=True)
async for page in pages():
    try:
        del page[0]
        raise Empty("none")
    finally:
        pass"""
    run = mesh.runs.start(code)
    assert str((await run.outcome()).error) == "line 13: Empty: none"
    assert [call.line for call in run.record.calls] == [7, 9]
    assert (await mesh.run("import textwrap\n\n[1,\n textwrap.wrap('a', 0)]")).error.line == 4
    assert (await mesh.run("def numbers():\n    yield 1\n    yield 1 / 0\nlist(numbers())")).error.line == 3


async def test_servers_can_be_used_from_generators(mesh):
    code = """import asyncio, uuid
def fetch(n): return mock.echo(n=n)
def calls():
    yield mock.echo(n=3)
first, second = (mock.echo(n=n) for n in [1]), (fetch(n) for n in [2])
results = await asyncio.gather(*first, *second, *calls(), mock.fail(), return_exceptions=True)
failed = any(isinstance(r, ToolError) for r in results)
results[:3], failed, await mock.echo(id=uuid.UUID("0" * 32), v=(n for n in [1]))"""
    report = await mesh.run(code)
    sent = {"id": "00000000-0000-0000-0000-000000000000", "v": [1]}
    assert (report.error, report.result) == (None, [[{"n": 1}, {"n": 2}, {"n": 3}], True, sent])


async def test_a_notebook_remembers_imports_classes_and_generators(mesh):
    notebook = Notebook()
    cells = [
        "import asyncio as aio, textwrap\nclass Own(Exception):\n    @property\n    def code(self): return 7",
        "numbers = (n for n in range(9))\nnext(numbers)\nlist = 1",
        "try:\n    raise Own()\nexcept Own as error:\n    code = error.code\nimport heapq",
        "[code, next(numbers), await aio.wait_for(aio.sleep(0, 2), 60), textwrap.dedent(' a')]",
    ]
    reports = [await mesh.runs.start(cell, notebook=notebook).outcome() for cell in cells]
    assert ([report.error for report in reports], reports[-1].result) == ([None] * 4, [7, 1, 2, "a"])


async def test_held_writes_suspend_whatever_waits_on_them_and_resume_in_another_process(project):
    code = """import asyncio, textwrap
limit = asyncio.Semaphore(1)
async def writes():
    for n in (1, 2):
        yield n
async def write(n):
    async with limit:
        return await asyncio.wait_for(mock.bump(n=n), timeout=20)
results = await asyncio.gather(*[write(n) async for n in writes()], return_exceptions=True)
print(results[0], textwrap.shorten(str(results[1]), 25))
del results[5]"""
    async with Mesh.open(project.root) as gateway:
        report = await gateway.as_agent("tester").run(code)
    assert (report.status, len(report.proposals), project.writes) == ("pending", 1, [])
    assert project.cli("approve", report.proposals[0]["id"]).returncode in (0, 3)
    async with Mesh.open(project.root) as person:
        await person.proposals.reject((await person.get_run(report.run_id)).proposals[1]["id"])
        final = await person.get_run(report.run_id, None)
    assert (final.output, final.error.line, project.writes) == ("{'n': 1} The user rejected [...]\n", 11, [{"n": 1}])


async def test_a_deadline_does_not_pass_while_a_write_waits_for_a_person(mesh):
    code = "import asyncio\nawait asyncio.gather(asyncio.wait_for(mock.bump(n=1), 1), mock.slow(seconds=1.2))"
    assert (await mesh.as_agent("tester").run(code)).status == "pending"


async def test_no_write_follows_a_timeout(mesh, project):
    code = """import asyncio
async def work():
    await mock.slow(seconds=0.3)
    await mock.bump(n=1)
try: await asyncio.wait_for(work(), 0.01)
except TimeoutError: await mock.slow(seconds=0.6)"""
    assert ((await mesh.run(code)).status, project.writes) == ("completed", [])


async def test_tasks_that_wait_for_each_other_fail_at_once(mesh):
    assert "none can go on" in (await mesh.run("import asyncio\nawait asyncio.Event().wait()")).error.message


async def test_an_enum_member_or_uuid_as_a_key_is_sent_as_its_value(mesh):
    code = "import enum, uuid\nclass State(enum.Enum): OPEN = 'open'\n{State.OPEN: 1, uuid.UUID('0' * 32): 2}"
    assert (await mesh.run(code)).result == {"open": 1, "00000000-0000-0000-0000-000000000000": 2}
