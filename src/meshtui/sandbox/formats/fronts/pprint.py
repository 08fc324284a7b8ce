from typing import Any

_mesh__helper: Any


def pformat(object: Any, *given: Any, **named: Any) -> Any:
    return _mesh__helper.compute("pformat", _mesh__helper.plain(object, {}), *given, **named)


def pprint(object: Any, **named: Any) -> None:
    print(pformat(object, **named))


def pp(object: Any, *, sort_dicts: bool = False, **named: Any) -> None:
    pprint(object, sort_dicts=sort_dicts, **named)
