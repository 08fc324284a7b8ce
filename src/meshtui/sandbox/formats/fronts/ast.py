from typing import Any

_mesh__helper: Any

literal_eval = _mesh__helper.function("ast.literal_eval")
