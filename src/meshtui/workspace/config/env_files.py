"""Files of `NAME=value` lines: a server's `env_file`, and the workspace's private secrets."""

import io
from collections.abc import Mapping
from pathlib import Path

from meshtui.errors import ConfigError
from meshtui.workspace.files import read_text, write_text
from meshtui.workspace.paths import Workspace


def read_values(path: Path) -> dict[str, str]:
    """Raises ConfigError, which names the line."""
    from dotenv.parser import parse_stream

    values = {}
    for binding in parse_stream(io.StringIO(read_text(path))):
        text = binding.original.string
        # A binding starts with the blank lines before it.
        line = binding.original.line + text[: len(text) - len(text.lstrip())].count("\n")
        if binding.error or "\0" in text:
            raise ConfigError(f"{path}, line {line}: should be NAME=value, with any quotes closed.")
        if binding.key is not None and binding.value is not None:
            if binding.value.startswith(("“", "‘")) and binding.value.endswith(("”", "’")):
                raise ConfigError(f"{path}, line {line}: has curly quotes. Replace them with plain ones.")
            values[binding.key] = binding.value
    return values


def read_secrets(workspace: Workspace) -> dict[str, str]:
    return read_values(workspace.secrets_file) if workspace.secrets_file.exists() else {}


def append_values(path: Path, values: Mapping[str, str]) -> None:
    lines = [read_text(path).rstrip("\n")] if path.exists() else []
    for name, value in values.items():
        escaped = value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n").replace("\r", "\\r")
        lines.append(f'{name}="{escaped}"')
    write_text(path, "\n".join(lines) + "\n", private=True)
