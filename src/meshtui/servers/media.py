"""Images, audio and blobs in a result: finding them, and saving them as files."""

import base64
import itertools
import mimetypes
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal
from urllib.parse import unquote

from meshtui.errors import MeshError
from meshtui.values import Json, JsonObject, as_text

Kind = Literal["image", "audio", "blob"]
_KINDS: dict[str, Kind] = {"image": "image", "audio": "audio"}
MAX_KEPT = 8
MAX_KEPT_CHARACTERS = 16_000_000


@dataclass(frozen=True)
class Media:
    kind: Kind
    mime_type: str
    encoded: str = field(repr=False)
    """Base64, as it was sent."""
    uri: str = ""

    @property
    def size(self) -> int:
        """In bytes, without decoding."""
        return len(self.encoded.rstrip("=")) * 3 // 4

    def to_json(self) -> JsonObject:
        """A block that `media_in` reads back."""
        if self.uri or self.kind == "blob":
            return {"uri": self.uri, "mimeType": self.mime_type, "blob": self.encoded}
        return {"type": self.kind, "mimeType": self.mime_type, "data": self.encoded}

    @property
    def data(self) -> bytes:
        """Raises MeshError where the server did not send base64."""
        digits = "".join(self.encoded.split()).rstrip("=")
        try:
            return base64.b64decode(digits + "=" * (-len(digits) % 4), altchars=b"-_", validate=True)
        except ValueError as error:
            raise MeshError(f"The server's {self.kind} is not valid base64: {error}.") from error


def latest_that_fit(media: list[Media]) -> list[Media]:
    """The last few of a run's media, without repeats, which is all that is kept of what its values lack."""
    kept: list[Media] = []
    for item in reversed(media):
        if item not in kept and sum(len(other.encoded) for other in (*kept, item)) <= MAX_KEPT_CHARACTERS:
            kept.insert(0, item)
    return kept[-MAX_KEPT:]


def media_in(value: Json) -> list[Media]:
    """The image, audio and blob blocks anywhere in a result, a resource's contents or a prompt, in their order."""
    found = []
    waiting = [value]
    while waiting:
        item = waiting.pop()
        if isinstance(item, list):
            waiting += reversed(item)
        elif isinstance(item, dict):
            if media := _as_media(item):
                found.append(media)
            else:
                waiting += reversed(item.values())
    return found


def save_media(media: Media, folder: Path) -> Path:
    """Write a new file in `folder`. The server's name for it is only a hint, and no file is ever replaced.

    Raises:
        MeshError: The data is not base64, or the folder cannot be written.
    """
    data = media.data
    stem = re.sub(r"[^\w-]+", "_", Path(unquote(media.uri.partition("?")[0])).stem).strip("_-")[:50]
    suffix = mimetypes.guess_extension(media.mime_type.partition(";")[0].strip()) or ".bin"
    if media.mime_type == "audio/wav":
        # Python knows only the older name, audio/x-wav.
        suffix = ".wav"
    # The prefix keeps a server from choosing a name that a tool would load, such as conftest.py.
    stem = f"{media.kind}-{stem}" if stem else media.kind
    numbers = itertools.count(2)
    path = folder / f"{stem}{suffix}"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        while path.exists() or path.is_symlink():
            path = folder / f"{stem}-{next(numbers)}{suffix}"
        with path.open("xb") as file:
            file.write(data)
    except OSError as error:
        raise MeshError(f"{path}: cannot be written: {error.strerror}.") from error
    return path


def _as_media(block: JsonObject) -> Media | None:
    kind, mime_type = block.get("type"), as_text(block.get("mimeType"))
    if kind in ("image", "audio") and mime_type and isinstance(block.get("data"), str):
        return Media(kind, mime_type, block["data"])
    if isinstance(block.get("blob"), str) and isinstance(block.get("uri"), str):
        return Media(
            _KINDS.get(mime_type.partition("/")[0], "blob"),
            mime_type or "application/octet-stream",
            block["blob"],
            block["uri"],
        )
    return None
