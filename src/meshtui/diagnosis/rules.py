"""Rules that will not do what they seem to."""

import os
from collections.abc import Iterator

from meshtui.catalog.names import snake_case, tool_name
from meshtui.catalog.tool import Tool
from meshtui.diagnosis.finding import Diagnosis
from meshtui.text import did_you_mean, one_line
from meshtui.trust.policy import names_tool, rule_for
from meshtui.trust.rules.paths import Paths
from meshtui.trust.rules.rulebook import PERMITTING
from meshtui.workspace.config.launch import Launch
from meshtui.workspace.config.rules import ArgumentRule
from meshtui.workspace.config.settings import ServerConfig


def lint_rules(launch: Launch, settings: ServerConfig, tools: list[Tool]) -> list[Diagnosis]:
    has_base = Paths(launch, settings.path_base).base is not None
    on_tools = [
        f"The {rule} rule for {pattern} {_matches_nothing(pattern, tools)}"
        for pattern, rule in settings.tools.items()
        if not any(names_tool(pattern, tool.wire_name) for tool in tools)
    ]
    on_arguments = [
        f"Rule {number} ({one_line(str(rule), 120)}) {fault}"
        for number, rule in enumerate(settings.rules, 1)
        for fault in _faults(rule, settings, tools, has_base)
    ]
    return [Diagnosis(launch.server, None, "warning", message) for message in (*on_tools, *on_arguments)]


def _matches_nothing(pattern: str, tools: list[Tool]) -> str:
    """A rule written with a tool's Python name would leave that tool unguarded without a word."""
    alike = [tool.wire_name for tool in tools if tool.function_name == tool_name(pattern)]
    hint = f" Did you mean {alike[0]}?" if alike else did_you_mean(pattern, (tool.wire_name for tool in tools))
    return f"matches no tool. Rules match wire names.{hint}"


def _faults(rule: ArgumentRule, settings: ServerConfig, tools: list[Tool], has_base: bool) -> Iterator[str]:
    named = [tool for tool in tools if names_tool(rule.tool, tool.wire_name)]
    if not named:
        yield _matches_nothing(rule.tool, tools)
    elif rule.then != "deny" and all(rule_for(settings.tools, tool.wire_name) in ("deny", "secret") for tool in named):
        yield "never applies, as a deny or secret in the tools table wins."
    outcome = "never matches" if rule.then in PERMITTING else "always holds"
    for key, condition in rule.when.items():
        lacking = [tool for tool in named if all(item.key != key for item in tool.parameters.values())]
        if lacking:
            keys = [item.key for item in lacking[0].parameters.values()]
            alike = [other for other in keys if snake_case(other) == snake_case(key)]
            hint = f" Did you mean {alike[0]}?" if alike else did_you_mean(key, keys)
            names = one_line(", ".join(tool.wire_name for tool in lacking))
            effect = "" if condition.absent else f" Where it is missing, that condition {outcome}."
            yield f"names the argument {one_line(key)}, which is not among those of {names}.{effect}{hint}"
        if condition.under and not has_base and not os.path.isabs(os.path.expanduser(condition.under)):
            yield "cannot judge relative paths. Set path_base to the folder from which this server counts them."
