"""The start of a new note: an empty outline, or one filled in from a real result."""

import json
import re
from collections.abc import Iterator

from meshtui.catalog.results import result_value
from meshtui.catalog.stubs import example_call
from meshtui.catalog.tool import Tool
from meshtui.servers.traffic.log import TrafficFilter, TrafficLog
from meshtui.text import clip, one_line, visible
from meshtui.values import Json, JsonObject, as_object, pretty

_CALLS_SEARCHED = 50
_SAMPLE_LINES = 30
_FIELDS_LISTED = 30
_WRITE_MARK = "# This call is a write. Do not repeat it to see what it returns.\n"


def template(tool: Tool) -> str:
    return f"""\
## Output Format

What comes back: text or data, and its shape.

## Fields

- `name`: what it means, and when it is missing.

## Example Questions

- A question that this tool answers, in a user's words.

## Example Output

```
A short, real sample, without private data.
```

## Parsing Example

```python
result = {example_call(tool)}
```"""


def from_last_result(tool: Tool, traffic: TrafficLog, *, is_write: bool) -> str | None:
    """An outline with the tool's last good result, whoever called it. None if the traffic holds none."""
    wanted = TrafficFilter(server=tool.server, method="tools/call", text=json.dumps(tool.wire_name))
    for exchange in reversed(traffic.exchanges(wanted, _CALLS_SEARCHED)):
        messages = {frame.role: as_object(frame.message) for frame in traffic.exchange(exchange.number)}
        params = as_object(messages.get("request", {}).get("params"))
        result = messages.get("answer", {}).get("result")
        is_good = not exchange.is_error and isinstance(result, dict) and result.get("resultType") != "input_required"
        if is_good and params.get("name") == tool.wire_name:
            return _filled(tool, as_object(params.get("arguments")), result_value(tool, as_object(result)), is_write)
    return None


def _filled(tool: Tool, arguments: JsonObject, value: Json, is_write: bool) -> str:
    is_text = isinstance(value, str)
    lines = (value if is_text else pretty(_shortened(value))).split("\n")
    sample = "\n".join([clip(line, 200) for line in lines[:_SAMPLE_LINES]] + ["…"] * (len(lines) > _SAMPLE_LINES))
    fields = "\n".join(f"- `{one_line(path, 80)}`: {kind}" for path, kind in list(_fields(value, ""))[:_FIELDS_LISTED])
    code = f"result = {example_call(tool, arguments)}\n{'result.splitlines()' if is_text else 'result'}"
    parts = {
        "Output Format": "Plain text." if is_text else f"Data: {_kind(value)}.",
        "Fields": fields,
        "Example Output": _fenced(sample, "" if is_text else "json"),
        "Parsing Example": _fenced(f"{_WRITE_MARK}{code}" if is_write else code, "python"),
    }
    return visible("\n\n".join(f"## {heading}\n\n{text}" for heading, text in parts.items() if text))


def _fenced(text: str, language: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"


def _kind(value: Json) -> str:
    return f"list[{_kind(value[0])}]" if isinstance(value, list) and value else type(value).__name__


def _shortened(value: Json) -> Json:
    if isinstance(value, dict):
        return {key: _shortened(item) for key, item in value.items()}
    return [_shortened(item) for item in value[:1]] if isinstance(value, list) else value


def _fields(value: Json, path: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, list) and value:
        yield from _fields(value[0], f"{path}[]" if path else "")
    for key, item in as_object(value).items():
        name = f"{path}.{key}" if path else key
        yield name, _kind(item)
        yield from _fields(item, name)
