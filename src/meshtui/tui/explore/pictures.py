"""An answer's image, where the `images` extra is installed."""

import asyncio
import importlib
import io
import sys
from contextlib import suppress
from typing import TYPE_CHECKING

from textual.app import SuspendNotSupported
from textual.containers import Container
from textual.widgets import Static

from meshtui.errors import MeshError
from meshtui.extras import has_extra, install_command
from meshtui.servers.media import Media
from meshtui.tui.connected import Connected

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_PIXELS = 50_000_000
_SHOWN_SIZE = (1600, 1600)
_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP")
"""Only these are opened, because Pillow decodes one of its other formats by running a program."""
_WIDGETS = "textual_image.widget"


class Picture(Connected, Container):
    """Shows the first image among some media."""

    def show(self, media: list[Media]) -> None:
        image = next((item for item in media if item.kind == "image"), None)
        self.display = image is not None
        self.attempt(lambda: self._draw(image), group="picture")

    async def _draw(self, media: Media | None) -> None:
        await self.remove_children()
        self.remove_class("-drawn")
        if media is None:
            return
        try:
            image = await asyncio.to_thread(_decode, media)
        except MeshError as error:
            await self.mount(Static(self.literal(f"{error} ctrl+s saves it.", "$text-muted")))
            return
        if _WIDGETS not in sys.modules:
            # On import, the library asks the terminal what it can draw. Textual would read the answer as keys.
            with suppress(SuspendNotSupported), self.app.suspend():
                importlib.import_module(_WIDGETS)
        self.add_class("-drawn")
        await self.mount(importlib.import_module(_WIDGETS).Image(image, classes="image"))


def _decode(media: Media) -> "Image":
    if not has_extra("images"):
        raise MeshError(f"Showing an image needs meshtui's `images` extra. Run `{install_command('images')}`.")
    from PIL import Image

    try:
        image = Image.open(io.BytesIO(media.data), formats=_FORMATS)
        if image.width * image.height > MAX_PIXELS:
            raise MeshError(f"The image has more than {MAX_PIXELS:,} pixels, too many to show.")
        image.thumbnail(_SHOWN_SIZE)
        return image.convert("RGB")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise MeshError(f"This {media.mime_type} cannot be shown.") from error
