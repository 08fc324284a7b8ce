"""`${VAR}` and `${VAR:-default}` in settings."""

import re
from collections.abc import Callable, Mapping

from meshtui.values import Json

# `${env:VAR}` is how editors spell it, and gets pasted from their configs. A default may hold one reference of its own.
REFERENCE = re.compile(
    r"\$(?P<escaped>\$)?\{(?:env:)?(?P<name>[A-Za-z_]\w*)(?::-(?P<default>(?:\$\{[^{}]*\}|[^}])*+))?\}"
)
WORKSPACE_VARIABLE = "MESHTUI_WORKSPACE"
"""Always set, to the workspace's folder."""


class Expander:
    """Fills in references, and remembers which variables it used and which it lacked."""

    def __init__(self, variables: Mapping[str, str]) -> None:
        self._variables = variables
        self.used: dict[str, str | None] = {}
        """Each variable that was named, with None where it is not set."""
        self.missing: list[str] = []

    def expand(self, value: Json) -> Json:
        """`value` with every string in it expanded. `$${VAR}` stands for the text `${VAR}`."""
        return substitute(value, self._replace)

    def _replace(self, match: re.Match[str]) -> str:
        if match["escaped"]:
            return match[0][1:]
        value = self.used[match["name"]] = self._variables.get(match["name"])
        if match["default"] is not None:
            return value or str(self.expand(match["default"]))
        if value is None and match["name"] not in self.missing:
            self.missing.append(match["name"])
        return value or ""


def literal(text: str) -> str:
    """`text` written so that expanding it gives `text` back."""
    return REFERENCE.sub(lambda match: "$" + match[0], text)


def fill_known(value: Json, variables: Mapping[str, str], *, unescape: bool = False) -> Json:
    """`value` with only these variables filled in. Other references stay."""

    def replace(match: re.Match[str]) -> str:
        if match["escaped"]:
            return match[0][1:] if unescape else match[0]
        return variables.get(match["name"], match[0])

    return substitute(value, replace)


def substitute(value: Json, replace: Callable[[re.Match[str]], str]) -> Json:
    """`value` with what `replace` gives for each reference in any of its strings."""
    if isinstance(value, dict):
        return {key: substitute(item, replace) for key, item in value.items()}
    if isinstance(value, list):
        return [substitute(item, replace) for item in value]
    return REFERENCE.sub(replace, value) if isinstance(value, str) else value
