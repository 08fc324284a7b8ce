"""The code that puts library modules into the sandbox, where they run under the same limits as the snippet."""

import re
from collections.abc import Callable

from meshtui.sandbox.compat import modules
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
            source = modules.library_source(name)
            needed = _references(source)
            for other in needed:
                load(other)
            inputs[f"_mesh_source_{name}"] = (source, _CONSTANTS[name]() if name in _CONSTANTS else None)
            given = "".join(f", '_mesh_{other}': _mesh_{other}" for other in needed)
            lines.append(
                f"_mesh_{name} = _mesh_load(_mesh_source_{name}[0], {{'_constants': _mesh_source_{name}[1]{given}}})"
            )

    for name in _references(code):
        load(name)
    return (_LOADER + "\n".join(lines), inputs) if lines else None


def _references(code: str) -> list[str]:
    return [name for name in dict.fromkeys(_REFERENCE.findall(code)) if name in modules.library_files()]


def _entities() -> Json:
    import html.entities

    controls = {f"#{code}": html.unescape(f"&#{code};") for code in (*range(32), *range(127, 160))}
    return html.entities.html5 | controls


def _word_breaks() -> Json:
    import textwrap

    # Without the comments and layout of a verbose pattern.
    return re.sub(r"(\[[^\]]*\])|#[^\n]*|\s", r"\1", textwrap.TextWrapper.wordsep_re.pattern).replace("\\ ", " ")


_CONSTANTS: dict[str, Callable[[], Json]] = {
    "html": _entities,
    "textwrap": _word_breaks,
    "_syntax": lambda: modules.BUILTIN_METHODS,
}
"""Tables that a module takes from CPython, as `_constants`."""
