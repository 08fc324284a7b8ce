# mypy: ignore-errors
def wraps(wrapped):
    """Functions have no name or docstring to copy here."""
    return lambda wrapper: wrapper


def cmp_to_key(compare):
    class Key:
        def __init__(self, value):
            self.value = value

        def __lt__(self, other):
            return compare(self.value, other.value) < 0

    return Key
