"""Who is acting."""

import getpass
from dataclasses import dataclass

from meshtui.errors import RefusedError


@dataclass(frozen=True)
class Identity:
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

    def require_person(self, action: str) -> None:
        if self.agent is not None:
            raise RefusedError(f"Only a person can {action}.")


PERSON = Identity()
SYSTEM_ACTOR = "meshtui"
