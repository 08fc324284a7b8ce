"""JSON values: their types, their compact form and their digests."""

import hashlib
import json
from typing import Any, TypeAlias

Json: TypeAlias = Any
JsonObject: TypeAlias = dict[str, Any]

compact = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def pretty(value: Json) -> str:
    return json.dumps(value, ensure_ascii=False, indent=2)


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
