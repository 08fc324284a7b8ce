"""The narrowest conditions that cover one call, and that similar calls would meet too. They are only ever proposed."""

import os
import re
from contextlib import suppress
from pathlib import Path

from meshtui.catalog.names import snake_case
from meshtui.catalog.schema import choices
from meshtui.catalog.tool import Tool
from meshtui.errors import UsageError
from meshtui.trust.rules.conditions import COMMAND_CONTEXT, MAX_ITEMS, Arguments, Unjudged
from meshtui.trust.rules.paths import MAX_PATH_CHARACTERS
from meshtui.values import Json, compact
from meshtui.workspace.config.rules import Condition, When

MAX_EXACT_CHARACTERS = 2_000
MAX_CONDITIONS = 20

_PATH_KEY = re.compile(
    r"(?:^|_)(?:(?:file|dir)?path|file_?name|file|dir|directory|directories|folder|cwd|workdir|root"
    r"|source|src|destination|dest|dst|target|output)s?$"
)
_PATH_VALUE = re.compile(r"(?:/|~[/\\]|\.\.?[/\\]|[A-Za-z]:[/\\])[^\s*/]")
_FILE_VALUE = re.compile(r"[\w.-]+(?:/[\w.-]+)*/[\w-]*\.[A-Za-z]\w{0,5}")
_URL_KEY = re.compile(r"(?:^|_)(?:url|uri|endpoint)s?$")
_COMMAND_KEY = re.compile(r"(?:^|_)(?:command|cmd|script)$")
_SQL_KEY = re.compile(r"(?:^|_)(?:sql|statement)$")
_SQL_VALUE = re.compile(
    r"[\s(]*(?:--|/\*|(?:select|with|insert|update|delete|replace|create|drop|alter|pragma)\b)", re.I
)
_NAMING_KEY = re.compile(
    r"(?:^|_)(?:id|number|key|name|owner|org|repo|repository|branch|project|channel|database|table|bucket"
    r"|to|recipient|method|action)s?$"
)
_CONTENT_KEY = re.compile(r"(?:^|_)(?:content|text|body|message|description|string|data|value|stdin)s?$")


def narrowest(tool: Tool, given: Arguments, *, with_names: bool = True) -> When:
    """Each path, URL, command and statement gets a condition, as do ids and choices `with_names`. Content gets none.

    It reads the disk and parses SQL, so call it in a thread. Raises UsageError where one cannot be written.
    """
    when = _effects(given)
    has_command = any(_COMMAND_KEY.search(snake_case(key)) for key in when)
    schemas = {item.key: tool.input.flatten(item.schema) for item in tool.parameters.values()}
    for key, value in given.values.items():
        name = snake_case(key)
        if key in when or value is None:
            continue
        if _URL_KEY.search(name) or (not _CONTENT_KEY.search(name) and _all_match(value, r"https?://\S+")):
            hosts = set(given.read(key, "host"))
            is_one_host = len(hosts) == 1 and isinstance(host := hosts.pop(), str)
            when[key] = Condition(host=host) if is_one_host else _exactly(key, value)
        elif _holds_path(name, value):
            when[key] = _under(given, key) or _exactly(key, value)
        elif (has_command and key in COMMAND_CONTEXT and value) or (
            with_names and (_NAMING_KEY.search(name) or choices(schemas.get(key, {})))
        ):
            when[key] = _exactly(key, value)
    for key, schema in schemas.items():
        # A later call must not bring a path of its own in an argument that this call left out.
        is_guarded = key in COMMAND_CONTEXT and any(item.command for item in when.values())
        is_text = schema.get("type") not in ("boolean", "integer", "number")
        if given.values.get(key) is None and _PATH_KEY.search(snake_case(key)) and is_text and not is_guarded:
            when[key] = Condition(absent=True)
    if len(when) > MAX_CONDITIONS:
        raise UsageError(f"This call would need more than {MAX_CONDITIONS} conditions. Write a rule for it by hand.")
    return when


def narrowest_read(tool: Tool, given: Arguments) -> When:
    """Empty for a tool that does one thing. Of one that runs SQL or commands, only calls like this one are reads."""
    when = _effects(given)
    if any(item.equals is not None for item in when.values()):
        raise UsageError("This call is not one SELECT or one simple command, so no rule can mark it as a read.")
    if any(item.command for item in when.values()):
        when |= {key: item for key, item in narrowest(tool, given).items() if key in COMMAND_CONTEXT}
    return when


def _effects(given: Arguments) -> When:
    """Conditions on the arguments that say what a call does: its SQL and its command."""
    when = {}
    for key, value in given.values.items():
        name = snake_case(key)
        is_query = name in ("query", "queries", "q") and _all_match(value, _SQL_VALUE, whole=False)
        if value and (is_query or _SQL_KEY.search(name)):
            is_read = all(reading is True for reading in given.read(key, "sql"))
            when[key] = Condition(sql="select") if is_read else _exactly(key, value)
        elif value and _COMMAND_KEY.search(name):
            [words, *_] = given.read(key, "command")
            is_plain = not isinstance(words, Unjudged) and None not in words and re.fullmatch(r"\S+", words[0])
            when[key] = Condition(command=list(words)) if is_plain else _exactly(key, value)
    return when


def _all_match(value: Json, pattern: str | re.Pattern[str], *, whole: bool = True) -> bool:
    items, test = value if isinstance(value, list) else [value], re.fullmatch if whole else re.match
    return bool(items) and all(isinstance(item, str) and test(pattern, item[:10_000]) for item in items[:MAX_ITEMS])


def _holds_path(name: str, value: Json) -> bool:
    """By its name or by its look, at any depth."""
    waiting = [(name, value)]
    while waiting:
        name, value = waiting.pop()
        if isinstance(value, dict):
            waiting += [(snake_case(key), item) for key, item in value.items()]
        elif isinstance(value, list):
            waiting += [(name, item) for item in value]
        elif isinstance(value, str) and (_PATH_KEY.search(name) or _looks_like_path(name, value)):
            return True
    return False


def _looks_like_path(name: str, text: str) -> bool:
    is_one_line = len(text) <= MAX_PATH_CHARACTERS and "\n" not in text
    return (
        is_one_line and not _CONTENT_KEY.search(name) and bool(_PATH_VALUE.match(text) or _FILE_VALUE.fullmatch(text))
    )


def _under(given: Arguments, key: str) -> Condition | None:
    """The folder that the paths really are in. None where that is as wide as all that the server or the user has."""
    places = given.read(key, "under")
    if any(isinstance(place, Unjudged) or place.real != place.entry for place in places):
        return None
    reals = [Path(place.real) for place in places]
    with suppress(ValueError):
        folder = Path(os.path.commonpath([real if os.path.isdir(real) else real.parent for real in reals]))
        if not given.paths.is_wide(folder):
            base = given.paths.base
            shortest = folder.relative_to(base) if base and folder.is_relative_to(base) else folder
            return Condition(under=shortest.as_posix())
    return None


def _exactly(key: str, value: Json) -> Condition:
    if len(compact(value)) > MAX_EXACT_CHARACTERS or _has_null(value):
        raise UsageError(f"No condition on {key} would be both narrow and readable, so this call is decided by itself.")
    return Condition(equals=value)


def _has_null(value: Json) -> bool:
    """TOML cannot write one."""
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return value is None or any(map(_has_null, items))
