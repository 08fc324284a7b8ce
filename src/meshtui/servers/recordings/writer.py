"""Writes the recordings of one folder, from a thread, beside any other process that records there."""

import logging
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from meshtui.errors import ConfigError, MeshError
from meshtui.servers.recordings.pairing import Pairing
from meshtui.servers.recordings.recording import (
    HANDSHAKES,
    MAX_RECORDING_BYTES,
    Exchange,
    Recording,
    read_recording,
    recording_path,
)
from meshtui.servers.tap import Frame
from meshtui.text import count
from meshtui.values import digest
from meshtui.workspace.files import write_text
from meshtui.workspace.masking import Masker
from meshtui.workspace.paths import LOCK_SECONDS, user_data_folder

logger = logging.getLogger(__name__)

BATCH_SECONDS = 0.05


class RecordingWriter:
    def __init__(self, folder: Path, mask: Masker, warn: Callable[[str], object]) -> None:
        """`warn` is called from the thread."""
        self._queue: deque[Frame] = deque()
        self.record = self._queue.append
        """Takes a frame that is whole and not masked. A call pays next to nothing for it."""
        self._folder = folder
        self._mask = mask
        self._warn = warn
        self._files: dict[str, _File] = {}
        self.failed: list[str] = []
        """The servers whose recordings are incomplete."""
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._work, name="meshtui-recording", daemon=True)
        self._thread.start()

    def close(self) -> list[str]:
        """Waits until all that was queued is in the files, and says what was recorded, replaced and left out."""
        self._closing.set()
        self._thread.join()
        return [line for server, file in self._files.items() if server not in self.failed for line in file.summary()]

    def _work(self) -> None:
        closing = False
        while not closing:
            closing = self._closing.wait(BATCH_SECONDS)
            batches: dict[str, list[Frame]] = {server: [] for server in self._files if closing}
            for _ in range(len(self._queue)):
                frame = self._queue.popleft()
                batches.setdefault(frame.server, []).append(frame)
            for server, frames in batches.items():
                if server not in self.failed:
                    self._write(server, frames, closing=closing)

    def _write(self, server: str, frames: list[Frame], *, closing: bool) -> None:
        if server not in self._files:
            self._files[server] = _File(recording_path(self._folder, server), server, Pairing(self._mask), self._warn)
        try:
            self._files[server].write(frames, closing=closing)
        except Exception as error:
            if not isinstance(error, MeshError | OSError):
                logger.exception("Recording %s failed", server)
            # Going on would leave a gap, and give the repeats of a request in the wrong order.
            self.failed.append(server)
            self._warn(f"{server} is no longer being recorded. {error}")


def prepare_folder(folder: Path, servers: Iterable[str]) -> None:
    """Raises ConfigError if a session could not be recorded here, so that it is known before anything is sent."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise ConfigError(f"{folder}: cannot be made for the recordings: {error.strerror}.") from error
    if not os.access(folder, os.W_OK):
        raise ConfigError(f"{folder}: recordings cannot be written here. Choose another folder for --record.")
    for server in servers:
        _read_or_begin(recording_path(folder, server), server)


class _File:
    """Lines are appended as they come, so that a killed process loses only its last moment."""

    def __init__(self, path: Path, server: str, pairing: Pairing, warn: Callable[[str], object]) -> None:
        self._path = path
        self._server = server
        self._pairing = pairing
        self._warn = warn
        self._earlier: dict[str, str] | None = None
        """A digest of the answers that the file had for each request when this process first wrote to it."""
        self._answered: set[str] = set()
        self._count = 0
        self._changed = 0

    def write(self, frames: list[Frame], *, closing: bool) -> None:
        exchanges = [exchange for frame in frames for exchange in self._pairing.read(frame)]
        exchanges += self._pairing.finish() if closing else ()
        if exchanges:
            self._append(exchanges)
        if closing and self._earlier is not None:
            with self._locked():
                now = _digests(self._rewrite())
            self._changed = sum(now.get(key) != self._earlier[key] for key in self._answered & self._earlier.keys())

    def summary(self) -> Iterator[str]:
        if self._earlier is not None:
            changed = f" They replace different ones for {count(self._changed, 'request')}." if self._changed else ""
            yield f"Recorded {count(self._count, 'answer')} in {self._path}.{changed}"
        if self._pairing.has_likely_secret:
            yield f"{self._path}: holds a value with a name such as password or token. Read it before you commit it."
        if secrets := self._pairing.secrets:
            yield f"{self._server}: left out {count(secrets, 'request')}, as secret or as following a secret in a run."
        if unanswered := self._pairing.unanswered:
            yield f"{self._server}: {count(unanswered, 'call')} got no answer. Earlier answers to them are kept."

    def _append(self, exchanges: list[Exchange]) -> None:
        with self._locked():
            if self._earlier is None:
                self._earlier = _digests(self._rewrite())
            elif not self._ends_with_newline():
                self._rewrite()
            lines = []
            for exchange in exchanges:
                is_answer = bool(exchange.outcome.keys() - {"failure"}) and exchange.method not in HANDSHAKES
                is_first = is_answer and exchange.key not in self._answered
                lines.append(exchange.line(replaces=is_first and exchange.key in self._earlier))
                self._answered.update([exchange.key] if is_first else [])
                self._count += is_answer
            data = "".join(lines).encode()
            if self._path.stat().st_size + len(data) > MAX_RECORDING_BYTES:
                raise ConfigError(f"{self._path}: has reached the limit of {MAX_RECORDING_BYTES // 2**20} MiB.")
            with self._path.open("ab") as file:
                file.write(data)

    def _rewrite(self) -> Recording:
        """Leaves the file as UTF-8, with whole lines and with none that has been replaced."""
        recording = _read_or_begin(self._path, self._server)
        write_text(self._path, recording.text())
        if recording.cut_line:
            self._warn(f"{self._path}, line {recording.cut_line}: was cut off, and has been removed.")
        return recording

    def _ends_with_newline(self) -> bool:
        if not (self._path.exists() and self._path.stat().st_size):
            return False
        with self._path.open("rb") as file:
            file.seek(-1, os.SEEK_END)
            return file.read() == b"\n"

    @contextmanager
    def _locked(self) -> Iterator[None]:
        # The lock's file is kept out of the folder, which is there to be committed.
        name = digest(os.path.normcase(self._path.resolve()))
        with FileLock(user_data_folder() / "recording-locks" / name, timeout=LOCK_SECONDS):
            yield


def _read_or_begin(path: Path, server: str) -> Recording:
    recording = read_recording(path, may_be_cut=True) if path.exists() else Recording(path, server)
    if recording.server != server and recording.server.casefold() == server.casefold():
        raise ConfigError(f"{path}: is the recording of {recording.server}, not of {server}. Rename one of the two.")
    recording.server = server
    return recording


def _digests(recording: Recording) -> dict[str, str]:
    return {key: digest([exchange.outcome for exchange in answers]) for key, answers in recording.answers.items()}
