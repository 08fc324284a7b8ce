"""JSON values: their types, their compact form and their digests."""

import hashlib
import json
import re
from typing import Any, TypeAlias

Json: TypeAlias = Any
JsonObject: TypeAlias = dict[str, Any]

UPLOADS_KEY = "meshtui/uploads"
"""In a call's `_meta`: the digests of the files that were approved, for a server in this process that uploads them."""

_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")

compact = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def valid_json(value: Json, **options: Any) -> str:
    """`json.dumps` for what leaves meshtui. JSON has no NaN, Infinity or -Infinity, so those become strings."""
    try:
        return json.dumps(value, allow_nan=False, **options)
    except ValueError:
        return json.dumps(json.loads(json.dumps(value), parse_constant=str), **options)


def pretty(value: Json) -> str:
    return valid_json(value, ensure_ascii=False, indent=2)


def without_surrogates(value: Json, source: str) -> Json:
    """Half a surrogate pair, as JavaScript's `slice` leaves, can be neither stored nor shown. `source` is the JSON."""
    if not _SURROGATE_ESCAPE.search(source):
        return value
    return json.loads(compact(value).encode("utf-16", "surrogatepass").decode("utf-16", "replace"))


def digest(value: Json) -> str:
    """A hash that does not depend on the order of keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, separators=(",", ":")).encode()).hexdigest()[:32]


def as_object(value: Json) -> JsonObject:
    """`value` where a server sent the object that was due, and otherwise an empty one."""
    return value if isinstance(value, dict) else {}


def as_list(value: Json) -> list[Json]:
    return value if isinstance(value, list) else []


def as_text(value: Json) -> str:
    return value if isinstance(value, str) else ""
