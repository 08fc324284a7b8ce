"""A server's resources and prompts."""

from meshtui.calls.call import Caller
from meshtui.calls.pipeline import Pipeline
from meshtui.calls.templates import arguments_schema, check_names
from meshtui.errors import UnknownNameError
from meshtui.servers.errors import METHOD_NOT_FOUND, RpcError
from meshtui.text import did_you_mean
from meshtui.trust.identity import Scope
from meshtui.values import JsonObject, as_list, as_object


class Resources:
    """Values are the protocol's own objects. Every method raises ServerError if the server does not answer."""

    def __init__(self, pipeline: Pipeline, scope: Scope, server: str, caller: Caller | None = None) -> None:
        self._pipeline = pipeline
        self._scope = scope
        self._server = server
        self._caller = caller or Caller()

    async def resources(self) -> list[JsonObject]:
        return await self._list("resources/list")

    async def templates(self) -> list[JsonObject]:
        return await self._list("resources/templates/list")

    async def prompts(self) -> list[JsonObject]:
        return await self._list("prompts/list")

    async def read(self, uri: str) -> list[JsonObject]:
        """A resource's contents: each has `uri`, and `text` or a base64 `blob`."""
        result = await self._request("resources/read", {"uri": uri})
        return [as_object(item) for item in as_list(result.get("contents"))]

    async def prompt(self, name: str, arguments: dict[str, str] | None = None) -> list[JsonObject]:
        """A prompt's messages."""
        result = await self._request("prompts/get", {"name": name, "arguments": arguments or {}})
        return [as_object(item) for item in as_list(result.get("messages"))]

    async def check_prompt(self, name: str, values: dict[str, str]) -> None:
        """Raises UnknownNameError or ArgumentError, where a server would ignore a misspelt argument."""
        prompts = {item["name"]: item for item in await self.prompts()}
        if name not in prompts:
            raise UnknownNameError(f"{self._server} has no prompt named {name}.{did_you_mean(name, prompts)}")
        schema = arguments_schema(prompts[name])
        check_names(name, values, list(schema["properties"]), schema["required"])

    async def complete(self, subject: JsonObject, argument: str, typed: str, others: dict[str, str]) -> list[str]:
        """The server's suggestions for one argument of a prompt or a template."""
        if "uriTemplate" in subject:
            reference = {"type": "ref/resource", "uri": subject["uriTemplate"]}
        else:
            reference = {"type": "ref/prompt", "name": subject["name"]}
        params = {"ref": reference, "argument": {"name": argument, "value": typed}, "context": {"arguments": others}}
        try:
            result = await self._request("completion/complete", params)
        except RpcError as error:
            if error.code == METHOD_NOT_FOUND:
                return []
            raise
        return [str(value) for value in as_list(as_object(result.get("completion")).get("values"))]

    async def _request(self, method: str, params: JsonObject) -> JsonObject:
        call = await self._pipeline.prepare_request(self._scope, self._server, method, params, self._caller)
        return (await self._pipeline.send(call, self._caller)).checked_result()

    async def _list(self, method: str) -> list[JsonObject]:
        call = await self._pipeline.prepare_request(self._scope, self._server, method, {}, self._caller)
        return await self._pipeline.list_all(call)
