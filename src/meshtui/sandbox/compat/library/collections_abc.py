import typing

Mapping = MutableMapping = dict
Callable, Generator, Iterable, Iterator = typing.Callable, typing.Generator, typing.Iterable, typing.Iterator
Sequence = typing.Sequence
AsyncGenerator = AsyncIterator = Awaitable = Coroutine = typing.Generator
