from typing import Any, Callable

_mesh__errors: Any


class suppress:
    def __init__(self, *kinds: type) -> None:
        self._kinds = kinds

    def __enter__(self) -> None:
        return None

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, traceback: object) -> bool:
        return kind is not None and _mesh__errors.is_instance(error, self._kinds)


class _Managed:
    def __init__(self, generator: Any) -> None:
        self._generator = generator

    def __enter__(self) -> Any:
        return self._generator.advance()[0]

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, traceback: object) -> bool:
        return _finished(self._generator.advance(error))

    async def __aenter__(self) -> Any:
        return (await self._generator.advance())[0]

    async def __aexit__(self, kind: type[BaseException] | None, error: BaseException | None, traceback: object) -> bool:
        return _finished(await self._generator.advance(error))


def _finished(box: tuple[Any] | None) -> bool:
    if box:
        raise RuntimeError("generator didn't stop")
    return True


def contextmanager(function: Callable[..., Any]) -> Callable[..., _Managed]:
    return lambda *given, **named: _Managed(function(*given, **named))


asynccontextmanager = contextmanager
