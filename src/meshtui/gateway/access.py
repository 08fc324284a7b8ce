"""Where the HTTP gateway listens, and the token that it asks for."""

import os
import re
import secrets
import socket

from meshtui.errors import MeshError, UsageError
from meshtui.values import digest
from meshtui.workspace.files import read_text, write_text
from meshtui.workspace.paths import Workspace, user_data_folder

HOST = "127.0.0.1"
TOKEN_VARIABLE = "MESHTUI_TOKEN"


def listen(port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise MeshError(f"Cannot listen on {HOST}:{port}: {cause}. Choose another port, or 0 for any.") from error


def url_of(listener: socket.socket) -> str:
    return f"http://{HOST}:{listener.getsockname()[1]}/mcp"


def token_for(workspace: Workspace) -> str:
    """The variable's value, or else a lasting token, kept where no file server over the workspace can read it."""
    if given := os.environ.get(TOKEN_VARIABLE, "").strip():
        if not re.fullmatch(r"[!-~]{8,}", given):
            raise UsageError(f"{TOKEN_VARIABLE} must be 8 or more ASCII characters with no spaces, or else unset.")
        return given
    path = user_data_folder() / "gateway-tokens" / digest(str(workspace.root))
    with workspace.lock("gateway-token"):
        if not (path.exists() and read_text(path).strip()):
            write_text(path, secrets.token_urlsafe(32), private=True)
        return read_text(path).strip()
