"""What a hundred rules add to an agent's call. Run it as `python -m benchmarks.rules`.

All hundred name the tool that is called, and only the last matches. Two gateways, one with the rules and one whose
`tools` table gives the same verdict, take turns, so that other load on the machine falls on both alike.
"""

import statistics
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from tests.gateway.clients import RawGateway
from tests.support import Project

RULES = 100
ROUNDS = 300
CALLS = 10
MAX_ADDED = 0.10
FILESYSTEM = Path(__file__).parents[1] / ".tools" / "node_modules" / ".bin" / "mcp-server-filesystem"
CASES = {
    "a read, reference filesystem": ("files", "read_text_file", "read", "path='docs/a'"),
    "a logged write, reference filesystem": ("files", "write_file", "allow", "path='docs/a', content='x'"),
    "a read, a server that does nothing": ("mock", "echo", "read", "path='docs/a'"),
}


def rules_for(tool: str, then: str) -> list[dict[str, object]]:
    others = [
        {"tool": tool, "when": {"path": condition}, "then": ("allow", "deny", "write")[number % 3]}
        for number in range(RULES - 1)
        for condition in [{"under": f"folder-{number}"} if number % 2 else {"one_of": [f"a-{number}", f"b-{number}"]}]
    ]
    return [*others, {"tool": tool, "when": {"path": {"under": "docs"}}, "then": then}]


def measure(folder: Path, server: str, tool: str, then: str, arguments: str) -> list[float]:
    """The median milliseconds of one call in a snippet's loop, without the rules and with them."""
    code = f"for _ in range({CALLS}):\n    await {server}.{tool}({arguments})"
    with ExitStack() as stack:
        gateways = []
        for name, policy in (("plain", {"tools": {tool: then}}), ("ruled", {"rules": rules_for(tool, then)})):
            project = Project(folder / name)
            (project.root / "docs").mkdir()
            (project.root / "docs" / "a").write_text("x")
            launch = project.mock if server == "mock" else {"command": [str(FILESYSTEM), "."]}
            project.configure({server: launch | {"path_base": "."} | policy})
            gateways.append(stack.enter_context(RawGateway(project.root)))
        times: list[list[float]] = [[], []]
        for number in range(ROUNDS + 3):
            for index in (number % 2, 1 - number % 2):
                began = time.perf_counter()
                answer = gateways[index].call("execute-code", code=code)
                times[index].append((time.perf_counter() - began) * 1000 / CALLS)
                assert '"completed"' in answer, answer
    return [statistics.median(own[3:]) for own in times]


def main() -> int:
    added = []
    for name, case in CASES.items():
        with tempfile.TemporaryDirectory() as folder:
            plain, ruled = measure(Path(folder), *case)
        added.append(ruled / plain - 1)
        print(f"{name}: {plain:.3f} ms, and {ruled:.3f} ms with {RULES} rules: {added[-1]:+.1%}")
    return int(max(added) >= MAX_ADDED)


if __name__ == "__main__":
    sys.exit(main())
