"""What is wrong with a server's tools, as agents and other clients would meet it."""

from collections.abc import Iterator
from typing import Any

from meshtui.catalog.catalog import Catalog
from meshtui.catalog.names import server_name, tool_name
from meshtui.catalog.schema import Schema
from meshtui.catalog.tool import Tool
from meshtui.diagnosis.finding import Diagnosis, Severity
from meshtui.diagnosis.portability import portability_warnings
from meshtui.diagnosis.suspicion import suspicion_warnings
from meshtui.text import clip, one_line
from meshtui.values import Json, as_object, as_text, compact

LARGE_TOOL_CHARACTERS = 10_000
LARGE_SERVER_CHARACTERS = 100_000


def lint_tools(catalog: Catalog, server_id: str) -> list[Diagnosis]:
    tools = catalog.tools(server_id)
    found = [Diagnosis(server_id, tool.wire_name, *fault) for tool in tools for fault in _faults(catalog, tool)]
    name = catalog.server_names.python[server_id]
    if name != server_name(server_id):
        found.append(
            Diagnosis(server_id, None, "warning", f"Its name clashes with another server's, so snippets write {name}.")
        )
    size = sum(len(compact(tool.definition)) for tool in tools)
    message = f"size: its tools take {size:,} characters of context in a client that loads them all"
    return [Diagnosis(server_id, None, "warning" if size > LARGE_SERVER_CHARACTERS else "info", message), *found]


def _faults(catalog: Catalog, tool: Tool) -> Iterator[tuple[Severity, str]]:
    definition = tool.definition
    if as_object(definition.get("inputSchema")).get("type") != "object":
        yield "error", 'Its inputSchema is invalid: it must have "type": "object". Strict clients drop the whole list.'
    for key in ("inputSchema", "outputSchema"):
        if definition.get(key) is not None:
            yield from _schema_faults(key, definition[key])
    for warning in (*portability_warnings(tool), *suspicion_warnings(tool)):
        yield "warning", warning
    if not tool.description:
        yield "warning", "It has no description, so neither search nor a model can tell what it is for."
    if tool.function_name != tool_name(tool.wire_name):
        yield "warning", f"Its name clashes with another tool's in Python, so snippets write {tool.name}."
    if (size := len(compact(definition))) > LARGE_TOOL_CHARACTERS:
        yield "warning", f"Its definition takes {size:,} characters of context."
    if violation := catalog.observed.violation(tool):
        yield "error", f"Its latest result broke its outputSchema: {violation}"
    if change := catalog.changes.of(tool):
        turned = " It now claims to be read-only, and stays a write for agents." if change.turned_read_only else ""
        accept = "Accept that in Explore, or with `meshtui doctor --accept-changes`."
        yield "warning", f"Its definition has changed.{turned} {accept}\n{clip(change.diff, 4000)}"


def _schema_faults(key: str, schema: Json) -> Iterator[tuple[Severity, str]]:
    from jsonschema import Draft7Validator, Draft202012Validator, SchemaError, validators

    try:
        declares = as_text(as_object(schema).get("$schema"))
        dialect: Any = validators.validator_for(schema, Draft7Validator) if declares else Draft202012Validator
        # Without the format checker, which would judge JavaScript's patterns by Python's rules.
        dialect.check_schema(schema, format_checker=None)
        document = Schema(schema)
        for reference in _references(schema):
            document.target(reference)
    except SchemaError as error:
        yield "error", f"Its {key} is invalid at {error.json_path}: {one_line(error.message)}"
    except RecursionError:
        yield "error", f"Its {key} is nested too deeply to check."
    else:
        for reference in sorted(document.dangling):
            yield "warning", f"Its {key} refers to {one_line(reference)}, which it does not hold."


def _references(node: Json) -> Iterator[str]:
    if isinstance(node, dict) and isinstance(node.get("$ref"), str):
        yield node["$ref"]
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from _references(child)
