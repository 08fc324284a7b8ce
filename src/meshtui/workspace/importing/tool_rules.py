"""A client's permissions as a server's `tools` table. Where the two cannot agree, the denial holds."""

import re
from collections.abc import Callable, Iterable, Mapping
from fnmatch import fnmatchcase

from msgspec import Struct


class Permission(Struct, frozen=True):
    server: str | None
    """A glob. None where `tool` is matched against `SERVER_TOOL` as one name."""
    tool: str
    """A glob, in which only `*` and `?` are special."""
    action: str
    """`deny`, `ask` or `allow`."""
    only_for: str | None = None
    """The client's agent or profile that it is limited to."""
    has_condition: bool = False


def rules_for(server: str, permissions: Iterable[Permission], note: Callable[[str], None]) -> dict[str, str]:
    """What the permissions say of this server. A later one wins over an earlier."""
    rules: dict[str, str] = {}
    denied_by_name = False
    for permission in permissions:
        is_catch_all = permission.tool == "*" and permission.server in (None, "*")
        for pattern in _patterns(permission, server):
            if permission.only_for:
                if permission.action == "deny":
                    note(f'Only {permission.only_for} is denied {pattern}. To deny it here, add "{pattern}" = "deny".')
            elif permission.action == "deny":
                if permission.has_condition:
                    note(f"{pattern} is always denied here, and only in some cases in its client.")
                denied_by_name |= pattern == "*" and not is_catch_all
                rules = strictest(rules, {pattern: "deny"})
            elif not is_catch_all:
                _permit(rules, pattern, permission.action, note)
            elif not denied_by_name:
                # In OpenCode a later catch-all also lifts denials by name, which its users seldom intend.
                rules.pop("*", None)
    return rules


def strictest(rules: Mapping[str, str], others: Mapping[str, str]) -> dict[str, str]:
    """One table that denies all that either denies. A name that one permits would beat the other's glob, so it goes."""
    kept = {name: rule for name, rule in rules.items() if rule == "deny" or not is_denied(others, name)}
    return kept | {name: rule for name, rule in others.items() if rule == "deny" or not is_denied(rules, name)}


def is_denied(rules: Mapping[str, str], name: str) -> bool:
    if name in rules and not _is_glob(name):
        return rules[name] == "deny"
    return any(rule == "deny" and fnmatchcase(name, pattern) for pattern, rule in rules.items())


def _permit(rules: dict[str, str], pattern: str, action: str, note: Callable[[str], None]) -> None:
    """Permission to skip approval is never imported, so an allowed tool needs a rule only to escape a denial."""
    rules.pop(pattern, None)
    if is_denied(rules, pattern) and _is_glob(pattern):
        note(f'{pattern} stays denied, since among globs the strictest wins. Give each such tool "read" or "write".')
    elif action == "ask" or is_denied(rules, pattern):
        rules[pattern] = "write"


def _is_glob(pattern: str) -> bool:
    return "*" in pattern or "?" in pattern


def _patterns(permission: Permission, server: str) -> list[str]:
    # Clients put an underscore in place of what a model's API does not take in a name.
    names = dict.fromkeys([server, re.sub(r"[^A-Za-z0-9_-]", "_", server)])
    if permission.server is None:
        patterns = [rest for name in names for rest in _after(permission.tool, f"{name}_")]
    else:
        is_named = any(fnmatchcase(name.lower(), _escaped(permission.server.lower())) for name in names)
        patterns = [permission.tool] if is_named else []
    return ["*"] if "*" in patterns else [_escaped(pattern) for pattern in dict.fromkeys(patterns) if pattern]


def _after(pattern: str, prefix: str) -> list[str]:
    """The globs for what may follow `prefix` in a name that matches `pattern`."""
    pattern = re.sub(r"\*+", "*", pattern)
    places = {0}
    for character in prefix:
        stars = {place for place in places if pattern[place : place + 1] == "*"}
        ready = places | {place + 1 for place in stars}
        places = stars | {place + 1 for place in ready if pattern[place : place + 1] in (character, "?")}
    return [pattern[place:] for place in sorted(places)]


def _escaped(pattern: str) -> str:
    return pattern.replace("[", "[[]")
