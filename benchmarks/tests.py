"""How long 200 one-call tests take, beyond their server's start. Run it as `python -m benchmarks.tests`."""

import json
import statistics
import sys
import tempfile
from pathlib import Path

from benchmarks.speed.rig import timed
from benchmarks.tap import SERVERS
from tests.support import Project

TESTS = 200
ROUNDS = 5
MAX_SECONDS = 3


def seconds(project: Project, expected: int, *names: str) -> float:
    def run() -> None:
        done = project.cli("test", "--json", *names)
        assert [item["status"] for item in json.loads(done.stdout)] == ["passed"] * expected, done

    return timed(run) / 1000


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        project = Project(Path(folder, "project"))
        project.configure({"everything": {"command": SERVERS["server-everything"]}})
        tests = project.config_file.parent / "tests"
        tests.mkdir()
        for number in range(TESTS):
            (tests / f"echo_{number}.py").write_text(f'await everything.echo(message="{number}")\n')
            (tests / f"echo_{number}.json").write_text(json.dumps(f"Echo: {number}"))
        rounds = [(seconds(project, 1, "echo_0"), seconds(project, TESTS)) for _ in range(ROUNDS)]
    one, whole = map(statistics.median, zip(*rounds, strict=True))
    print(f"meshtui test, from start to exit: {one:.2f} s for one test, and {whole:.2f} s for {TESTS}")
    sys.exit(0 if whole - one <= MAX_SECONDS else "The tests missed their target.")


if __name__ == "__main__":
    main()
