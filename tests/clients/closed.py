"""Runs real clients with no network, no account and none of the user's files, or not at all.

`python -m tests.clients.closed [PYTEST OPTIONS]` enters a new network namespace, and runs `checks.py` there.
"""

import os
import platform
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

PACKAGES = Path(__file__).parents[2] / ".tools/clients/node_modules"
OUTER_NETWORK = "MESHTUI_OUTER_NETWORK"

_ARCHITECTURE = {"x86_64": "x64", "aarch64": "arm64"}.get(platform.machine())
_PROGRAMS = {
    "claude-code": [PACKAGES / f"@anthropic-ai/claude-code-linux-{_ARCHITECTURE}/claude"],
    "gemini-cli": ["node", PACKAGES / "@google/gemini-cli/bundle/gemini.js"],
    "opencode": [PACKAGES / f"opencode-linux-{_ARCHITECTURE}/bin/opencode"],
    "codex": ["node", PACKAGES / "@openai/codex/bin/codex.js"],
    "mcpb": ["node", PACKAGES / "@anthropic-ai/mcpb/dist/cli/cli.js"],
}


class NotClosedError(Exception):
    pass


def require_closed_network():
    up = sorted(name for name, state in psutil.net_if_stats().items() if state.isup)
    if up != ["lo"] or os.environ.get(OUTER_NETWORK) in (None, os.readlink("/proc/self/ns/net")):
        raise NotClosedError("Clients run only in a network namespace that has nothing but loopback: `make clients`.")


class Sandbox:
    """A new home folder in `folder`, and an environment that inherits nothing."""

    def __init__(self, folder):
        self.home = Path(tempfile.mkdtemp(prefix="home-", dir=folder))
        (self.home / "tmp").mkdir()
        self.environment = {"HOME": str(self.home), "TMPDIR": str(self.home / "tmp"), "PATH": _path()}

    @contextmanager
    def start(self, client, *arguments, cwd, **variables):
        """Gives the process, whose `log` is the file with its output. Its whole group is ended afterwards."""
        require_closed_network()
        with tempfile.NamedTemporaryFile(dir=self.home / "tmp") as log:
            process = subprocess.Popen(
                [*_PROGRAMS[client], *arguments],
                cwd=cwd,
                env=variables | self.environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
            process.log = Path(log.name)
            try:
                yield process
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()

    def run(self, client, *arguments, cwd, **variables):
        with self.start(client, *arguments, cwd=cwd, **variables) as process:
            process.wait(timeout=200)
            output = process.log.read_text()
        assert process.returncode == 0, output
        return output


def _path():
    folders = [str(Path(found).parent) for found in map(shutil.which, ("node", "ip")) if found]
    return os.pathsep.join(dict.fromkeys([*folders, "/usr/bin", "/bin", "/usr/sbin"]))


def main():
    checks = Path(__file__).with_name("checks.py")
    unshare = ["unshare", "-n", *([] if os.geteuid() == 0 else ["--map-root-user"])]
    pytest = [sys.executable, "-m", "pytest", "-v", str(checks), *sys.argv[1:]]
    return subprocess.call(
        [*unshare, "sh", "-c", 'ip link set lo up && exec "$@"', "sh", *pytest],
        env={"PATH": _path(), OUTER_NETWORK: os.readlink("/proc/self/ns/net")},
    )


if __name__ == "__main__":
    sys.exit(main())
