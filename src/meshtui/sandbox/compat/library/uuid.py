import hashlib
import random


class UUID:
    def __init__(self, hex: str) -> None:
        self.hex = hex.removeprefix("urn:uuid:").strip("{}").replace("-", "").lower()
        if len(self.hex) != 32:
            raise ValueError("badly formed hexadecimal UUID string")
        self.int, self.bytes = int(self.hex, 16), bytes.fromhex(self.hex)
        self.version = int(self.hex[12], 16) if self.hex[16] in "89ab" else None
        self._value_ = "-".join(self.hex[start:end] for start, end in ((0, 8), (8, 12), (12, 16), (16, 20), (20, 32)))

    def __str__(self) -> str:
        return self._value_

    def __repr__(self) -> str:
        return f"UUID('{self._value_}')"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, UUID) and self.int == other.int

    def __hash__(self) -> int:
        return hash(self.int)


NAMESPACE_DNS = UUID("6ba7b810-9dad-11d1-80b4-00c04fd430c8")
NAMESPACE_URL = UUID("6ba7b811-9dad-11d1-80b4-00c04fd430c8")


def _versioned(digits: str, version: int) -> UUID:
    return UUID(f"{digits[:12]}{version}{digits[13:16]}{'89ab'[int(digits[16], 16) % 4]}{digits[17:32]}")


def uuid4() -> UUID:
    # A generator of its own, which `random.seed` does not touch.
    return _versioned(f"{random.Random().getrandbits(128):032x}", 4)


def uuid5(namespace: UUID, name: str) -> UUID:
    return _versioned(hashlib.sha1(namespace.bytes + name.encode()).hexdigest(), 5)
