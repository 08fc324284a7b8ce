"""Who is acting, and within what limits."""

import getpass

from msgspec import Struct, field


class Identity(Struct, frozen=True):
    agent: str | None = None
    """The agent's name, or None for the person at this machine."""

    @property
    def actor(self) -> str:
        """The name in the audit log. Its prefix keeps an agent from passing as a person."""
        if self.agent is not None:
            return f"agent:{self.agent}"
        try:
            return f"person:{getpass.getuser()}"
        except (KeyError, OSError):
            # A container's user often has no name.
            return "person"


PERSON = Identity()
SYSTEM_ACTOR = "meshtui"


class Scope(Struct, frozen=True):
    """All that the gate knows of a call's origin."""

    identity: Identity = PERSON
    run_id: str | None = None
    only_server: str | None = None
    only_tools: frozenset[tuple[str, str]] | None = None
    """Pairs of server id and wire name, from the gateway's `toolNames`."""
    read_only: bool = False
    """Refuses writes, whoever makes them and whatever the policy allows."""
    holds_writes: bool = False
    """Holds every write that is not refused, whatever the policy allows. It is set for a run that has a plan."""
    is_rehearsal: bool = False
    variables: dict[str, dict[str, str]] = field(default_factory=dict)
    """For a run that has been held: the fingerprints of the servers' variables at that time."""
