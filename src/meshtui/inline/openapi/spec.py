"""Reading an OpenAPI description."""

import json
import re
from typing import TYPE_CHECKING
from urllib.parse import unquote

import yaml
from msgspec import Struct
from yaml.composer import Composer
from yaml.constructor import SafeConstructor
from yaml.resolver import BaseResolver

from meshtui.errors import ConfigError
from meshtui.text import one_line
from meshtui.values import Json, JsonObject, as_object, without_surrogates
from meshtui.workspace.files import decode

if TYPE_CHECKING or not yaml.__with_libyaml__:
    from yaml import BaseLoader as Parser
else:
    from yaml.cyaml import CParser as Parser

MAX_SPEC_BYTES = 128 * 1024 * 1024
MAX_ALIASED_VALUES = 1_000_000
PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
_MAX_HOPS = 32


class SpecError(ConfigError):
    """A part of the description cannot be used."""


class Spec(Struct, frozen=True):
    root: JsonObject

    @property
    def is_swagger(self) -> bool:
        return "swagger" in self.root

    @property
    def has_raw_schemas(self) -> bool:
        """From OpenAPI 3.1 on, a schema with no type stands for raw bytes."""
        return not self.is_swagger and not str(self.root.get("openapi")).startswith("3.0")

    def target(self, reference: str) -> Json:
        """What a reference points at; None if that is nothing, or in another file, which is never opened."""
        node: Json = self.root if reference.startswith("#/") else None
        for token in unquote(reference).split("/")[1:]:
            token = token.replace("~1", "/").replace("~0", "~")
            node = as_object({str(i): item for i, item in enumerate(node)} if isinstance(node, list) else node).get(
                token
            )
        return node

    def follow(self, node: Json) -> JsonObject:
        """`node`, or what it refers to. Raises SpecError where that cannot be found."""
        node = as_object(node)
        for _ in range(_MAX_HOPS):
            if not isinstance(reference := node.get("$ref"), str):
                return as_object(node)
            if (target := self.target(reference)) is None:
                raise SpecError(f"{reference} is not in the spec. If it is in another file, bundle the spec into one.")
            node = as_object(target) | {key: value for key, value in node.items() if key != "$ref"}
        raise SpecError(f"{reference} refers to itself.")


def parse_spec(data: bytes, source: str) -> Spec:
    """Raises ConfigError unless this is OpenAPI 3 or Swagger 2, in JSON or YAML."""
    text = decode(data, source)
    try:
        root = _parse(text)
    except RecursionError as error:
        raise ConfigError(f"{source}: nested too deeply, or holds itself through an alias.") from error
    except (ValueError, yaml.YAMLError) as error:
        raise ConfigError(f"{source}: not valid JSON or YAML: {one_line(str(error), 300)}") from error
    if not as_object(root).keys() & {"openapi", "swagger"}:
        raise ConfigError(f"{source}: has no `openapi` key. Name the JSON or YAML description, not a page about it.")
    return Spec(root)


def _parse(text: str) -> Json:
    if text.lstrip().startswith("{"):
        return without_surrogates(json.loads(text), text)
    left = len(text) + MAX_ALIASED_VALUES

    def plain(value: Json) -> Json:
        """With keys as text, since statuses are written `200:`."""
        nonlocal left
        if (left := left - 1) < 0:
            raise ValueError(f"its aliases stand for more than {MAX_ALIASED_VALUES:,} values")
        if isinstance(value, dict):
            return {key if isinstance(key, str) else json.dumps(key): plain(item) for key, item in value.items()}
        if isinstance(value, list):
            return [plain(item) for item in value]
        return value if isinstance(value, str | int | float | None) else str(value)

    return plain(_Loader(text).get_single_data())


class _Events(Parser):
    """The C parser's own composer would overflow the stack on deep nesting, and would hold up the event loop."""

    get_single_node = Composer.get_single_node
    compose_document = Composer.compose_document
    compose_node = Composer.compose_node
    compose_scalar_node = Composer.compose_scalar_node
    compose_sequence_node = Composer.compose_sequence_node
    compose_mapping_node = Composer.compose_mapping_node


class _Loader(SafeConstructor, _Events, BaseResolver):
    """YAML 1.2, as OpenAPI asks: `on`, `NO`, `12:30` and `2024-01-01` are text."""

    def __init__(self, text: str) -> None:
        Parser.__init__(self, text)
        SafeConstructor.__init__(self)
        BaseResolver.__init__(self)
        self.anchors = {}


for _kind, _pattern in {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(0|[1-9][0-9]*)",
    "float": r"[-+]?([0-9]*\.[0-9]+([eE][-+]?[0-9]{1,2})?|[0-9]+[eE][-+]?[0-9]{1,2})",
    "merge": r"<<",
}.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_kind}", re.compile(f"(?:{_pattern})\\Z"), None)
