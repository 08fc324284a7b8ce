"""The code that puts library modules into the sandbox, where they run under the same limits as the snippet."""

import re
from html.entities import html5

from meshtui.sandbox.compat import modules
from meshtui.sandbox.compat.borrowing import borrowed_source
from meshtui.values import Json, JsonObject

SIGNAL = "_mesh_signal"
"""The one host function that the library calls."""

_REFERENCE = re.compile(r"\b_mesh_([A-Za-z_]+)\b")
# Each module has globals of its own, so that a snippet's variable named `list` or `id` cannot break it.
_LOADER = f"""
def _mesh_load(source, names):
    names["_host"] = lambda *given: {SIGNAL}(*given)
    exec(source, names)
    exec("_module = type('module', (), dict())(); [setattr(_module, *pair) for pair in _pairs]", outer := {{
        "_pairs": names.items()
    }})
    return outer["_module"]
"""


def setup_for(code: str, loaded: list[str]) -> tuple[str, JsonObject] | None:
    """Code and its inputs, to run before rewritten `code`. Adds the modules that it will load to `loaded`."""
    lines: list[str] = []
    inputs: JsonObject = {}

    def load(name: str) -> None:
        if name not in loaded:
            loaded.append(name)
            source = f"{borrowed_source(name)}\n{modules.library_source(name)}"
            needed = _references(source)
            for other in needed:
                load(other)
            inputs[f"_mesh_source_{name}"] = (source, _CONSTANTS.get(name))
            given = "".join(f", '_mesh_{other}': _mesh_{other}" for other in needed)
            lines.append(
                f"_mesh_{name} = _mesh_load(_mesh_source_{name}[0], {{'_constants': _mesh_source_{name}[1]{given}}})"
            )

    for name in _references(code):
        load(name)
    return (_LOADER + "\n".join(lines), inputs) if lines else None


def _references(code: str) -> list[str]:
    known = {*modules.library_files(), *modules.BORROWED}
    return [name for name in dict.fromkeys(_REFERENCE.findall(code)) if name in known]


_CONSTANTS: dict[str, Json] = {"html": html5, "_syntax": modules.BUILTIN_METHODS}
"""Tables that a module takes from CPython, as `_constants`."""
