from typing import Any, Callable

_mesh__syntax: Any


def itemgetter(key: Any, *others: Any) -> Callable[[Any], Any]:
    return lambda value: tuple(value[item] for item in (key, *others)) if others else value[key]


def _follow(value: Any, path: str) -> Any:
    for name in path.split("."):
        value = _mesh__syntax.get_attribute(value, name)
    return value


def attrgetter(path: str, *others: str) -> Callable[[Any], Any]:
    return lambda value: tuple(_follow(value, item) for item in (path, *others)) if others else _follow(value, path)


def methodcaller(name: str, /, *given: Any, **named: Any) -> Callable[[Any], Any]:
    return lambda value: _follow(value, name)(*given, **named)


def iadd(left: Any, right: Any) -> Any:
    left += right
    return left


def ior(left: Any, right: Any) -> Any:
    left |= right
    return left


iconcat = iadd
add, sub, mul, truediv = lambda a, b: a + b, lambda a, b: a - b, lambda a, b: a * b, lambda a, b: a / b
floordiv, mod, pow, concat = lambda a, b: a // b, lambda a, b: a % b, lambda a, b: a**b, lambda a, b: a + b
and_, or_, xor = lambda a, b: a & b, lambda a, b: a | b, lambda a, b: a ^ b
lt, le, gt, ge = lambda a, b: a < b, lambda a, b: a <= b, lambda a, b: a > b, lambda a, b: a >= b
eq, ne, is_, is_not = lambda a, b: a == b, lambda a, b: a != b, lambda a, b: a is b, lambda a, b: a is not b
neg, not_, truth, getitem, contains = lambda a: -a, lambda a: not a, bool, lambda a, b: a[b], lambda a, b: b in a
