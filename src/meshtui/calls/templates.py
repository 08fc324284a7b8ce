"""The arguments of resource templates, as RFC 6570 defines them, and of prompts."""

import re
from contextlib import suppress
from urllib.parse import quote

from meshtui.errors import ArgumentError
from meshtui.text import did_you_mean
from meshtui.values import JsonObject, as_list, as_object, as_text

_OPTIONAL_OPERATORS = ("?", "&", "#", "/", ".", ";")
"""Each writes its own separator, so a URI is whole without its variables."""
_BLANK_MEANS_ABSENT = ("#", "/", ".")
_EXPRESSION = re.compile(r"\{[^{}]+\}")
_WILDCARD = re.compile(r"\{(\w[^,{}]*)\*\}")
"""FastMCP's form for several segments. The official Python SDK refuses it as a template."""


def template_arguments(template: str) -> dict[str, bool]:
    """Whether each variable is required, as those of `{name}` and `{+name}` are. Raises ArgumentError."""
    if "{" not in template:
        return {}
    from uritemplate import URITemplate

    try:
        if re.search("[{}]", _EXPRESSION.sub("", template)):
            raise ValueError("its braces do not pair up")
        variables = URITemplate(template).variables
    except (ValueError, IndexError) as error:
        raise ArgumentError(f"{template} is not a URI template: {error}.") from error
    arguments: dict[str, bool] = {}
    for variable in variables:
        for name in variable.variable_names:
            arguments[name] = arguments.get(name, False) or not variable.original.startswith(_OPTIONAL_OPERATORS)
    return arguments


def arguments_schema(definition: JsonObject) -> JsonObject:
    """The arguments of a listed prompt, template or resource, as JSON Schema. A malformed template has none."""
    declared = [as_object(item) for item in as_list(definition.get("arguments"))]
    if template := as_text(definition.get("uriTemplate")):
        with suppress(ArgumentError):
            declared = [{"name": name, "required": needed} for name, needed in template_arguments(template).items()]
    properties = {
        as_text(item.get("name")): {"type": "string", "description": item.get("description")} for item in declared
    }
    required = [as_text(item.get("name")) for item in declared if item.get("required")]
    return {"type": "object", "properties": properties, "required": required}


def fill_template(template: str, values: dict[str, str]) -> str:
    """The URI that a template names with these values. A plain URI comes back as it is.

    Raises:
        ArgumentError: A value is missing, or has no place in the template.
    """
    from uritemplate import URITemplate

    arguments = template_arguments(template)
    check_names(template, values, list(arguments), [name for name, is_required in arguments.items() if is_required])

    def expand(expression: re.Match[str]) -> str:
        parsed = URITemplate(expression[0])
        [variable] = parsed.variables
        operator = variable.original[:1]
        if wildcard := _WILDCARD.fullmatch(expression[0]):
            return quote(values[wildcard[1]], safe="/")
        given = {
            name: _items(values[name], operator) if options["explode"] else values[name]
            for name, options in variable.variables
            if name in values and (values[name] or operator not in _BLANK_MEANS_ABSENT)
        }
        return parsed.expand(dict(given))

    return _EXPRESSION.sub(expand, template)


def _items(text: str, operator: str) -> list[str]:
    """The list for a variable with `*`, which is typed as a path, as dotted labels, or else with commas."""
    return text.removeprefix(operator).split(operator) if operator in ("/", ".") else text.split(",")


def check_names(subject: str, values: dict[str, str], known: list[str], required: list[str]) -> None:
    for name in values:
        if name not in known:
            raise ArgumentError(f"{subject} has no argument {name}.{did_you_mean(name, known)}")
    if missing := [f"{name}=VALUE" for name in required if name not in values]:
        raise ArgumentError(f"{subject} needs {' '.join(missing)}.")
