"""The user's own settings for the TUI, in `settings.toml` in their config folder."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from meshtui.errors import ConfigError
from meshtui.tui.themes import user_folder
from meshtui.workspace.config.parsing import parse_toml
from meshtui.workspace.files import read_text, write_text
from meshtui.workspace.paths import user_config_folder

DEFAULT_THEME = "harbor"
POLL_SECONDS = 0.5


@dataclass(frozen=True)
class Settings:
    theme: str = DEFAULT_THEME
    keys: dict[str, str] = field(default_factory=dict)
    """Action id to keys, with commas between several."""


def settings_file() -> Path:
    return user_config_folder() / "settings.toml"


def load_settings() -> Settings:
    """Raises ConfigError."""
    path = settings_file()
    data = parse_toml(read_text(path), path) if path.exists() else {}
    theme, table = data.pop("theme", DEFAULT_THEME), data.pop("keys", {})
    if data or not isinstance(theme, str) or not isinstance(table, dict):
        raise ConfigError(f'{path}: should hold only theme = "NAME" and a [keys] table.')
    keys = {}
    for name, value in table.items():
        # `code.run = "f9"` without quotes round the id is a nested table in TOML.
        for action, key in (
            {f"{name}.{k}": v for k, v in value.items()} if isinstance(value, dict) else {name: value}
        ).items():
            if not isinstance(key, str) or not all(part.strip() for part in key.split(",")):
                raise ConfigError(f'{path}: keys.{action}: should be keys in quotes, such as "f9" or "f9,ctrl+g".')
            keys[action] = key.replace(" ", "")
    return Settings(theme, keys)


async def settings_changes() -> AsyncIterator[None]:
    """Yields whenever the settings or one of the user's themes has been saved.

    It polls, because a watch would miss a folder that is made later or replaced, and a file that is a link.
    """
    known = await asyncio.to_thread(_stamps)
    while True:
        await asyncio.sleep(POLL_SECONDS)
        if (stamps := await asyncio.to_thread(_stamps)) != known:
            known = stamps
            yield


def _stamps() -> dict[Path, tuple[int, int, int]]:
    stamps = {}
    for path in (settings_file(), *user_folder().glob("*.toml")):
        with suppress(OSError):
            status = path.stat()
            stamps[path] = (status.st_ino, status.st_mtime_ns, status.st_size)
    return stamps


def save_theme(name: str) -> None:
    import tomlkit

    path = settings_file()
    text = read_text(path) if path.exists() else ""
    parse_toml(text, path)
    document = tomlkit.parse(text)
    document["theme"] = name
    write_text(path, tomlkit.dumps(document))
