"""What the config says about an agent's call."""

import glob
import re
from collections.abc import Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Literal
from urllib.parse import unquote

from meshtui.values import Json, JsonObject, compact
from meshtui.workspace.config.settings import Config, Mode, Rule

Action = Literal["run", "log", "hold", "refuse"]

_STRICTEST_FIRST: tuple[Rule, ...] = ("deny", "secret", "write", "allow", "read")
_OWN_FOLDERS = re.compile(r"\.(meshtui|codemesh)", re.IGNORECASE)
_BY_MODE: dict[Mode, Action] = {"queue": "hold", "audit": "log", "direct": "run", "read-only": "refuse"}


@dataclass(frozen=True)
class Verdict:
    action: Action
    access: Rule
    reason: str = ""
    """Why it is refused, or why it is held when the mode alone would not hold it."""


def rule_for(rules: Mapping[str, Rule], wire_name: str) -> Rule | None:
    """An exact name beats a glob, and among globs the strictest wins."""
    if not rules:
        return None
    if exact := rules.get(wire_name) or rules.get(glob.escape(wire_name)):
        return exact
    matching = {rule for pattern, rule in rules.items() if fnmatchcase(wire_name, pattern)}
    return next((rule for rule in _STRICTEST_FIRST if rule in matching), None)


def decide(access: Rule, mode: Mode, arguments: Json, *, config_is_broken: bool) -> Verdict:
    if access == "read":
        return Verdict("run", access)
    if access == "deny":
        return Verdict("refuse", access, "a rule denies it")
    if access == "secret":
        return Verdict("hold", access, "its result is a secret")
    if mode == "read-only":
        return Verdict("refuse", access, "it is a write, and the workspace is in read-only mode")
    if config_is_broken:
        return Verdict("hold", access, "the config cannot be read, so no write runs unapproved")
    if _OWN_FOLDERS.search(unquote(compact(arguments))):
        return Verdict("hold", access, "its arguments name the folder that holds the policy")
    return Verdict("log" if access == "allow" else _BY_MODE[mode], access)


def summarise(config: Config) -> JsonObject:
    """All that bears on a verdict, as flat keys and values, for noticing a change."""
    summary: JsonObject = {f"policy.{key}": value for key, value in config.policy.model_dump().items()}
    for server_id, server in config.servers.items():
        summary |= {f"servers.{server_id}.tools.{pattern}": rule for pattern, rule in server.tools.items()}
        if not server.trust_hints:
            summary[f"servers.{server_id}.trust_hints"] = False
    return summary
