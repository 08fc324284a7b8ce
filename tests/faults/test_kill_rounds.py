import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.long
def test_killed_gateways_and_approvers_repeat_no_write_and_lose_nothing():
    command = [sys.executable, str(Path(__file__).with_name("kill_rounds.py")), "--rounds", "4", "--seed", "1"]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
    assert (done.returncode, "4 rounds, 0 failed" in done.stdout) == (0, True), done.stdout + done.stderr
