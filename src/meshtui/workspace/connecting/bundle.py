"""A Claude Desktop bundle, which starts this installation's gateway on one workspace."""

import io
import re
import sys
import zipfile
from pathlib import Path

from meshtui.errors import ConfigError, UsageError
from meshtui.values import JsonObject, digest, pretty
from meshtui.version import __version__
from meshtui.workspace.connecting.entries import config_of
from meshtui.workspace.connecting.variables import named_variables
from meshtui.workspace.paths import Workspace

_ENTRY_POINT = "server/main.py"
_NO_SECRET = re.compile(r"(^|_)(DISPLAY|XAUTHORITY|REGION|PROFILE|HOST|PORT|DIR|PATH|HOME|FILE)$")
"""Any other variable is hidden, since a name such as DATABASE_URL does not show the password in it."""
_MAIN = '''\
"""Starts the gateway of the meshtui that made this bundle."""

import os

from meshtui.cli import main

if __name__ == "__main__":
    # A field that was left empty in Claude Desktop's form stands for a variable that is not set.
    for name in {names!r}:
        if os.environ.get(name) in ("", "${{user_config.%s}}" % name):
            del os.environ[name]
    main()
'''


def write_bundle(workspace: Workspace, path: Path) -> list[str]:
    """Gives the variables that Claude Desktop will ask for. The bundle holds their names, and no server's settings."""
    if path.suffix.lower() != ".mcpb":
        raise UsageError(f"{path}: Claude Desktop opens a bundle only if its name ends in .mcpb.")
    names = [name for name in named_variables(config_of(workspace), workspace) if re.fullmatch(r"\w+", name)]
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as bundle:
        bundle.writestr("manifest.json", pretty(_manifest(workspace.root, names)) + "\n")
        bundle.writestr(_ENTRY_POINT, _MAIN.format(names=names))
    try:
        path.write_bytes(content.getvalue())
    except OSError as error:
        raise ConfigError(f"{path}: cannot be written: {error.strerror}.") from error
    return names


def _manifest(root: Path, variables: list[str]) -> JsonObject:
    about = "A variable that the workspace's servers use. Left empty, it is not set."
    field = {"type": "string", "description": about, "default": ""}
    return {
        "manifest_version": "0.3",
        # Claude Desktop keeps one bundle of each name, and each workspace needs its own.
        "name": f"meshtui-{digest(str(root))[:8]}",
        "display_name": f"meshtui ({root.name})",
        "version": __version__,
        "description": f"The MCP servers of {root}, behind meshtui's gate.",
        "author": {"name": "meshtui"},
        "server": {
            # For the type `python`, Claude Desktop would look for a Python of the system's, which is not needed.
            "type": "binary",
            "entry_point": _ENTRY_POINT,
            "mcp_config": {
                "command": sys.executable,
                "args": [f"${{__dirname}}/{_ENTRY_POINT}", "-C", str(root), "serve"],
                "env": {name: f"${{user_config.{name}}}" for name in variables},
            },
        },
        "tools_generated": True,
        "user_config": {name: field | {"title": name, "sensitive": not _NO_SECRET.search(name)} for name in variables},
    }
