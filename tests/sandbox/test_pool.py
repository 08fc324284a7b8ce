import os
from contextlib import suppress
from unittest.mock import Mock

import psutil
import pytest

from meshtui.sandbox import pool
from meshtui.sandbox.steps import Host, Limits


@pytest.fixture
async def sandbox():
    sandbox = pool.Sandbox()
    yield sandbox
    await sandbox.close()


def workers():
    found = set()
    for child in psutil.Process().children():
        with suppress(psutil.NoSuchProcess):
            if "monty" in child.name():
                found.add(child)
    return found


async def test_runs_in_turn_share_one_worker(sandbox, monkeypatch):
    monkeypatch.setattr(pool, "_RETURN_SECONDS", 60)
    before = workers()
    for _ in range(20):
        async with sandbox.execution(Limits(60, 64), Mock(Host)):
            pass
    assert len(workers() - before) == 1


@pytest.mark.parametrize("threads", [None, "8"])
async def test_servers_inherit_the_users_own_setting_for_tokio(sandbox, monkeypatch, threads):
    monkeypatch.delenv("TOKIO_WORKER_THREADS", raising=False)
    if threads:
        monkeypatch.setenv("TOKIO_WORKER_THREADS", threads)
    await sandbox.warm_up()
    assert os.environ.get("TOKIO_WORKER_THREADS") == threads
