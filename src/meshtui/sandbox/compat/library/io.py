from typing import Any, Iterable, Self


class StringIO:
    def __init__(self, initial_value: str | None = "", newline: str = "\n") -> None:
        if newline not in ("\n", ""):
            raise NotImplementedError("The sandbox's StringIO does not translate newlines.")
        self._parts, self._size, self._position = [initial_value or ""], len(initial_value or ""), 0

    def getvalue(self) -> str:
        if len(self._parts) > 1:
            self._parts = ["".join(self._parts)]
        return self._parts[0]

    def write(self, text: str) -> int:
        start, self._position = self._position, self._position + len(text + "")
        if start == self._size:
            self._parts.append(text)
        else:
            whole = self.getvalue().ljust(start, "\0")
            self._parts = [whole[:start] + text + whole[self._position :]]
        self._size = max(self._size, self._position)
        return len(text)

    def writelines(self, lines: Iterable[str]) -> None:
        self.write("".join(lines))

    def read(self, size: int | None = -1) -> str:
        text = self.getvalue()[self._position : None if size is None or size < 0 else self._position + size]
        self._position += len(text)
        return text

    def readline(self) -> str:
        end = self.getvalue().find("\n", self._position)
        return self.read(-1 if end < 0 else end + 1 - self._position)

    def readlines(self) -> list[str]:
        return list(self)

    def seek(self, position: int, whence: int = 0) -> int:
        self._position = position + (0, self._position, self._size)[whence]
        return self._position

    def tell(self) -> int:
        return self._position

    def truncate(self, size: int | None = None) -> int:
        size = self._position if size is None else size
        self._parts, self._size = [self.getvalue()[:size]], min(size, self._size)
        return size

    def close(self) -> None:
        pass

    def flush(self) -> None:
        pass

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> str:
        if line := self.readline():
            return line
        raise StopIteration

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        pass


def _print(*values: object, file: Any, sep: str = " ", end: str = "\n", flush: bool = False) -> None:
    if isinstance(file, StringIO):
        file.write(sep.join(map(str, values)) + end)
    else:
        print(*values, file=file, sep=sep, end=end)
