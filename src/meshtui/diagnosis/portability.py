"""Tool definitions that official SDKs take, but that the clients and model APIs behind them refuse."""

import re
from collections.abc import Iterator

from meshtui.catalog.tool import Tool
from meshtui.servers.protocol.schemas import subschemas
from meshtui.text import one_line
from meshtui.values import as_list, as_object

MAX_NAME = 128
MAX_PORTABLE_NAME = 64
_MAX_PLACES = 3
_MODEL_APIS = "clients that pass it on to the Anthropic or OpenAI API"


def portability_warnings(tool: Tool) -> Iterator[str]:
    yield from _name_warnings(tool.wire_name)
    parts = dict(subschemas(tool.input.root))
    flats = [(place, part, tool.input.flatten(part)) for place, part in parts.items()]
    if bare := [place for place, part, flat in flats if _is_array(part) and not {"items", "prefixItems"} & set(flat)]:
        yield (
            f"Its inputSchema has an array with no items, at {_listed(bare)}."
            " VS Code and the OpenAI and Gemini APIs refuse that."
        )
    unknown = []
    for place, part, flat in flats:
        if not part.get("required") or flat.get("patternProperties"):
            continue
        # A branch may require what the schema around it declares.
        around = re.sub(r"(\.(allOf|anyOf|oneOf)\[\d+\]|\.(not|if|then|else)|\.dependentSchemas\.[^.]*)+$", "", place)
        owners = (flat, tool.input.flatten(parts.get(around)))
        declared = {key for owner in owners for key in as_object(owner.get("properties"))}
        required = (key for key in as_list(part["required"]) if isinstance(key, str))
        unknown += [f"{place}.{key}" for key in required if key not in declared]
    if unknown:
        yield (
            f"Its inputSchema requires {_listed(unknown)}, which names no property."
            " The Gemini API refuses that, and a model cannot tell what to send."
        )
    if joined := [keyword for keyword in ("anyOf", "oneOf", "allOf") if keyword in tool.input.root]:
        yield f"Its inputSchema has {joined[0]} at its top, which fails in {_MODEL_APIS}."


def _name_warnings(name: str) -> Iterator[str]:
    if odd := "".join(dict.fromkeys(re.findall(r"[^A-Za-z0-9_.-]", name))):
        yield (
            f'Its name holds "{one_line(odd.replace(" ", "␣"), 20)}", where the protocol asks for ASCII letters,'
            f" digits, _, - and . alone. It fails in {_MODEL_APIS}."
        )
    elif "." in name:
        yield f"Its name holds a dot. The protocol allows that, but it fails in {_MODEL_APIS} unchanged."
    if len(name) > MAX_PORTABLE_NAME:
        beyond = f"The protocol asks for at most {MAX_NAME}. " if len(name) > MAX_NAME else ""
        yield (
            f"Its name has {len(name)} characters. {beyond}Clients that use the OpenAI or Gemini API refuse or cut"
            f" one over {MAX_PORTABLE_NAME}, which includes any prefix that they add."
        )


def _is_array(part: dict[str, object]) -> bool:
    return part.get("type") == "array" or "array" in as_list(part.get("type"))


def _listed(places: list[str]) -> str:
    names = [one_line(place.replace(".properties.", ".").removeprefix(".") or "its top", 80) for place in places]
    more = len(names) - _MAX_PLACES
    return ", ".join(names[:_MAX_PLACES]) + (f" and {more} more" if more > 0 else "")
