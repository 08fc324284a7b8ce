"""A server's resources and prompts."""

from meshtui.servers.connection import Connection
from meshtui.servers.faults import METHOD_NOT_FOUND, RpcError
from meshtui.values import JsonObject, as_list, as_object


class Offerings:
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
