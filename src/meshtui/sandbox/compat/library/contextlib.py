# mypy: ignore-errors
class suppress:
    def __init__(self, *kinds):
        self._kinds = kinds

    def __enter__(self):
        return None

    def __exit__(self, kind, error, traceback):
        return kind is not None and _mesh__errors.is_instance(error, self._kinds)


class _Managed:
    def __init__(self, generator):
        self._generator = generator

    def __enter__(self):
        return self._generator.advance()[0]

    def __exit__(self, kind, error, traceback):
        return _finished(self._generator.advance(error))

    async def __aenter__(self):
        return (await self._generator.advance())[0]

    async def __aexit__(self, kind, error, traceback):
        return _finished(await self._generator.advance(error))


def _finished(box):
    if box:
        raise RuntimeError("generator didn't stop")
    return True


def contextmanager(function):
    return lambda *given, **named: _Managed(function(*given, **named))


asynccontextmanager = contextmanager
