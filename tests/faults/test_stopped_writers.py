"""Stopping a process, as ctrl+z does, cuts short the write in which it waits. The rest must follow."""

import asyncio
import os
import pickle
import signal
import subprocess
import sys

import psutil
import pytest

from tests.recordings.recorded import SHOP
from tests.support import MESHTUI, until
from tests.tap.taps import line

LONG = "x" * 1_000_000
LIBRARY_CALL = pickle.dumps((("ast.literal_eval", (repr(LONG),), {}), 60, 100))


def helper(module):
    return [sys.executable, "-c", f"from meshtui.{module} import serve; serve()"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs job control")
@pytest.mark.parametrize(
    ("command", "question"),
    [
        (helper("offload"), pickle.dumps(LONG.lower)),
        (helper("sandbox.formats.worker"), len(LIBRARY_CALL).to_bytes(8) + LIBRARY_CALL),
        ([*MESHTUI, "mock", str(SHOP)], line(id=LONG, method="ping")),
    ],
    ids=["the helper for large work", "the helper for libraries", "a mock"],
)
async def test_a_long_answer_arrives_whole_from_a_process_that_was_stopped(command, question):
    # Many container images set this variable, which takes the buffer from Python's stdout.
    pipe, environment = subprocess.PIPE, os.environ | {"PYTHONUNBUFFERED": "1"}
    with psutil.Popen(command, stdin=pipe, stdout=pipe, env=environment) as process:
        try:
            process.stdin.write(question)
            process.stdin.flush()
            start = process.stdout.read(1000).count(b"x")
            process.send_signal(signal.SIGSTOP)
            await until(lambda: process.status() == psutil.STATUS_STOPPED)
            process.send_signal(signal.SIGCONT)
            rest = await asyncio.wait_for(asyncio.to_thread(process.stdout.read, len(LONG) - start), 60)
        finally:
            process.kill()
    assert start + rest.count(b"x") == len(LONG)
