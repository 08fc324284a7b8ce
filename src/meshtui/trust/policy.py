"""What the config says about an agent's call."""

import glob
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Literal

from msgspec import Struct

from meshtui.values import JsonObject
from meshtui.workspace.config.settings import Config, Mode, Rule, ServerConfig

Action = Literal["run", "log", "hold", "refuse"]

_BY_MODE: dict[Mode, Action] = {"queue": "hold", "audit": "log", "direct": "run", "read-only": "refuse"}


class Access(Struct, frozen=True):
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


class Verdict(Struct, frozen=True):
    action: Action
    access: Access
    reason: str = ""
    """Why it is refused, or why it is held when the mode alone would not hold it."""
    rule: str = ""
    """The rule or grant that decided, in words. Empty where the hints and the mode did."""
    doubt: str = ""
    """What the deciding rule could not judge, or why a rule or grant that might have let the call through did not."""
    grant_id: str | None = None
    is_conditional: bool = False
    """A grant or a rule on arguments decided, so the verdict can change while the config does not."""


def names_tool(pattern: str, wire_name: str) -> bool:
    return pattern == wire_name or fnmatchcase(wire_name, pattern)


def pattern_for(rules: Mapping[str, Rule], wire_name: str) -> str | None:
    """The key of the `tools` table that applies. An exact name beats a glob, and among globs the strictest wins."""
    if not rules:
        return None
    for exact in (wire_name, glob.escape(wire_name)):
        if exact in rules:
            return exact
    matching = {rule: pattern for pattern, rule in rules.items() if fnmatchcase(wire_name, pattern)}
    return next((matching[rule] for rule in ACCESS if rule in matching), None)


def rule_for(rules: Mapping[str, Rule], wire_name: str) -> Rule | None:
    pattern = pattern_for(rules, wire_name)
    return None if pattern is None else rules[pattern]


def may_be_secret(settings: ServerConfig, wire_name: str) -> bool:
    """For whoever sees a call without judging it: whether its result is a secret for any arguments."""
    return rule_for(settings.tools, wire_name) == "secret" or any(
        rule.then == "secret" and names_tool(rule.tool, wire_name) for rule in settings.rules
    )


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
        # Keyed by what a rule says and not by its place, so that adding one is logged as one change.
        summary |= {f"servers.{server_id}.rules: {rule}": rule.then for rule in server.rules}
        if server.path_base is not None:
            summary[f"servers.{server_id}.path_base"] = server.path_base
        if not server.trust_hints:
            summary[f"servers.{server_id}.trust_hints"] = False
    return summary
