"""Reading people's text files, and replacing them without a moment when they are half written."""

import json
import os
import secrets
import shutil
import sys
import time
from pathlib import Path

from meshtui.errors import ConfigError

MAX_FILE_BYTES = 16 * 1024 * 1024
REPLACE_SECONDS = 1.0
_USUAL_BYTES = 64 * 1024


def read_text(path: Path) -> str:
    """The file's text, with plain newlines.

    Raises:
        ConfigError: The file is missing, unreadable, too large or not Unicode.
    """
    return decode(read_bytes(path), path)


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            # In two steps, because asking for the limit at once costs its memory, and a pipe has no size to ask for.
            data = file.read(_USUAL_BYTES)
            if len(data) == _USUAL_BYTES:
                data += file.read(MAX_FILE_BYTES)
    except OSError as error:
        raise ConfigError(f"{path}: cannot be read: {error.strerror}.") from error
    except ValueError as error:
        raise ConfigError(f"{str(path)!r}: is not a path: {error}.") from error
    if len(data) > MAX_FILE_BYTES:
        raise ConfigError(f"{path}: larger than the limit of {MAX_FILE_BYTES // 2**20} MiB.")
    return data


def decode(data: bytes, source: Path | str) -> str:
    try:
        return data.decode(json.detect_encoding(data)).replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ConfigError(f"{source}, line {line}: not UTF-8 text. Save the file with the UTF-8 encoding.") from error


def write_text(path: Path, text: str, *, private: bool = False) -> None:
    """Replace the file in one step, keeping its permissions and any link that points at it."""
    path = path.resolve()
    temporary = path.with_name(f".{path.name}.{secrets.token_hex(4)}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if private else 0o666)
        try:
            with open(descriptor, "w", encoding="utf-8", newline="") as file:
                file.write(text)
                file.flush()
                os.fsync(descriptor)
            # The only permission on Windows is "read-only", which would keep the temporary file from being deleted.
            if path.exists() and sys.platform != "win32":
                shutil.copymode(path, temporary)
            _replace(temporary, path)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise ConfigError(f"{path}: cannot be written: {error.strerror}.") from error
    except UnicodeEncodeError as error:
        raise ConfigError(f"{path}: cannot be written: the text holds a character that is not Unicode.") from error


def _replace(source: Path, target: Path) -> None:
    """Windows refuses while the target is open anywhere, as a gateway or a virus scanner has it for a moment."""
    deadline = time.monotonic() + REPLACE_SECONDS
    while True:
        try:
            source.replace(target)
            return
        except PermissionError as error:
            if sys.platform != "win32":
                raise
            if time.monotonic() > deadline:
                raise PermissionError(error.errno, "it is read-only, or another program has it open") from error
            time.sleep(0.01)
