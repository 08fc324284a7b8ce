"""The tests of a workspace: `NAME.py` is a snippet, and `NAME.json` is the result that it should give."""

import json
import re
from pathlib import Path

from msgspec import Struct

from meshtui.errors import ConfigError, UsageError
from meshtui.values import Json, pretty
from meshtui.workspace.files import read_text, write_text

MAX_EXPECTED_BYTES = 8 * 2**20
_PORTABLE_NAME = re.compile(r"\w[\w .-]{0,99}(?<![ .])")


class Expected(Struct, frozen=True):
    """Holds the value, since null is one too."""

    value: Json


class TestFile(Struct, frozen=True):
    name: str
    path: Path

    @classmethod
    def named(cls, folder: Path, typed: str) -> "TestFile":
        """For a new test. Its name must work on every system that clones the repository."""
        name = typed.strip().removesuffix(".py")
        if not all(map(_PORTABLE_NAME.fullmatch, name.split("/"))):
            raise UsageError("A test's name has up to 100 letters, digits, spaces, dots, hyphens and underscores.")
        return cls(name, folder / f"{name}.py")

    @property
    def expected_path(self) -> Path:
        return self.path.with_suffix(".json")

    def expected(self) -> Expected | None:
        """None if the test only has to complete. Raises ConfigError."""
        path = self.expected_path
        if not path.exists():
            return None
        try:
            return Expected(json.loads(read_text(path)))
        except json.JSONDecodeError as error:
            raise ConfigError(f"{path}, line {error.lineno}: not JSON: {error.msg}.") from error
        except (RecursionError, ValueError) as error:
            raise ConfigError(f"{path}: is nested too deeply, or holds too long a number.") from error

    def expect(self, expected: Expected | None) -> None:
        if expected is None:
            self.expected_path.unlink(missing_ok=True)
            return
        text = f"{pretty(expected.value)}\n"
        if len(text.encode(errors="replace")) > MAX_EXPECTED_BYTES:
            raise UsageError(
                f"The result of {self.name} is larger than the limit of {MAX_EXPECTED_BYTES // 2**20} MiB."
                " End the snippet with the part that matters."
            )
        write_text(self.expected_path, text)


def find_tests(folder: Path) -> list[TestFile]:
    """Editors' lock files and the like, whose names start with a dot, are not tests."""
    places = (path.relative_to(folder) for path in folder.rglob("*.py") if not path.is_dir())
    shown = (place for place in places if not any(part.startswith(".") for part in place.parts))
    return [TestFile(place.with_suffix("").as_posix(), folder / place) for place in shown]
