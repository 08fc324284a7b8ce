"""Finding the parts of a JSON Schema document."""

from collections.abc import Iterator
from urllib.parse import unquote

from meshtui.values import Json, JsonObject, as_object

_MAPS = frozenset(("properties", "patternProperties", "dependentSchemas", "$defs", "definitions"))
_PARTS = frozenset(
    (
        *("allOf", "anyOf", "oneOf", "not", "if", "then", "else", "contains", "propertyNames"),
        *("items", "prefixItems", "additionalItems", "unevaluatedItems"),
        *("additionalProperties", "unevaluatedProperties"),
    )
)


def subschemas(root: Json) -> Iterator[tuple[str, JsonObject]]:
    """Each schema in a document, with its place, such as `.properties.tags`. Defaults and examples are not schemas."""
    waiting = [("", root)]
    for place, node in waiting:
        if not isinstance(node, dict):
            continue
        yield place, node
        for keyword, value in node.items():
            if keyword in _MAPS:
                waiting += [(f"{place}.{keyword}.{key}", part) for key, part in as_object(value).items()]
            elif keyword in _PARTS and isinstance(value, list):
                waiting += [(f"{place}.{keyword}[{index}]", part) for index, part in enumerate(value)]
            elif keyword in _PARTS:
                waiting.append((f"{place}.{keyword}", value))


def pointer_target(root: Json, reference: str) -> Json:
    """What a reference such as `#/$defs/Box` points at. None if it leads nowhere, or off the document."""
    node = root if reference == "#" or reference.startswith("#/") else None
    for token in unquote(reference).split("/")[1:]:
        token = token.replace("~1", "/").replace("~0", "~")
        if isinstance(node, list):
            node = node[int(token)] if token.isdecimal() and int(token) < len(node) else None
        else:
            node = as_object(node).get(token)
    return node
