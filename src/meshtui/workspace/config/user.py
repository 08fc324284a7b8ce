"""The user's own `settings.toml`, which no workspace can supply or override."""

from pathlib import Path

from meshtui.errors import ConfigError
from meshtui.values import JsonObject
from meshtui.workspace.config.parsing import parse_toml
from meshtui.workspace.files import read_text
from meshtui.workspace.paths import user_config_folder


def settings_file() -> Path:
    return user_config_folder() / "settings.toml"


def read_settings() -> JsonObject:
    """Empty where there is no file. Raises ConfigError."""
    path = settings_file()
    return parse_toml(read_text(path), path) if path.exists() else {}


def notify_command(settings: JsonObject) -> list[str]:
    """Empty where none is set. Raises ConfigError."""
    command = settings.get("notify", [])
    if not isinstance(command, list) or not all(isinstance(word, str) for word in command) or command[:1] == [""]:
        raise ConfigError(f'{settings_file()}: notify: should be a list of words, such as ["my-script", "--urgent"].')
    return command
