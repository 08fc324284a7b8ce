import json
import logging
import stat
import subprocess
import sys

import pydantic
import pytest

from meshtui.error_log import MAX_FILE_BYTES, ErrorLog, log_file
from meshtui.workspace.masking import Masker
from tests.support import scripted

TOKEN = "tok-0123456789abcdefghijklmnopqrstuvwxyz-ABCDEFGHIJKLMNOPQRSTUVWXYZ"
KEY = "first line of a key\nsecond line of a key"


@pytest.fixture
def log():
    made = ErrorLog()
    made.mask = Masker()
    made.mask.add([TOKEN, KEY])
    return made


def holds_part_of_the_token(text):
    return any(TOKEN[start : start + 10] in text for start in range(len(TOKEN) - 9))


def with_a_fault(project, monkeypatch, fault, *arguments):
    """The command line of a meshtui that executes the statements in `fault` after each snippet."""
    monkeypatch.setenv("API_TOKEN", TOKEN)
    project.configure({"mock": scripted() | {"env": {"API_TOKEN": "${API_TOKEN}"}}})
    code = f"""
import asyncio, gc, logging, os, threading, warnings, meshtui.cli
from meshtui.runs.following import Follower
token, outcome = os.environ["API_TOKEN"], Follower.outcome
def fail(*arguments):
    raise RuntimeError("broke with " + token)
async def fail_later():
    fail()
async def faulty(*arguments, **options):
    report = await outcome(*arguments, **options)
    {fault}
    return report
Follower.outcome = faulty
meshtui.cli.main()
"""
    return [sys.executable, "-c", code, "-C", str(project.root), *arguments]


@pytest.mark.long
@pytest.mark.parametrize(
    ("fault", "status"),
    [
        ("fail()", 1),
        ("raise BaseExceptionGroup('both', [RuntimeError('broke with ' + token), KeyboardInterrupt()])", 1),
        ("asyncio.create_task(fail_later()); await asyncio.sleep(0); gc.collect()", 0),
        ("asyncio.get_running_loop().call_soon(fail, token); await asyncio.sleep(0)", 0),
        ("thread = threading.Thread(target=fail); thread.start(); thread.join()", 0),
        ("type('Dropped', (), {'__del__': fail})()", 0),
        ("logging.getLogger('meshtui.part').error('broke with %s', token)", 0),
        ("warnings.warn('broke with ' + token)", 0),
    ],
    ids=["command", "group", "task", "callback", "thread", "finalizer", "logger", "warning"],
)
def test_a_command_says_why_it_failed_and_where_the_log_is_with_no_secret(project, monkeypatch, fault, status):
    command = with_a_fault(project, monkeypatch, fault, "run", "-c", "await mock.echo()")
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
    assert (done.returncode, "broke with •••" in done.stderr, str(log_file()) in done.stderr) == (status, True, True)
    assert "Traceback" not in done.stderr
    assert not holds_part_of_the_token(done.stdout + done.stderr + log_file().read_text())


def test_the_gateway_says_why_a_call_failed_with_no_secret(project, monkeypatch):
    command = with_a_fault(project, monkeypatch, "fail()", "serve")
    requests = [
        ("initialize", {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "robot"}}),
        ("tools/call", {"name": "execute-code", "arguments": {"code": "await mock.echo()"}}),
    ]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, encoding="utf-8") as gateway:
        for number, (method, params) in enumerate(requests):
            request = {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
            print(json.dumps(request), file=gateway.stdin, flush=True)
            answer = gateway.stdout.readline()
        said = gateway.communicate()[1]
    assert "Its stderr says why" in answer
    assert ("RuntimeError: broke with •••" in said, holds_part_of_the_token(said)) == (True, False)


def test_the_python_api_installs_no_handler(project):
    code = f"""
import asyncio, logging, meshtui
async def main():
    async with meshtui.Mesh.open({str(project.root)!r}) as mesh:
        await mesh.call("mock", "echo")
asyncio.run(main())
print(logging.getLogger().handlers, logging.getLogger("meshtui").handlers)
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[] []\n"


def test_a_secret_is_masked_in_causes_and_groups_and_before_text_is_cut(log):
    error = ExceptionGroup("several", [ValueError("x" * 1980 + TOKEN), ValueError(KEY)])
    error.__cause__ = KeyError(f"cause {TOKEN}")
    text = log.explain(error) + log_file().read_text()
    assert ("cause •••" in text, holds_part_of_the_token(text), "line of a key" in text) == (True, False, False)


def test_a_value_that_pydantic_has_shortened_is_left_out(log):
    with pytest.raises(pydantic.ValidationError) as caught:
        pydantic.TypeAdapter(int).validate_python(TOKEN)
    assert not holds_part_of_the_token(log.explain(caught.value) + log_file().read_text())


def test_the_text_of_an_error_is_left_out_until_the_secrets_are_known():
    log = ErrorLog()
    text = log.explain(ValueError(TOKEN)) + log.explain(OSError(28, TOKEN)) + log_file().read_text()
    assert ("ValueError" in text, "No space left" in text, holds_part_of_the_token(text)) == (True, True, False)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such modes.")
def test_the_log_is_private(log):
    log.explain(ValueError())
    assert stat.S_IMODE(log_file().stat().st_mode) == 0o600


def test_the_log_is_bounded_and_keeps_the_newest_entries(log):
    for number in range(700):
        log.explain(ValueError(f"number {number} " + "x" * 5000))
    text = log_file().read_text()
    assert log_file().stat().st_size <= MAX_FILE_BYTES
    assert ("number 0 " in text, "number 500 " in text, "number 699 " in text) == (False, True, True)


def test_a_log_that_cannot_be_written_is_mentioned_and_does_not_raise(log):
    log_file().mkdir(parents=True)
    assert log.explain(ValueError("why")).startswith("Unexpected error: ValueError: why\nThe details could not be")


def test_a_repeated_record_is_written_and_printed_once(log, capsys):
    for _ in range(3):
        log.handle(logging.makeLogRecord({"name": "meshtui.part", "msg": "Housekeeping failed"}))
    assert (log_file().read_text().count("Housekeeping"), capsys.readouterr().err.count("Housekeeping")) == (1, 1)


def test_failures_that_the_sdk_also_gives_to_the_caller_are_not_printed(log, capsys):
    for name in ("mcp.client.sse", "mcp.server.runner"):
        log.handle(logging.makeLogRecord({"name": name, "msg": f"from {name}"}))
    said = capsys.readouterr().err
    assert ("from mcp.client" in said, "from mcp.server" in said) == (False, True)
