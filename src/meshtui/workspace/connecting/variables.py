"""The variables that a gateway must get from the client which starts it."""

import glob
import os
from fnmatch import fnmatchcase
from pathlib import Path

from meshtui.workspace.config.env_files import read_secrets
from meshtui.workspace.config.launch import BASE_ENVIRONMENT, resolve_launch
from meshtui.workspace.config.settings import Config
from meshtui.workspace.config.variables import WORKSPACE_VARIABLE, Expander
from meshtui.workspace.paths import Workspace

_ALWAYS_GIVEN = {
    *("HOME", "LOGNAME", "PATH", "SHELL", "TERM", "USER", "LANG", "LC_ALL", "TZ", "TMPDIR"),
    *("APPDATA", "COMSPEC", "LOCALAPPDATA", "PATHEXT", "SYSTEMDRIVE", "SYSTEMROOT", "TEMP", "TMP", "USERNAME"),
    *("USERPROFILE", WORKSPACE_VARIABLE),
}
"""Even a client that withholds its environment passes these on, or else meshtui sets them."""
_USER_FOLDERS = {"XDG_CONFIG_HOME": ".config", "XDG_DATA_HOME": ".local/share", "XDG_CACHE_HOME": ".cache"}


def named_variables(config: Config, workspace: Workspace) -> list[str]:
    """Those that the enabled servers refer to or have in `pass_env`, and that no file of the workspace supplies."""
    names: set[str] = set()
    secrets = read_secrets(workspace)
    for server_id, server in config.servers.items():
        if not server.enabled:
            continue
        expander = Expander({})
        expander.expand(server.launch_settings)
        from_file = resolve_launch(server_id, server, workspace.root).file_values
        names |= expander.used.keys() - secrets.keys() - from_file.keys()
        # A bare `*` names nothing. Following it would write the name of every variable into the client's file.
        for pattern in set(server.pass_env) - {"*"}:
            names |= (
                {name for name in os.environ if fnmatchcase(name, pattern)} if glob.has_magic(pattern) else {pattern}
            )
    return sorted(names - _ALWAYS_GIVEN)


def inherited_variables(config: Config, root: Path) -> list[str]:
    """Those set here that no setting names: proxies, certificates, what launchers need, and meshtui's own folders."""
    names = {name for name in os.environ if any(fnmatchcase(name, pattern) for pattern in BASE_ENVIRONMENT)}
    for server_id, server in config.servers.items():
        bare = server.model_validate(server.launch_settings | {"pass_env": [], "env": {}, "env_file": None})
        if server.enabled and server.command:
            names |= resolve_launch(server_id, bare, root).environment.keys() & os.environ.keys()
    for name, usual in _USER_FOLDERS.items():
        if os.environ.get(name) and Path(os.environ[name]) != Path.home() / usual:
            names.add(name)
    # Python sets LC_CTYPE by itself, so its presence says nothing of the user's environment.
    return sorted(names - _ALWAYS_GIVEN - {"LC_CTYPE"})
