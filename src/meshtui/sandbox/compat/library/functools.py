from typing import Any, Callable, Self


def wraps(wrapped: Callable[..., Any]) -> Callable[..., Any]:
    """Functions have no name or docstring to copy here."""
    return lambda wrapper: wrapper


def cmp_to_key(compare: Callable[[Any, Any], int]) -> type:
    class Key:
        def __init__(self, value: Any) -> None:
            self.value = value

        def __lt__(self, other: Self) -> bool:
            return compare(self.value, other.value) < 0

    return Key
