"""The `mesh` object that every snippet has."""

from meshtui.calls.resources import Resources
from meshtui.catalog.catalog import Catalog
from meshtui.errors import ArgumentError, UnknownNameError
from meshtui.text import did_you_mean
from meshtui.values import Json, JsonObject

MESH = ""
"""Its namespace: the one string that no server can have as its id."""

RESOURCE_FUNCTIONS = {
    "resources": ("server",),
    "templates": ("server",),
    "read_resource": ("server", "uri"),
    "prompts": ("server",),
    "prompt": ("server", "name", "arguments"),
}
FUNCTIONS = {"call": ("server", "tool", "arguments"), "raw": ("server", "tool", "arguments"), **RESOURCE_FUNCTIONS}
"""The parameters of each. `arguments` is an optional dict, and the others are strings."""

_ALIASES = {"server_id": "server", "wire_name": "tool"}


def bind_builtin(catalog: Catalog, function: str, args: list[Json], kwargs: JsonObject) -> tuple[str, JsonObject]:
    """The id of the server that is meant, and the arguments by name."""
    if function not in FUNCTIONS:
        raise UnknownNameError(f"mesh has no function {function}.{did_you_mean(function, FUNCTIONS)}")
    parameters = FUNCTIONS[function]
    given = dict(zip(parameters, args, strict=False)) | {_ALIASES.get(key, key): value for key, value in kwargs.items()}
    fits = all(isinstance(given.get(name), dict | None if name == "arguments" else str) for name in parameters)
    if not fits or len(given) != len(args) + len(kwargs) or not given.keys() <= set(parameters):
        raise ArgumentError(f"Write mesh.{function}({', '.join(parameters)}), with text for each name.")
    return catalog.server_names.resolve_wire_first(given["server"]), given


async def use_resources(resources: Resources, function: str, given: JsonObject) -> Json:
    match function:
        case "resources":
            return await resources.resources()
        case "templates":
            return await resources.templates()
        case "prompts":
            return await resources.prompts()
        case "prompt":
            return await resources.prompt(given["name"], given.get("arguments"))
    return resource_value(await resources.read(given["uri"]))


def resource_value(contents: list[JsonObject]) -> Json:
    return contents[0]["text"] if len(contents) == 1 and "text" in contents[0] else contents
