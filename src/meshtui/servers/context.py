"""What all the connections of one process share."""

import shlex
from collections.abc import Callable
from pathlib import Path

from msgspec import Struct, field

from meshtui.events import Events
from meshtui.servers.cache import ToolListCache
from meshtui.servers.protocol.interaction import Person
from meshtui.servers.protocol.questions import AgentQuestions
from meshtui.servers.tap import Frame
from meshtui.workspace.config.launch import Launch
from meshtui.workspace.config.settings import ServerConfig
from meshtui.workspace.masking import Masker
from meshtui.workspace.paths import ONE_SERVER


class ConnectionContext(Struct):
    root: Path
    events: Events
    mask: Masker
    cache: ToolListCache
    record: Callable[[Frame], None]
    is_accepted: Callable[[str, ServerConfig], bool]
    may_use_values: Callable[[ServerConfig, Launch], bool]
    """Whether a server may start with values from files that differ from those that it began with."""
    is_strict: bool = False
    """Whether a start or a request fails for what official clients would reject."""
    person: Person | None = None
    """Set by a host that can ask someone, before the servers start."""
    agents: AgentQuestions = field(default_factory=AgentQuestions)
    """Who is asked where there is no person."""
    launches: dict[tuple[str, str], Launch] = field(default_factory=dict)
    """The values in use, by server id and launch digest. They outlast a server that leaves the config and returns."""

    def login_command(self, server_id: str, config: ServerConfig) -> str:
        """How the user signs in to this server, as part of a sentence."""
        # The scratch workspace of `--url` is gone by the time that the user could name it.
        if (self.root.name, server_id) == (ONE_SERVER, "server"):
            return f"`meshtui --url {shlex.quote(config.url or '')} login`"
        return f"`meshtui login {shlex.quote(server_id)}` in {self.root}"
