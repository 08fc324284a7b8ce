"""One tool, as its server defines it."""

from functools import cached_property

from msgspec import Struct

from meshtui.catalog.defaults import Defaults
from meshtui.catalog.names import parameter_names
from meshtui.catalog.plain import PlainParameters
from meshtui.catalog.schema import Property, Schema
from meshtui.text import one_line
from meshtui.values import Json, JsonObject, as_object, as_text, digest


class Tool(Struct, frozen=True, eq=False, dict=True, weakref=True):
    server: str
    """The server's id."""
    wire_name: str
    server_name: str
    """The server's name in a snippet."""
    function_name: str
    definition: JsonObject
    """As the server sent it, and so not to be trusted to be well formed."""

    @property
    def name(self) -> str:
        """What a snippet writes."""
        return f"{self.server_name}.{self.function_name}"

    @property
    def description(self) -> str:
        return as_text(self.definition.get("description")).strip()

    @cached_property
    def summary(self) -> str:
        paragraph = self.description.split("\n\n", 1)[0] or as_text(self.definition.get("title"))
        return one_line(paragraph, 160)

    @property
    def read_only_hint(self) -> bool:
        return declares_read_only(self.definition)

    @property
    def destructive_hint(self) -> bool:
        """The protocol's default, for a tool that says nothing, is true."""
        return (
            not self.read_only_hint
            and as_object(self.definition.get("annotations")).get("destructiveHint") is not False
        )

    @cached_property
    def digest(self) -> str:
        return digest(self.definition)

    @cached_property
    def input(self) -> Schema:
        return Schema(as_object(self.definition.get("inputSchema")), "arguments")

    @cached_property
    def plain_parameters(self) -> PlainParameters:
        return PlainParameters(self.input.root)

    @cached_property
    def defaults(self) -> Defaults:
        return Defaults(self.input)

    @cached_property
    def output(self) -> Schema | None:
        schema = self.definition.get("outputSchema")
        return Schema(schema, "result") if isinstance(schema, dict) else None

    @cached_property
    def parameters(self) -> dict[str, Property]:
        """By the keyword that a snippet writes."""
        properties = self.input.properties(self.input.root)
        names = parameter_names(item.key for item in properties)
        return {names[item.key]: item for item in properties}

    @cached_property
    def takes_other_keys(self) -> bool:
        return self.input.takes_other_keys(self.input.root)

    @cached_property
    def wrapped_result(self) -> Json:
        """The schema inside the Python SDK's `{"result": ...}` wrapper, or None where there is no wrapper."""
        declared = as_object(self.output.flatten(self.output.root).get("properties")) if self.output else {}
        return declared["result"] if list(declared) == ["result"] else None


def declares_read_only(definition: JsonObject) -> bool:
    return as_object(definition.get("annotations")).get("readOnlyHint") is True
