"""Special methods that the sandbox's own builtins and operators never call."""

from typing import Any, Callable, Iterable

_ORDERINGS: dict[str, tuple[str, Callable[[Any, Any], Any]]] = {
    "Lt": ("Gt", lambda left, right: left < right),
    "Gt": ("Lt", lambda left, right: left > right),
    "LtE": ("GtE", lambda left, right: left <= right),
    "GtE": ("LtE", lambda left, right: left >= right),
    "NotEq": ("NotEq", lambda left, right: left != right),
}
"""Each operator's reflection, and the sandbox's own form of it."""
_METHODS = {"Lt": "__lt__", "Gt": "__gt__", "LtE": "__le__", "GtE": "__ge__", "NotEq": "__ne__"}
_tested: list[object] = [None]


def length(value: Any) -> int:
    return value.__len__() if hasattr(value, "__len__") else len(value)


def truth(value: Any = False) -> Any:
    if hasattr(value, "__bool__") and not isinstance(value, type):
        result = value.__bool__()
    else:
        result = value.__len__() > 0 if hasattr(value, "__len__") and not isinstance(value, type) else bool(value)
    _tested[0] = value
    return result


def last_tested(result: bool) -> Any:
    """The value of an `and` or `or` whose every operand went through `truth`."""
    return _tested[0]


def any_true(iterable: Iterable[Any]) -> bool:
    return any(map(truth, iterable))


def all_true(iterable: Iterable[Any]) -> bool:
    return all(map(truth, iterable))


def filter_true(function: Callable[[Any], Any] | None, iterable: Iterable[Any]) -> Iterable[Any]:
    return filter(lambda item: truth(function(item) if function else item), iterable)


def compare(operator: str, left: Any, right: Any) -> Any:
    reflection, native = _ORDERINGS[operator]
    for owner, name, other in ((left, operator, right), (right, reflection, left)):
        if hasattr(owner, _METHODS[name]) and (result := getattr(owner, _METHODS[name])(other)) is not NotImplemented:
            return result
    if operator != "NotEq" and type(left) is type(right) and type(left) in (tuple, list):
        for mine, theirs in zip(left, right, strict=False):
            if mine is not theirs and mine != theirs:
                return compare(operator, mine, theirs)
    return native(left, right)


def sort(owner: Any, /, *given: Any, **named: Any) -> Any:
    if not isinstance(owner, list):
        return owner.sort(*given, **named)
    owner[:] = ordered_sorted(owner, **named)
    return None


def ordered_sorted(iterable: Iterable[Any], key: Callable[..., Any] | None = None, reverse: bool = False) -> list[Any]:
    items = list(iterable)
    keys: list[Any] = []
    done: list[Any] = []
    ranks = [key(item) for item in items] if key else items
    if not any(hasattr(part, "__lt__") for rank in ranks for part in (rank if type(rank) is tuple else [rank])):
        return [items[place] for place in sorted(range(len(items)), key=lambda place: ranks[place], reverse=reverse)]
    for item, rank in zip(items, ranks, strict=True):
        low, high = 0, len(keys)
        while low < high:
            middle = (low + high) // 2
            is_before = compare("Lt", keys[middle], rank) if reverse else compare("Lt", rank, keys[middle])
            low, high = (low, middle) if is_before else (middle + 1, high)
        keys.insert(low, rank)
        done.insert(low, item)
    return done


def ordered_min(*given: Any, key: Callable[..., Any] | None = None, reverse: bool = False, **default: Any) -> Any:
    items = ordered_sorted(given[0] if len(given) == 1 else given, key, reverse)
    return (max if reverse else min)(items[:1], key=id, **default)


def ordered_max(*given: Any, **named: Any) -> Any:
    return ordered_min(*given, reverse=True, **named)
