"""A server's launch settings with this process's variables filled in."""

import io
import os
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from meshtui.errors import ConfigError
from meshtui.workspace.config import LaunchConfig, ServerConfig, split_command
from meshtui.workspace.files import read_text
from meshtui.workspace.variables import Expander

BASE_ENVIRONMENT = (
    *("HOME", "LOGNAME", "PATH", "SHELL", "TERM", "USER", "LANG", "LC_*", "TZ", "TMPDIR"),
    *("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"),
    *("APPDATA", "COMSPEC", "HOMEDRIVE", "HOMEPATH", "LOCALAPPDATA", "PATHEXT", "PROCESSOR_ARCHITECTURE"),
    *("PROGRAMFILES", "SYSTEMDRIVE", "SYSTEMROOT", "TEMP", "TMP", "USERNAME", "USERPROFILE"),
)
"""What every child inherits: enough to find programs and reach a network, and no credentials of the user's."""


@dataclass(frozen=True)
class Launch:
    server: str
    root: Path
    settings: LaunchConfig
    """Expanded. A command that was written as one string is a list here."""
    file_values: dict[str, str]
    """What `env_file` holds."""
    variables: dict[str, str | None]
    """Every variable that went into this launch, with None where it is not set."""
    problem: str | None
    """Why the server cannot start with these variables."""

    @property
    def command(self) -> list[str]:
        return [*(self.settings.command or ()), *self.settings.args]

    @property
    def cwd(self) -> Path:
        return self.path(self.settings.cwd)

    @property
    def environment(self) -> dict[str, str]:
        """All that a child process gets."""
        return _inherited(*BASE_ENVIRONMENT, *self.settings.pass_env) | self.file_values | self.settings.env

    def path(self, text: str) -> Path:
        """A path from the settings, which is relative to the workspace."""
        return (self.root / os.path.expanduser(text)).resolve()


def resolve_launch(server_id: str, config: ServerConfig, root: Path) -> Launch:
    settings = dict(config.launch_settings)
    problem = None
    file_values: dict[str, str] = {}
    if config.env_file:
        try:
            file_values = _read_env_file(root / os.path.expanduser(Expander(os.environ).expand(config.env_file)))
        except ConfigError as error:
            problem = f"{error}\n  Create it, or remove env_file from [servers.{server_id}]."
    if isinstance(config.command, str):
        # Split before expanding, so that a variable's value is never read as more words.
        is_program = config.args or os.path.isfile(root / config.command)
        settings["command"] = [config.command] if is_program else split_command(config.command)
    expander = Expander({**os.environ, **file_values})
    expanded = LaunchConfig.model_validate(expander.expand(settings))
    if expander.missing and not problem:
        names, first = ", ".join(expander.missing), expander.missing[0]
        subject = f"the variable {names} is" if len(expander.missing) == 1 else f"the variables {names} are"
        problem = f"{subject} not set.\n  Export it, put it in an env_file, or give a default: ${{{first}:-value}}."
    passed = _inherited(*(name for name in config.pass_env if name != "*"))
    return Launch(server_id, root, expanded, file_values, {**passed, **file_values, **expander.used}, problem)


def _inherited(*patterns: str) -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if any(fnmatchcase(name, glob) for glob in patterns)}


def _read_env_file(path: Path) -> dict[str, str]:
    from dotenv.parser import parse_stream

    values = {}
    for binding in parse_stream(io.StringIO(read_text(path))):
        if binding.error:
            raise ConfigError(f"{path}, line {binding.original.line}: should be NAME=value.")
        if binding.key is not None and binding.value is not None:
            values[binding.key] = binding.value
    return values
