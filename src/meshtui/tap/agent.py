"""The record of a gateway's own frames with its agents."""

from collections.abc import Iterable
from functools import partial

from meshtui.servers.traffic.log import AGENT_SOURCE, TrafficLog
from meshtui.servers.traffic.recorder import Recorder
from meshtui.tap.chunks import Chunk
from meshtui.tap.observer import STORE_SECONDS
from meshtui.tap.reader import Reader
from meshtui.tap.secrets import SecretTools
from meshtui.workspace.masking import Masker

GATEWAY_NAME = "meshtui"


class AgentRecord:
    """It only queues. The chunks are read on the recorder's thread."""

    def __init__(self, log: TrafficLog, mask: Masker, url: str | None = None) -> None:
        # Not the gateway's own masker: by sending it as a credential, an agent could hide any text from the person.
        self._reader = Reader(GATEWAY_NAME, Masker(), SecretTools(), url)
        # The gateway's other recorder writes to the same file, and already reports when that fails.
        self._recorder = Recorder(log.path, mask, AGENT_SOURCE, lambda failure: None)

    def add(self, chunks: Iterable[Chunk], *, private: bool = False) -> None:
        """A tool call is added together with its answer, since only that shows whether its run has a secret."""
        for chunk in chunks:
            self._recorder.record(partial(self._reader.read, chunk._replace(private=True) if private else chunk))

    def close(self) -> None:
        self._recorder.close(STORE_SECONDS)
