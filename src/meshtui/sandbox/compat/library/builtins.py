# mypy: ignore-errors
"""Builtins that the sandbox lacks."""

IOError = EnvironmentError = OSError
ConnectionError = type("ConnectionError", (_mesh__errors.base(OSError),), {})
EOFError = type("EOFError", (_mesh__errors.base(Exception),), {})


def callable(value):
    kinds = ("function", "builtin_function_or_method", "method", "partial", "_lru_cache_wrapper")
    return isinstance(value, type) or type(value).__name__ in kinds or hasattr(value, "__call__")  # noqa: B004


def ascii(value):
    def escape(code):
        return f"\\x{code:02x}" if code < 0x100 else f"\\u{code:04x}" if code < 0x10000 else f"\\U{code:08x}"

    return "".join(char if char.isascii() else escape(ord(char)) for char in repr(value))


async def anext(iterator, *default):
    box = await iterator.advance()
    if not box and not default:
        raise RuntimeError("StopAsyncIteration")
    return (box or default)[0]
