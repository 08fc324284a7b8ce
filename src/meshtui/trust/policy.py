"""What the config says about an agent's call."""

import glob
from collections.abc import Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Literal

from meshtui.values import JsonObject
from meshtui.workspace.config.settings import Config, Mode, Rule

Action = Literal["run", "log", "hold", "refuse"]

_BY_MODE: dict[Mode, Action] = {"queue": "hold", "audit": "log", "direct": "run", "read-only": "refuse"}


@dataclass(frozen=True)
class Access:
    """The three things that one rule of the config says about a tool."""

    rule: Rule
    """The config's word for the three together, which is what hosts show."""
    effect: Literal["read", "write"]
    permission: Literal["ask", "allow", "deny"]
    is_secret: bool = False


_STRICTEST_FIRST = (
    Access("deny", "write", "deny"),
    Access("secret", "write", "ask", is_secret=True),
    Access("write", "write", "ask"),
    Access("allow", "write", "allow"),
    Access("read", "read", "allow"),
)
ACCESS: dict[Rule, Access] = {access.rule: access for access in _STRICTEST_FIRST}


@dataclass(frozen=True)
class Verdict:
    action: Action
    access: Access
    reason: str = ""
    """Why it is refused, or why it is held when the mode alone would not hold it."""


def rule_for(rules: Mapping[str, Rule], wire_name: str) -> Rule | None:
    """An exact name beats a glob, and among globs the strictest wins."""
    if not rules:
        return None
    if exact := rules.get(wire_name) or rules.get(glob.escape(wire_name)):
        return exact
    matching = {rule for pattern, rule in rules.items() if fnmatchcase(wire_name, pattern)}
    return next((rule for rule in ACCESS if rule in matching), None)


def decide(access: Access, mode: Mode) -> Verdict:
    if access.permission == "deny":
        return Verdict("refuse", access, "a rule denies it")
    if access.is_secret:
        return Verdict("hold", access, "its result is a secret")
    if access.effect == "read":
        return Verdict("run", access)
    if mode == "read-only":
        return Verdict("refuse", access, "it is a write, and the workspace is in read-only mode")
    return Verdict("log" if access.permission == "allow" else _BY_MODE[mode], access)


def summarise(config: Config) -> JsonObject:
    """All that bears on a verdict, as flat keys and values, for noticing a change."""
    summary: JsonObject = {
        f"policy.{key}": value for key, value in config.policy.model_dump(exclude={"rehearse"}).items()
    }
    for server_id, server in config.servers.items():
        summary |= {f"servers.{server_id}.tools.{pattern}": rule for pattern, rule in server.tools.items()}
        if not server.trust_hints:
            summary[f"servers.{server_id}.trust_hints"] = False
    return summary
