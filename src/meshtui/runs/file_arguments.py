"""The path and the text that a file tool's arguments hold, going by their names."""

from meshtui.catalog.names import snake_case
from meshtui.values import Json, JsonObject

_PATH_KEYS = ("path", "file_path", "filepath", "file", "filename", "file_name")
_CONTENT_KEYS = ("content", "contents", "text", "new_content", "data", "body")
_PARTIAL_READ_KEYS = ("head", "tail", "offset", "limit", "length", "start_line", "end_line", "lines")


def content_in(arguments: JsonObject) -> str | None:
    return _text_at(arguments, _CONTENT_KEYS)


def path_in(arguments: JsonObject) -> str | None:
    return _text_at(arguments, _PATH_KEYS)


def whole_text_read(arguments: JsonObject, value: Json, text: str) -> str | None:
    """The text that a read of a path returned, unless it asked for only a part. `text` is the result unparsed."""
    if any(snake_case(key) in _PARTIAL_READ_KEYS and item for key, item in arguments.items()):
        return None
    wrapped = _text_at(value, _CONTENT_KEYS) if isinstance(value, dict) else None
    return value if isinstance(value, str) else wrapped if wrapped is not None else text or None


def _text_at(arguments: JsonObject, keys: tuple[str, ...]) -> str | None:
    return next((item for key, item in arguments.items() if isinstance(item, str) and snake_case(key) in keys), None)
