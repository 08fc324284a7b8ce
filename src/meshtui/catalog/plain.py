"""Passing arguments that plainly fit, as most do, without loading or running `jsonschema`."""

from meshtui.values import Json, JsonObject, as_object

_NOTES = frozenset(("$schema", "title", "description", "default", "examples"))
_OF_OBJECTS = _NOTES | {"type", "properties", "required", "additionalProperties"}
_TYPES = {"string": (str,), "boolean": (bool,), "integer": (int,), "number": (int, float)}


class PlainParameters:
    """A schema's parameters that ask only for a string, a number or a boolean."""

    def __init__(self, root: Json) -> None:
        root = as_object(root)
        required = root.get("required", [])
        self._is_usable = (
            root.keys() <= _OF_OBJECTS
            and root.get("type") == "object"
            and isinstance(required, list)
            and all(isinstance(key, str) for key in required)
        )
        self._required = frozenset(required if self._is_usable else ())
        self._types = {
            key: _TYPES.get(str(part.get("type")), ())
            for key, part in as_object(root.get("properties")).items()
            if isinstance(part, dict) and part.keys() - _NOTES == {"type"}
        }

    def accept(self, arguments: JsonObject) -> bool:
        """False means only that the full check must decide."""
        for key, value in arguments.items():
            if type(value) not in self._types.get(key, ()):
                return False
        return self._is_usable and arguments.keys() >= self._required
