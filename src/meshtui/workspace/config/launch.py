"""A server's launch settings with this process's variables filled in."""

import fnmatch
import os
import re
import sys
from collections import ChainMap
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

from msgspec import Struct

from meshtui.errors import ConfigError
from meshtui.programs import find_executable, split_command
from meshtui.values import digest
from meshtui.workspace.config.env_files import read_secrets, read_values
from meshtui.workspace.config.launchers import forwarded_names, launcher_environment
from meshtui.workspace.config.settings import URL_SCHEMES, LaunchConfig, ServerConfig
from meshtui.workspace.config.variables import WORKSPACE_VARIABLE, Expander, literal
from meshtui.workspace.nesting import parents_variable
from meshtui.workspace.paths import Workspace

BASE_ENVIRONMENT = (
    *("HOME", "LOGNAME", "PATH", "SHELL", "TERM", "USER", "LANG", "LC_*", "TZ", "TMPDIR"),
    *("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"),
    *("APPDATA", "COMSPEC", "HOMEDRIVE", "HOMEPATH", "LOCALAPPDATA", "PATHEXT", "PROCESSOR_ARCHITECTURE"),
    *("PROGRAMFILES", "SYSTEMDRIVE", "SYSTEMROOT", "TEMP", "TMP", "USERNAME", "USERPROFILE"),
    *("PROGRAMDATA", "PROGRAMFILES(X86)", "PROGRAMW6432", "COMMONPROGRAMFILES*", "COMMONPROGRAMW6432", "WINDIR"),
    *("ALLUSERSPROFILE", "COMPUTERNAME", "NUMBER_OF_PROCESSORS", "OS", "PSMODULEPATH", "PUBLIC", "USERDOMAIN"),
)
"""What every child inherits: enough to find programs and reach a network, and no credentials of the user's."""

_HOME = re.compile(rf"^((?:--?[\w-]+=(?!~\Z))?(?:\$\{{[\w:]+:-)?)~(?=[/{re.escape(os.sep)}}}]|\Z)")
"""A `~` that starts a word, an option's value or a variable's default."""
_WITH_ANOTHER_HOME = ("ssh", "wsl")


class Launch(Struct, frozen=True):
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
    stored_values: str = ""
    """A digest of the values that came from files, which an agent with a file tool might have changed."""

    @property
    def command(self) -> list[str]:
        return [*(self.settings.command or ()), *self.settings.args]

    @property
    def cwd(self) -> Path:
        return self.path(self.settings.cwd)

    @property
    def environment(self) -> dict[str, str]:
        """All that a child process gets."""
        inherited = launcher_environment(self.command) | _inherited(*BASE_ENVIRONMENT, *self.settings.pass_env)
        given = inherited | self.file_values | self.settings.env | parents_variable(self.root)
        if sys.platform == "win32":
            # There `Path` and `PATH` are one variable, and the later value must win.
            return {name.upper() if name in os.environ else name: value for name, value in given.items()}
        return given

    def path(self, text: str) -> Path:
        """A path from the settings, which is relative to the workspace."""
        return (self.root / os.path.expanduser(text)).resolve()

    def files(self) -> list[Path]:
        """The files that decide what this launch does: its `env_file` and spec, and its scripts in the workspace."""
        settings = self.settings
        named = [text for text in (settings.env_file, settings.openapi) if text and "://" not in text]
        if ":" in (settings.inline or ""):
            named.append((settings.inline or "").partition(":")[0].replace(".", "/") + ".py")
        folder = self.root / os.path.expanduser(settings.cwd)
        words = [word for word in self.command if "\0" not in word]
        modules = [word.replace(".", "/") for flag, word in pairwise(words) if flag == "-m"]
        words += [f"{module}{ending}" for module in modules for ending in (".py", "/__main__.py")]
        paths = (Path(os.path.abspath(folder / word.rpartition("=")[2])) for word in words if "://" not in word)
        scripts = [path for path in paths if path.is_relative_to(self.root) and _may_be_script(path)]
        return [*(self.root / os.path.expanduser(text) for text in named if "\0" not in text), *scripts]


def resolve_launch(server_id: str, config: ServerConfig, root: Path) -> Launch:
    """A variable comes from the server's `env_file`, or else the workspace's secrets, or else the environment."""
    settings = dict(config.launch_settings)
    problem = None
    # Not a copy, because on Windows only `os.environ` itself finds `ProgramFiles` in any case.
    variables = ChainMap({WORKSPACE_VARIABLE: str(root)}, os.environ)
    file_values: dict[str, str] = {}
    secrets: dict[str, str] = {}
    try:
        secrets = read_secrets(Workspace(root)) if "${" in str(settings) else {}
        variables = variables.new_child(secrets)
    except ConfigError as error:
        problem = str(error)
    if config.env_file:
        path = root / os.path.expanduser(Expander(variables).expand(config.env_file))
        try:
            file_values = read_values(path)
        except ConfigError as error:
            way_out = "" if os.path.exists(path) else f"\n  Create it, or remove env_file from [servers.{server_id}]."
            problem = f"{error}{way_out}"
    if config.command is not None:
        # Split before expanding, so that a variable's value is never read as more words.
        words = command_words(config, root)
        # Also before expanding, so that a secret which starts with `~/` stays as it is.
        whole = with_home([*words, *config.args], literal)
        settings["command"], settings["args"] = whole[: len(words)], whole[len(words) :]
    settings["env"] = {name: _with_home(value, literal) for name, value in config.env.items()}
    expander = Expander(variables.new_child(file_values))
    expanded = LaunchConfig.model_validate(expander.expand(settings))
    if expander.missing:
        names, first = ", ".join(expander.missing), expander.missing[0]
        subject = f"the variable {names} is" if len(expander.missing) == 1 else f"the variables {names} are"
        way_out = f"Export it, put it in an env_file, or give a default: ${{{first}:-value}}."
        problem = problem or f"{subject} not set.\n  {way_out}"
    if expanded.url is not None and not expanded.url.lower().startswith(URL_SCHEMES):
        problem = (
            problem or f"its url, {config.url}, does not start with {', '.join(URL_SCHEMES)} once it is filled in."
        )
    passed = _inherited(*(name for name in config.pass_env if name != "*"))
    passed |= _inherited(*set(forwarded_names([*(expanded.command or ()), *expanded.args])) - set(config.env))
    stored = digest({name: value for name, value in secrets.items() if name in expander.used} | file_values)
    return Launch(server_id, root, expanded, file_values, {**passed, **file_values, **expander.used}, problem, stored)


def command_words(config: LaunchConfig, root: Path) -> list[str]:
    """`command` as a list, without `args`. A string is a command line, unless it names a program."""
    if not isinstance(config.command, str):
        return list(config.command or ())
    path = root / os.path.expanduser(config.cwd) / os.path.expanduser(config.command)
    is_program = os.path.isfile(path) or find_executable(str(path))
    # With `args`, only a bare name and further words, as in "npx -y", can be anything but a path with spaces.
    if is_program or (config.args and not re.match(r"[\w.-]+\s", config.command)):
        return [config.command]
    return split_command(config.command)


def with_home(command: list[str], escape: Callable[[str], str] = str) -> list[str]:
    """With the home folder for each leading `~`, but not in what `ssh` or `wsl` takes to another system."""
    count = 1 if command and Path(command[0]).stem.lower() in _WITH_ANOTHER_HOME else len(command)
    return [*(_with_home(word, escape) for word in command[:count]), *command[count:]]


def _with_home(word: str, escape: Callable[[str], str]) -> str:
    return _HOME.sub(lambda found: found[1] + escape(os.path.expanduser("~")), word)


def _may_be_script(path: Path) -> bool:
    """One with a file's suffix counts before it exists, since an agent could be the one to create it."""
    if re.search(r"\.[a-z][a-z\d]{0,4}$", path.name, re.IGNORECASE):
        return not os.path.isdir(path)
    # A program such as `.venv/bin/python` is left out, as its name is an everyday word.
    return path.parent.name not in ("bin", ".bin", "Scripts") and os.path.isfile(path)


def _inherited(*patterns: str) -> dict[str, str]:
    names = list(os.environ)
    return {name: os.environ[name] for glob in patterns for name in fnmatch.filter(names, glob)}
