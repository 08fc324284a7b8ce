"""What a write is aimed at, going by the names of its arguments. It labels and orders writes, and decides nothing."""

import re
from collections.abc import Callable
from itertools import islice

from meshtui.catalog.names import snake_case
from meshtui.text import count, one_line
from meshtui.values import Json, JsonObject

_PATH_KEYS = ("path", "file_path", "filepath", "file", "filename", "file_name")
_TELLING_KEY = re.compile(r"(^|_)(id|number|key|name|title|url|uri|source|message|command|sql|query|files|paths)$")
_ARGUMENTS_SEARCHED = 20
_LONGEST_KEY = 200
_LONGEST_VALUE = 4_000


def path_in(arguments: JsonObject) -> str | None:
    return next((item for key, item in _short(arguments) if isinstance(item, str) and key in _PATH_KEYS), None)


def target_of(arguments: JsonObject) -> str:
    """A few words that tell calls of one tool apart. They are neither masked nor cut."""
    if path := path_in(arguments):
        return path
    short = _short(arguments)
    telling = [(key, item) for key, item in short if _TELLING_KEY.search(key)]
    # An absolute path under another name is usually a root, which is the same in every call.
    for key, item in telling or [(key, item) for key, item in short if str(item)[:1] != "/"]:
        if isinstance(item, list):
            return str(item[0]) if len(item) == 1 else count(len(item), key.removesuffix("s"))
        return item if isinstance(item, str) else f"{key} {item}"
    return ""


def label_of(arguments: JsonObject, mask: Callable[[str], str]) -> str:
    """The target as it is stored and shown."""
    return one_line(mask(target_of(arguments)), 200)


def _short(arguments: JsonObject) -> list[tuple[str, Json]]:
    """A long value is left out and not cut, since a part of a secret would not be masked."""
    first = islice(arguments.items(), _ARGUMENTS_SEARCHED)
    return [(snake_case(key), item) for key, item in first if len(key) <= _LONGEST_KEY and _is_short(item)]


def _is_short(value: Json) -> bool:
    if isinstance(value, list):
        return bool(value) and isinstance(value[0], str) and _is_short(value[0])
    return 0 < len(value) <= _LONGEST_VALUE if isinstance(value, str) else type(value) is int
