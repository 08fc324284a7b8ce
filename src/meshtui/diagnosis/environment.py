"""The variables that a server seems to need, and does not get."""

import os
import re
from collections.abc import Iterable, Iterator

from meshtui.diagnosis.finding import Severity
from meshtui.values import compact
from meshtui.workspace.config.launch import Launch
from meshtui.workspace.config.launchers import forwarded_names, launcher_settings, script_names

_OFTEN_NEEDED = ("DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "SSH_AUTH_SOCK", "KUBECONFIG", "AWS_PROFILE")


def describe_environment(launch: Launch) -> str:
    given = launch.environment
    withheld = [name for name in _OFTEN_NEEDED if name in os.environ and name not in given]
    others = f"your other variables, such as {', '.join(withheld)}," if withheld else "your other variables"
    return f"It gets: {', '.join(sorted(given))}\n  It gets {others} only if its pass_env names them."


def lint_environment(launch: Launch, complaints: Iterable[str]) -> Iterator[tuple[Severity, str]]:
    """`complaints` is what the server wrote to stderr, and any error that it gave."""
    given = launch.environment
    asked = [*forwarded_names(launch.command), *script_names(launch.command)]
    reasons = {
        **dict.fromkeys(re.findall(r"\b[A-Z][A-Z\d_]{3,}\b", "\n".join(complaints)), "its output mentions it"),
        **dict.fromkeys(launcher_settings(launch.command), "its launcher reads it, but it holds a credential"),
        **dict.fromkeys(asked, "its command names it"),
    }
    for name, reason in reasons.items():
        if name in given or name in ("PWD", "DEBUG"):
            continue
        if name in os.environ:
            setting = f"pass_env = {compact([*launch.settings.pass_env, name])} under [servers.{launch.server}]"
            yield (
                "warning",
                f"{name} is set here and kept from the server, though {reason}.\n  To pass it, set {setting}.",
            )
        elif name in asked:
            way_out = "Export it and name it in pass_env, or give it a value under env."
            yield "warning", f"{name} is not set, though {reason}.\n  {way_out}"
