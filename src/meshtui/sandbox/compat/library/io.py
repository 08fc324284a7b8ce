# mypy: ignore-errors
class StringIO:
    def __init__(self, initial_value="", newline="\n"):
        if newline not in ("\n", ""):
            raise NotImplementedError("The sandbox's StringIO does not translate newlines.")
        self._parts, self._size, self._position = [initial_value or ""], len(initial_value or ""), 0

    def getvalue(self):
        if len(self._parts) > 1:
            self._parts = ["".join(self._parts)]
        return self._parts[0]

    def write(self, text):
        start, self._position = self._position, self._position + len(text + "")
        if start == self._size:
            self._parts.append(text)
        else:
            whole = self.getvalue().ljust(start, "\0")
            self._parts = [whole[:start] + text + whole[self._position :]]
        self._size = max(self._size, self._position)
        return len(text)

    def writelines(self, lines):
        self.write("".join(lines))

    def read(self, size=-1):
        text = self.getvalue()[self._position : None if size is None or size < 0 else self._position + size]
        self._position += len(text)
        return text

    def readline(self):
        end = self.getvalue().find("\n", self._position)
        return self.read(-1 if end < 0 else end + 1 - self._position)

    def readlines(self):
        return list(self)

    def seek(self, position, whence=0):
        self._position = position + (0, self._position, self._size)[whence]
        return self._position

    def tell(self):
        return self._position

    def truncate(self, size=None):
        size = self._position if size is None else size
        self._parts, self._size = [self.getvalue()[:size]], min(size, self._size)
        return size

    def close(self):
        pass

    def flush(self):
        pass

    def __iter__(self):
        return self

    def __next__(self):
        if line := self.readline():
            return line
        raise StopIteration

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        return False


def _print(*values, file, sep=" ", end="\n", flush=False):
    if isinstance(file, StringIO):
        file.write(sep.join(map(str, values)) + end)
    else:
        print(*values, file=file, sep=sep, end=end)
