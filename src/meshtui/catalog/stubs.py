"""Typed Python stubs for tools."""

import inspect
import re
import textwrap
from collections.abc import Callable, Sequence

from meshtui.catalog.names import pascal_case
from meshtui.catalog.observed import Shape
from meshtui.catalog.schema import choices, kind_of
from meshtui.catalog.tool import Tool
from meshtui.catalog.type_hints import TYPING_NAMES, TypeHints, describe, quote
from meshtui.text import count, one_line, visible
from meshtui.values import Json

Remarks = Callable[[Tool], Sequence[str]]
"""More paragraphs for a tool's docstring, such as its notes."""

_PLACEHOLDERS: dict[str | None, Json] = {
    "string": "",
    "integer": 0,
    "number": 0,
    "boolean": False,
    "array": [],
    "object": {},
}


def write_stubs(
    tools: Sequence[Tool],
    remarks: Remarks = lambda tool: (),
    *,
    preamble: str | None = None,
    observed: Callable[[Tool], Shape | None] = lambda tool: None,
) -> str:
    """Stubs for some tools of one server. With a `preamble` for its docstring, the text is a whole `.pyi` file."""
    types = TypeHints(shadowed={tool.function_name for tool in tools})
    functions = [_function(tool, types, remarks(tool), observed(tool)) for tool in tools]
    if preamble is None:
        # For reading, the signature comes first, so that it is what a small pane shows.
        return "\n\n".join([*functions, *types.definitions.values()]) + "\n"
    body = "\n\n".join([*types.definitions.values(), *functions])
    used = [name for name in TYPING_NAMES if re.search(rf"\b{name}\b", body)]
    imports = ["import builtins as _builtins"] * ("_builtins." in body) + [
        f"from typing import {', '.join(used)}"
    ] * bool(used)
    return "\n\n".join(filter(None, [_docstring(preamble, ""), "\n".join(imports), body])) + "\n"


def example_call(tool: Tool, arguments: dict[str, Json] | None = None) -> str:
    """A call to paste: with these wire arguments, or with a placeholder for each required one."""
    if arguments is None:
        arguments = {item.key: placeholder(tool, item.schema) for item in tool.parameters.values() if item.required}
    keywords = {item.key: name for name, item in tool.parameters.items()}
    if not arguments.keys() <= keywords.keys():
        return f"await {tool.name}({arguments!r})"
    return f"await {tool.name}({', '.join(f'{keywords[key]}={quote(value)}' for key, value in arguments.items())})"


def placeholder(tool: Tool, node: Json) -> Json:
    for flat in tool.input.alternatives(node):
        return next(iter(choices(flat)), flat.get("default", _PLACEHOLDERS.get(kind_of(flat))))
    return None


def _function(tool: Tool, types: TypeHints, remarks: Sequence[str], shape: Shape | None) -> str:
    prefix = pascal_case(tool.function_name)
    parameters, documented = [], []
    for name, item in sorted(tool.parameters.items(), key=lambda pair: not pair[1].required):
        annotation = types.annotate(tool.input, item.schema, prefix + pascal_case(name))
        parameters.append(f"{name}: {annotation}{'' if item.required else ' = ...'}")
        text = describe(tool.input, item)
        if name != item.key:
            text = f"{text} (sent as {one_line(quote(item.key))})".strip()
        if text:
            documented.append(f"{name}: {textwrap.indent(inspect.cleandoc(text), '    ').lstrip()}")
    parameters[:0] = ["*"] * bool(parameters)
    flat = tool.input.flatten(tool.input.root)
    if tool.takes_other_keys and ("additionalProperties" in flat or "patternProperties" in flat):
        other = next(name for name in (f"other{'_' * extra}" for extra in range(999)) if name not in tool.parameters)
        parameters.append(f"**{other}: Any")
    returns, about_result = _returns(tool, types, prefix, shape)

    signature = f"async def {tool.function_name}({', '.join(parameters)}) -> {returns}:"
    if len(signature) > 60 and parameters:
        lines = "".join(f"    {parameter},\n" for parameter in parameters)
        signature = f"async def {tool.function_name}(\n{lines}) -> {returns}:"
    dangling = sorted(tool.input.dangling | (tool.output.dangling if tool.output else set()))
    paragraphs = [
        inspect.cleandoc(tool.description),
        "Args:\n" + textwrap.indent("\n".join(documented), "    ") if documented else "",
        about_result,
        f"Warning: the schema refers to {', '.join(dangling)}, which it does not hold; that part is Any."
        * bool(dangling),
        *remarks,
    ]
    text = "\n\n".join(filter(None, paragraphs))
    return f"{signature}\n{_docstring(text, '    ')}" if text else f"{signature} ..."


def _returns(tool: Tool, types: TypeHints, prefix: str, shape: Shape | None) -> tuple[str, str]:
    """The return annotation, and what the docstring must add to it."""
    if shape:
        annotation = types.annotate(shape.schema, shape.schema.root, f"{prefix}Result")
        caveat = "its fields follow the arguments" if shape.follows_arguments else "other results may differ"
        return annotation, f"Return type observed from {count(shape.samples, 'sample')}; {caveat}."
    if tool.output is None:
        return "Any", ""
    wrapped = tool.wrapped_result
    annotation = types.annotate(tool.output, tool.output.root if wrapped is None else wrapped, f"{prefix}Result")
    if wrapped is not None and types.builtin("str") in annotation.split(" | "):
        return f"{annotation} | Any", "Text that is a JSON object or array comes back parsed."
    return annotation, ""


def _docstring(text: str, indent: str) -> str:
    if not text:
        return ""
    escaped = visible(text.replace("\r\n", "\n"), keep_spaces=True).replace("\\", "\\\\").replace('"""', '\\"\\"\\"')
    closing = "\n" if "\n" in escaped or escaped.endswith('"') else ""
    return textwrap.indent(f'"""{escaped}{closing}"""', indent)
