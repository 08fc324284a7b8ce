"""The narrowest conditions that cover one call, and that similar calls would meet too. They are only ever proposed."""

import os
import re
from collections.abc import Callable, Collection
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
from meshtui.workspace.masking import credentials_in_launch

MAX_EXACT_CHARACTERS = 2_000
MAX_CONDITIONS = 20

_PATH_KEY = re.compile(
    r"(?:^|_)(?:(?:file|dir)?path|file_?name|file|dir|directory|directories|folder|cwd|workdir|root"
    r"|source|src|destination|dest|dst|target|output|out)s?$"
)
_PATH_VALUE = re.compile(r"(?:/|~[/\\]|\.\.?[/\\]|[A-Za-z]:[/\\])[^\s*/]")
_FILE_VALUE = re.compile(r"(?:[\w.-]+/)*[\w-]*\.[A-Za-z]\w{0,5}")
_URL_KEY = re.compile(r"(?:^|_)(?:url|uri|endpoint)s?$")
_COMMAND_KEY = re.compile(r"(?:^|_)(?:command|cmd|script)$")
_SQL_KEY = re.compile(r"(?:^|_)(?:sql|statement)$")
_SQL_VALUE = re.compile(
    r"[\s(]*(?:--|/\*|(?i:select|with|insert|update|delete|replace|create|drop|alter|pragma|truncate|vacuum)\b"
    r"|(?:EXPLAIN|SHOW|DESCRIBE|VALUES|TABLE|BEGIN|CALL|EXEC|SET|USE|MERGE|COPY|GRANT|ATTACH|ANALYZE)\b)"
)
_SQL_TOOL = re.compile(r"(?i:sql)|\bSELECT\b")
_COMMAND_WORDS = ("args", "argv", "arguments", "flags", "options")
"""Arguments that go on a command line after its program."""
_VERB_KEY = re.compile(r"(?:^|_)(?:method|action|operation|op|verb|mode)$")
_CREDENTIAL_KEY = re.compile(r"(?:api|access|private|secret)_?keys?$")
_CREDENTIAL_HEADER = re.compile(r"(?:authorization|cookie|api[-_]?key|token) *:|bearer ", re.IGNORECASE)
_NAMING_KEY = re.compile(
    r"(?:^|_)(?:id|number|key|name|owner|org|repo|repository|branch|project|channel|database|table|bucket"
    r"|to|recipient|method|action)s?$"
)
_CONTENT_KEY = re.compile(r"(?:^|_)(?:content|text|body|message|description|string|data|value|stdin)s?$")


def narrowest(tool: Tool, given: Arguments, *, with_names: bool = True, sql_keys: Collection[str] = ()) -> When:
    """Each path, URL, command and statement gets a condition, as do ids and choices `with_names`. Content gets none.

    `sql_keys` are the arguments that the tool's rules take for SQL. It reads the disk and parses SQL, so call it in a
    thread. Raises UsageError where a condition cannot be written.
    """
    when = _effects(tool, given, sql_keys)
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
        elif with_names and (_NAMING_KEY.search(name) or choices(schemas.get(key, {}))):
            when |= {} if _CREDENTIAL_KEY.search(name) else {key: _exactly(key, value)}
    for key, schema in schemas.items():
        # A later call must not bring a path of its own in an argument that this call left out.
        is_text = schema.get("type") not in ("boolean", "integer", "number")
        if given.values.get(key) is None and _PATH_KEY.search(snake_case(key)) and is_text:
            when[key] = Condition(absent=True)
    if len(when) > MAX_CONDITIONS:
        raise UsageError(f"This call would need more than {MAX_CONDITIONS} conditions. Write a rule for it by hand.")
    return when


def narrowest_read(tool: Tool, given: Arguments, *, sql_keys: Collection[str] = ()) -> When:
    """Empty for a tool that does one thing. Where an argument says what it does, only such calls are reads."""
    when = _effects(tool, given, sql_keys)
    for key, value in given.values.items():
        if _is_sql(tool, key, value, sql_keys) and not when[key].sql:
            raise UsageError("This call is not one SELECT, so no rule can mark it as a read.")
        if _is_command(key, value) and isinstance(value, str) and isinstance(given.read(key, "command")[0], Unjudged):
            raise UsageError("This call is not one simple command, so no rule can mark it as a read.")
    return when | _as_given(tool, given, lambda key: bool(_VERB_KEY.search(snake_case(key))))


def _effects(tool: Tool, given: Arguments, sql_keys: Collection[str]) -> When:
    """Conditions on the arguments that say what a call does: its SQL, and its command with all that goes with it."""
    when = {}
    for key, value in given.values.items():
        if _is_sql(tool, key, value, sql_keys):
            is_read = all(reading is True for reading in given.read(key, "sql"))
            when[key] = Condition(sql="select") if is_read else _exactly(key, value)
        elif _is_command(key, value):
            # Not by its first words, since `rm a` would then cover `rm a b`, and `git push` would cover `--force`.
            when[key] = _exactly(key, value)
            when |= _as_given(tool, given, lambda key: snake_case(key) in (*COMMAND_CONTEXT, *_COMMAND_WORDS))
    return when


def _as_given(tool: Tool, given: Arguments, is_chosen: Callable[[str], bool]) -> When:
    """The chosen arguments must be as they are in this call, and be left out where it leaves them out."""
    keys = filter(is_chosen, dict.fromkeys([*given.values, *(item.key for item in tool.parameters.values())]))
    return {
        key: Condition(absent=True) if (value := given.values.get(key)) is None else _exactly(key, value)
        for key in keys
    }


def _is_command(key: str, value: Json) -> bool:
    return bool(value and _COMMAND_KEY.search(snake_case(key)))


def _is_sql(tool: Tool, key: str, value: Json, sql_keys: Collection[str]) -> bool:
    name = snake_case(key)
    if name in ("query", "queries", "q") and value and key not in sql_keys:
        return _all_match(value, _SQL_VALUE, whole=False) or bool(_SQL_TOOL.search(compact(tool.definition)))
    return bool(value and (key in sql_keys or _SQL_KEY.search(name)))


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
    text = value if isinstance(value, str) else compact(value)
    if _CREDENTIAL_HEADER.search(text) or any(credentials_in_launch(text.split(), {}, "")):
        raise UsageError(f"A condition on {key} could spell out a credential, so this call is decided by itself.")
    return Condition(equals=value)


def _has_null(value: Json) -> bool:
    """TOML cannot write one."""
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return value is None or any(map(_has_null, items))
