import json
import os
import random
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import psutil
import pytest

from meshtui.tap import observer
from meshtui.tap.chunks import Chunk
from meshtui.workspace.masking import MASK
from tests.support import MESHTUI, scripted
from tests.tap.taps import PIPES, call, converse, eventually, hello, is_gone, line, on_disk, python, stored, tapped

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs signals and process groups")

MOCK = scripted()["command"]
SLEEPER = "import time; time.sleep(600)"
PARENT = f"""
import subprocess, sys
subprocess.Popen([sys.executable, "-S", "-c", {SLEEPER!r}])
print("ready", flush=True)
sys.stdin.read()
"""


def awkward_bytes(seed):
    huge = line(id=1, result={"content": [{"type": "text", "text": "x" * 50_000_000}]})
    junk = b'not JSON\r\n\n\xef\xbb\xbf{"a": 1}\n{"jsonrpc": "2.0", "method": "caf\xe9"}\n' + b"[" * 100_000 + b"\n"
    return junk + huge + random.Random(seed).randbytes(20_000) + b"\0no newline"


@pytest.mark.long
def test_every_byte_passes_unchanged_in_all_three_streams(project, tmp_path):
    sent, answer, log = awkward_bytes(1), awkward_bytes(2), random.Random(3).randbytes(300_000)
    (tmp_path / "answer").write_bytes(answer)
    (tmp_path / "log").write_bytes(log)
    server = """
import sys
open("heard", "wb").write(sys.stdin.buffer.read())
with open(2, "wb") as log, open(1, "wb") as answer:
    log.write(open("log", "rb").read())
    answer.write(open("answer", "rb").read())
"""
    done = subprocess.run(tapped(project, *python(server)), input=sent, capture_output=True, cwd=tmp_path, check=True)
    assert [(tmp_path / "heard").read_bytes() == sent, done.stdout == answer, done.stderr == log] == [True] * 3


def test_a_live_session_is_stored_paired_timed_and_named(project):
    server = scripted(banner=["warming up"])["command"]
    with subprocess.Popen(tapped(project, *server), **PIPES) as process:
        process.stdin.write(hello("Some IDE") + call(1, "slow", seconds=0.2))
        process.stdin.flush()
        request, answer = eventually(lambda: (found := stored(project, tool="slow"))[1:] and found)
        process.communicate(call(2, "crash"))
    assert (request.source, request.client, request.server) == ("tap", "Some IDE", "mock")
    assert (answer.request, answer.seconds >= 0.2, answer.is_error) == (request.number, True, False)
    assert [frame.violations for frame in stored(project, method="junk")] == ["The server sent text that is not JSON."]


def test_a_crash_is_stored_with_its_stderr_and_in_place_of_the_answer(project):
    assert converse(tapped(project, *MOCK), hello(), call(1, "crash"))[1:] == (b"it went wrong\n", 3)
    assert [frame.text for frame in stored(project, method="stderr")] == ["it went wrong\n"]
    assert stored(project, tool="crash")[1].text == "The server exited with status 3 before answering."


@pytest.mark.long
@posix
@pytest.mark.parametrize("code", ["exit(0)", "exit(42)", "os.kill(os.getpid(), 9)", "os.kill(os.getpid(), 15)"])
def test_it_ends_as_its_server_did(project, code):
    server = python(f"import os; from sys import exit; {code}")
    assert converse(tapped(project, *server))[2] == converse(server)[2]


@pytest.mark.long
@posix
@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT", "SIGHUP", "SIGUSR1"])
def test_a_signal_reaches_the_server_once_and_its_last_words_reach_the_client(project, name):
    # A handler would not do: Python puts it off until a read has ended, if the signal came just before that read.
    server = f"""
import signal, sys
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.{name}])
print("ready", flush=True)
signal.sigwait([signal.{name}])
print("got it", flush=True)
sys.stdin.read()
sys.exit(1 if signal.sigpending() else 7)
"""
    with subprocess.Popen(tapped(project, *python(server)), **PIPES, start_new_session=True) as process:
        assert process.stdout.readline() == b"ready\n"
        os.killpg(process.pid, getattr(signal, name))
        assert process.stdout.readline() == b"got it\n"
        assert (process.communicate()[0], process.returncode) == (b"", 7)


@posix
def test_a_signal_that_comes_just_before_the_wait_for_the_server_is_passed_on(project):
    # No bytecode runs between the two steps, so no handler written in Python can.
    tap = f"""
import ctypes, operator, os, signal
from functools import partial
from meshtui.tap.stdio import tap_stdio

def signal_and_wait(*arguments, waitpid=os.waitpid):
    os.waitpid = waitpid
    steps = partial(ctypes.CDLL(None).kill, os.getpid(), signal.SIGTERM), partial(waitpid, *arguments)
    return list(map(operator.call, steps))[1]

os.waitpid = signal_and_wait
tap_stdio({python("import time; time.sleep(30)")!r}, folder={str(project.root)!r})
"""
    assert subprocess.run([sys.executable, "-c", tap], **PIPES, check=False).returncode == -signal.SIGTERM


@posix
def test_a_signal_that_the_client_has_set_to_be_ignored_is_not_passed_on(project):
    server = """
import signal, sys
watched = signal.SIGHUP, signal.SIGTERM
signal.pthread_sigmask(signal.SIG_BLOCK, watched)
print(signal.getsignal(signal.SIGHUP).name, flush=True)
sys.exit(int(signal.sigwait(watched)))
"""
    with subprocess.Popen(["nohup", *tapped(project, *python(server))], **PIPES) as process:
        assert process.stdout.readline() == b"SIG_IGN\n"
        process.send_signal(signal.SIGHUP)
        process.send_signal(signal.SIGTERM)
        assert process.wait() == signal.SIGTERM


@posix
@pytest.mark.parametrize("ending", ["close", "SIGTERM", "SIGKILL"])
def test_no_process_is_left(project, ending):
    with subprocess.Popen(tapped(project, *python(PARENT)), **PIPES) as process:
        assert process.stdout.readline() == b"ready\n"
        family = psutil.Process(process.pid).children(recursive=True)
        assert len(family) == 3
        eventually(lambda: stored(project, text="started process"))
        process.stdin.close() if ending == "close" else process.send_signal(getattr(signal, ending))
        process.wait()
        eventually(lambda: all(map(is_gone, family)))
    assert not stored(project, method="note", errors=True)


@posix
def test_a_descendant_that_keeps_the_pipes_open_does_not_keep_the_tap(project):
    server = f"import subprocess, sys; print(subprocess.Popen({python(SLEEPER)!r}, start_new_session=True).pid)"
    with subprocess.Popen(tapped(project, *python(server)), **PIPES) as process:
        daemon = int(process.stdout.readline())
        try:
            assert process.wait(60) == 0
        finally:
            os.kill(daemon, signal.SIGKILL)


def test_a_client_that_reads_late_loses_nothing(project):
    with subprocess.Popen(tapped(project, *python("print('x' * 100_000)")), **PIPES) as process:
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(3)
        assert len(process.communicate()[0].strip()) == 100_000


@posix
def test_a_pipe_that_does_not_block_is_waited_on(project):
    (heard, say), (hear, said) = os.pipe(), os.pipe()
    for descriptor in (heard, said):
        os.set_blocking(descriptor, False)
    server = python("print('ready', flush=True); print(input() * 300_000)")
    with subprocess.Popen(tapped(project, *server), stdin=heard, stdout=said), open(hear, "rb") as answers:
        for descriptor in (heard, said):
            os.close(descriptor)
        assert answers.readline() == b"ready\n"
        os.write(say, b"x\n")
        os.close(say)
        assert len(answers.read()) == 300_001


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere Python's own additions cannot be told apart")
@pytest.mark.parametrize("form", [["tap", "--"], ["tap", "--name=x"]], ids=["quick", "parsed"])
def test_the_server_gets_the_clients_environment_and_folder(project, tmp_path, home, form):
    environment = {"HOME": str(home), "ODD": "a=b\nc", "PATH": os.environ["PATH"]}
    server = ["sh", "-c", "pwd; cat /proc/$$/environ"]
    direct = subprocess.check_output(server, env=environment, cwd=tmp_path)
    command = [*MESHTUI, "-C", str(project.root), *form, *server]
    assert subprocess.check_output(command, env=environment, cwd=tmp_path, stdin=subprocess.DEVNULL) == direct


def test_the_relay_loads_nothing_slow(project):
    command = [sys.executable, "-X", "importtime", *tapped(project, *python("pass"))[1:]]
    loaded = {row.rpartition("|")[2].strip() for row in converse(command)[1].decode().splitlines()}
    assert "meshtui.tap.stdio" in loaded
    assert not loaded & {"typer", "pydantic", "asyncio", "sqlite3"}


@pytest.mark.long
@pytest.mark.parametrize("trouble", ["locked", "damaged", "unwritable", "broken config"])
def test_trouble_with_the_store_changes_nothing_for_the_session(project, trouble):
    requests = hello(), call(1, "echo", a=1), call(2, "crash")
    stored(project)
    path = project.state_folder / "traffic.db"
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        if trouble == "locked":
            database.execute("BEGIN IMMEDIATE")
        elif trouble == "damaged":
            path.write_text("not a database" * 100)
        elif trouble == "unwritable":
            # A file in the folder's place stops root too.
            project.state_folder.rename(project.root / "moved")
            project.state_folder.touch()
        else:
            project.config_file.write_text("[servers")
        answers, stderr, status = converse(tapped(project, *MOCK), *requests)
    assert (answers, status) == converse(MOCK, *requests)[::2]
    assert (b"Traffic is not being recorded" in stderr) == (trouble in ("damaged", "unwritable"))


@pytest.mark.long
@posix
@pytest.mark.parametrize("name", ["SIGKILL", "SIGSTOP"])
def test_the_session_goes_on_without_its_observer(project, name):
    with subprocess.Popen(tapped(project, "cat"), **PIPES) as process:
        eventually(lambda: stored(project))
        [watcher] = [child for child in psutil.Process(process.pid).children() if child.name() != "cat"]
        watcher.send_signal(getattr(signal, name))
        assert process.communicate(b"x" * 3_000_000) == (b"x" * 3_000_000, b"")
    assert (process.returncode, is_gone(watcher)) == (0, True)


def test_a_backlog_is_bounded_and_leaves_a_note(project, monkeypatch):
    monkeypatch.setattr(observer, "MAX_BACKLOG_BYTES", 1000)
    monkeypatch.setattr(observer, "BATCH_SECONDS", 60)
    monkeypatch.setattr(observer, "CLOSE_SECONDS", 60)
    link = observer.Observer(observer.Subject(str(project.root), "mock", []))
    for _ in range(100):
        link(Chunk(0, "server", b"x" * 600 + b"\n"))
    link.close()
    assert [frame.kind for frame in stored(project)] == ["junk", "junk", "note"]


@pytest.mark.long
def test_outside_a_workspace_it_records_where_the_traffic_command_looks(tmp_path):
    for start in (["tap", "--"], ["-C", str(tmp_path / "deleted"), "tap", "--"]):
        assert converse([*MESHTUI, *start, *MOCK], hello(), cwd=tmp_path)[1:] == (b"", 0)
    shown = subprocess.check_output([*MESHTUI, "traffic", "--method", "initialize"], cwd=tmp_path)
    assert [json.loads(row)["server"] for row in shown.splitlines()] == ["scripted"] * 4
    assert not list(tmp_path.iterdir())


def test_a_missing_program_is_told_to_the_client_and_stored_with_the_path(project):
    _, stderr, status = converse(tapped(project, "no-such-program"))
    assert (status, stderr.startswith(b"meshtui tap: no-such-program: cannot be started")) == (127, True)
    assert "PATH: " in stored(project, errors=True)[0].text


def test_secrets_reach_the_client_and_never_the_file(project):
    project.configure(
        {"mock": scripted() | {"tools": {"bu*": "secret"}}, "b": scripted() | {"env": {"A": "${SHARED}"}}}
    )
    environment = os.environ | {"API_TOKEN": "from-the-environment", "SHARED": "from-the-workspace"}
    requests = call(1, "env", name="API_TOKEN"), call(2, "env", name="SHARED"), call(3, "bump", tag="the vault code")
    command = tapped(project, *MOCK, "--password", "from-the-command")
    answers = b"".join(converse(command, *requests, call(4, "echo", a="from-the-command"), env=environment)[0])
    for secret in (b"from-the-environment", b"from-the-workspace", b"the vault code", b"from-the-command"):
        assert (secret in answers, secret in on_disk(project)) == (True, False), secret
    assert MASK.encode() in on_disk(project)


@pytest.mark.long
@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ([], "Give either"),
        (["--"], "Give either"),
        (["--to", "http://127.0.0.1:1/mcp"], "Give either"),
        (["--port", "0", "--", "cat"], "Give either"),
        (["--to", "ws://127.0.0.1:1", "--port", "0"], "starts with http://"),
        (["--to", "http://127.0.0.1:x", "--port", "0"], "not a URL"),
        (["--to", "http://me:secret@127.0.0.1:1", "--port", "0"], "adds none"),
        (["--to", "http://localhost:1/mcp", "--port", "1"], "the server's own"),
    ],
)
def test_wrong_usage_is_explained(project, arguments, complaint):
    done = project.cli("tap", *arguments)
    assert (done.returncode, complaint in done.stderr) == (2, True), done.stderr


@pytest.mark.parametrize(
    ("options", "name"), [((), "shop"), (("--name", "mine"), "mine"), (("--cwd", "elsewhere"), "server")]
)
def test_a_tap_takes_the_id_of_the_same_server_in_the_config(project, options, name):
    for folder in (project.root, project.root / "elsewhere"):
        folder.mkdir(exist_ok=True)
        (folder / "server.py").write_text("print(input())")
    command = [sys.executable, "-S", "server.py"]
    project.configure({"mock": project.mock, "shop": {"command": command}})
    converse([*MESHTUI, "tap", *options, "--", *command], hello(), cwd=project.root)
    assert {frame.server for frame in stored(project)} == {name}


@pytest.mark.long
def test_a_recording_keeps_the_name_that_its_replay_looks_for(project):
    tap = ["tap", "--", *MOCK]
    project.configure({"shop": {"command": MOCK}})
    recorded = converse([*MESHTUI, "-C", str(project.root), "--record", "kept", *tap], hello())
    replayed = converse([*MESHTUI, "-C", str(project.root), "--replay", "kept", *tap], hello())
    assert json.loads(replayed[0][0]) == json.loads(recorded[0][0])


def test_a_tap_keeps_a_default_name_that_has_secret_rules(project):
    project.configure({"shop": {"command": MOCK}, "scripted": {"command": "other", "tools": {"echo": "secret"}}})
    converse([*MESHTUI, "-C", str(project.root), "tap", "--", *MOCK], hello(), call(1, "echo", word="swordfish"))
    assert {frame.server for frame in stored(project)} == {"scripted"}
    assert b"swordfish" not in on_disk(project)
