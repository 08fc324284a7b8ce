"""The outline of a new note."""

from meshtui.catalog.stubs import example_call
from meshtui.catalog.tool import Tool


def template(tool: Tool) -> str:
    return f"""\
## Output Format

What comes back: text or data, and its shape.

## Fields

- `name`: what it means, and when it is missing.

## Example Output

```
A short, real sample, without private data.
```

## Parsing Example

```python
result = {example_call(tool)}
```"""
