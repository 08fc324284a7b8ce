"""A result, prepared for a screen: secrets masked, and media described."""

from functools import cached_property

from msgspec import Struct

from meshtui.editor.tables import Table
from meshtui.servers.media import Media, media_in
from meshtui.values import Json, pretty
from meshtui.workspace.masking import Masker


class Result(Struct, frozen=True, dict=True):
    whole: Json
    """Masked, and otherwise complete."""
    shown: Json
    """With a description in place of each piece of base64."""
    media: list[Media]
    table: Table | None

    @classmethod
    def of(cls, value: Json, mask: Masker) -> "Result":
        """Takes time for a large value, and may be called in a thread."""
        whole, media = mask.value(value), media_in(value)
        shown = (
            mask.value(_described(value, {item.encoded: f"<{describe(item)}>" for item in media})) if media else whole
        )
        return cls(whole, shown, media, Table.of(shown))

    @cached_property
    def text(self) -> str:
        return as_document(self.shown)


def as_document(value: Json) -> str:
    """Text as it is, and anything else as JSON."""
    return value if isinstance(value, str) else pretty(value)


def describe(media: Media) -> str:
    size = f"{media.size:,} bytes" if media.size < 10_000 else f"{media.size / 1000:,.0f} kB"
    return f"{media.kind}, {media.mime_type}, {size}"


def _described(value: Json, descriptions: dict[str, str]) -> Json:
    if isinstance(value, list):
        return [_described(item, descriptions) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        key: descriptions.get(item, item)
        if key in ("data", "blob") and isinstance(item, str)
        else _described(item, descriptions)
        for key, item in value.items()
    }
