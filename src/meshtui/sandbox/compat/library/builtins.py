"""Builtins that the sandbox lacks."""

from typing import Any

_mesh__errors: Any

IOError = EnvironmentError = OSError
ConnectionError = type("ConnectionError", (_mesh__errors.base(OSError),), {})
EOFError = type("EOFError", (_mesh__errors.base(Exception),), {})


def callable(value: object) -> bool:
    kinds = ("function", "builtin_function_or_method", "method", "partial", "_lru_cache_wrapper")
    return isinstance(value, type) or type(value).__name__ in kinds or hasattr(value, "__call__")  # noqa: B004


def ascii(value: object) -> str:
    return f"{value!a}"


async def anext(iterator: Any, *default: Any) -> Any:
    box = await iterator.advance()
    if not box and not default:
        raise RuntimeError("StopAsyncIteration")
    return (box or default)[0]
