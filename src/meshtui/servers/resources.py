"""A server's resources and prompts."""

from meshtui.errors import ArgumentError, UnknownNameError
from meshtui.servers.connection import Connection
from meshtui.servers.errors import METHOD_NOT_FOUND, RpcError
from meshtui.text import did_you_mean
from meshtui.values import JsonObject, as_list, as_object, as_text


def fill_template(template: str, values: dict[str, str]) -> str:
    """The URI that an RFC 6570 template names with these values. A plain URI comes back as it is.

    Raises:
        ArgumentError: A value is missing, or has no place in the template.
    """
    if "{" not in template and not values:
        return template
    from mcp.shared.uri_template import UriTemplate

    try:
        parsed = UriTemplate.parse(template)
    except ValueError as error:
        raise ArgumentError(f"{template} is not a URI template: {error}.") from error
    required = [variable.name for variable in parsed.variables if variable.operator not in ("?", "&")]
    _check_names(template, values, list(parsed.variable_names), required)
    return parsed.expand(values)


def _check_names(subject: str, values: dict[str, str], known: list[str], required: list[str]) -> None:
    for name in values:
        if name not in known:
            raise ArgumentError(f"{subject} has no argument {name}.{did_you_mean(name, known)}")
    if missing := [f"{name}=VALUE" for name in required if name not in values]:
        raise ArgumentError(f"{subject} needs {' '.join(missing)}.")


class Resources:
    """Values are the protocol's own objects. Every method raises ServerError if the server does not answer."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    async def resources(self) -> list[JsonObject]:
        return await self._list("resources/list")

    async def templates(self) -> list[JsonObject]:
        return await self._list("resources/templates/list")

    async def prompts(self) -> list[JsonObject]:
        return await self._list("prompts/list")

    async def read(self, uri: str) -> list[JsonObject]:
        """A resource's contents: each has `uri`, and `text` or a base64 `blob`."""
        result = await self._connection.request("resources/read", {"uri": uri})
        return [as_object(item) for item in as_list(result.get("contents"))]

    async def prompt(self, name: str, arguments: dict[str, str] | None = None) -> list[JsonObject]:
        """A prompt's messages."""
        result = await self._connection.request("prompts/get", {"name": name, "arguments": arguments or {}})
        return [as_object(item) for item in as_list(result.get("messages"))]

    async def check_prompt(self, name: str, values: dict[str, str]) -> None:
        """Raises UnknownNameError or ArgumentError, where a server would ignore a misspelt argument."""
        prompts = {item["name"]: item for item in await self.prompts()}
        if name not in prompts:
            raise UnknownNameError(f"{self._connection.id} has no prompt named {name}.{did_you_mean(name, prompts)}")
        declared = {as_text(item.get("name")): item for item in map(as_object, as_list(prompts[name].get("arguments")))}
        _check_names(name, values, list(declared), [key for key, item in declared.items() if item.get("required")])

    async def complete(self, offering: JsonObject, argument: str, typed: str, others: dict[str, str]) -> list[str]:
        """The server's suggestions for one argument of a prompt or a template."""
        if "uriTemplate" in offering:
            reference = {"type": "ref/resource", "uri": offering["uriTemplate"]}
        else:
            reference = {"type": "ref/prompt", "name": offering["name"]}
        params = {"ref": reference, "argument": {"name": argument, "value": typed}, "context": {"arguments": others}}
        try:
            result = await self._connection.request("completion/complete", params)
        except RpcError as error:
            if error.code == METHOD_NOT_FOUND:
                return []
            raise
        return [str(value) for value in as_list(as_object(result.get("completion")).get("values"))]

    async def _list(self, method: str) -> list[JsonObject]:
        session = await self._connection.ready()
        return await self._connection.list_all(method) if method.split("/")[0] in session.info.capabilities else []
