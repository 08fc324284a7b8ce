"""The user's own settings for the TUI, in `settings.toml` in their config folder."""

from contextlib import suppress
from pathlib import Path

from msgspec import Struct, field
from msgspec.structs import fields

from meshtui.errors import ConfigError
from meshtui.text import did_you_mean
from meshtui.tui.themes import user_folder
from meshtui.values import Json
from meshtui.workspace.config.parsing import parse_toml
from meshtui.workspace.config.user import notify_command, read_settings, settings_file
from meshtui.workspace.files import read_text, write_text

DEFAULT_THEME = "harbor"
POLL_SECONDS = 0.5


class Notices(Struct, frozen=True):
    """The ways in which the TUI tells that something waits."""

    bell: bool = True
    title: bool = True
    desktop: bool = True


class Settings(Struct, frozen=True):
    theme: str = DEFAULT_THEME
    keys: dict[str, str] = field(default_factory=dict)
    """Action id to keys, with commas between several."""
    notices: Notices = Notices()


def load_settings() -> Settings:
    """Raises ConfigError."""
    path, data = settings_file(), read_settings()
    # The core runs this command. It is checked here so that a mistake shows before a notice is missed.
    notify_command(data)
    data.pop("notify", None)
    notices = _notices(data.pop("notices", {}))
    theme, table = data.pop("theme", DEFAULT_THEME), data.pop("keys", {})
    if data or not isinstance(theme, str) or not isinstance(table, dict):
        raise ConfigError(f'{path}: should hold only theme = "NAME", notify, and the tables [keys] and [notices].')
    keys = {}
    for name, value in table.items():
        # `code.run = "f9"` without quotes round the id is a nested table in TOML.
        for action, key in (
            {f"{name}.{k}": v for k, v in value.items()} if isinstance(value, dict) else {name: value}
        ).items():
            if not isinstance(key, str) or not all(part.strip() for part in key.split(",")):
                raise ConfigError(f'{path}: keys.{action}: should be keys in quotes, such as "f9" or "f9,ctrl+g".')
            keys[action] = key.replace(" ", "")
    return Settings(theme, keys, notices)


def _notices(table: Json) -> Notices:
    place, names = f"{settings_file()}: notices", [item.name for item in fields(Notices)]
    if not isinstance(table, dict):
        raise ConfigError(f"{place}: should be a table that sets any of {', '.join(names)} to false.")
    for name, value in table.items():
        if name not in names:
            hint = " Put it above the first table." if name in ("notify", "theme") else did_you_mean(name, names)
            raise ConfigError(f"{place}.{name}: is not one of {', '.join(names)}.{hint}")
        if not isinstance(value, bool):
            raise ConfigError(f"{place}.{name}: should be true or false.")
    return Notices(**table)


def settings_stamps() -> dict[Path, tuple[int, int, int]]:
    """Differs whenever the settings or one of the user's themes has been saved.

    It is polled, because a watch would miss a folder that is made later or replaced, and a file that is a link.
    """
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
