"""What a write replaces, as its server gave it, and what the write would leave in its place."""

import json
import posixpath
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from meshtui.errors import ToolError
from meshtui.inline.edits import apply_edits, replace_text
from meshtui.values import Json, JsonObject, as_list, as_object, as_text, digest

Kind = Literal["file", "edit", "text", "record"]
"""A file is replaced or edited; one argument replaces a text; or arguments replace a record's fields of their names."""
Standing = Literal["found", "missing", "opaque", "unknown"]


class Preview(Struct, frozen=True):
    source: str
    """The tool that was read, as a snippet writes it."""
    read_tool: str
    target: JsonObject
    """The arguments of that read."""
    kind: Kind
    replaces: str | None = None
    """The write's argument that holds the new text."""
    standing: Standing = "unknown"
    content: Json = None
    """The text or record that was found. If it is `opaque`, a description with a digest; if `unknown`, the reason."""
    is_field: bool = False
    """Whether the text is one field of the answer, and not all of it."""

    @property
    def key(self) -> str:
        """The same for the writes to one target on one server."""
        target = {"path": posixpath.normpath(as_text(self.target["path"]))} if self.is_file else self.target
        return digest([self.read_tool, target])

    @property
    def turn(self) -> str:
        """Writes with the same turn are sent one at a time. Any two paths may lead to one file, as through a link."""
        return "files" if self.is_file else self.key

    @property
    def is_file(self) -> bool:
        return self.kind in ("file", "edit")

    def covers(self, arguments: JsonObject) -> bool:
        """False once an edit has aimed the write at something else."""
        return all(digest(arguments.get(key)) == digest(value) for key, value in self.target.items())

    def fields(self, arguments: JsonObject) -> list[str]:
        """The fields of a record that these arguments set."""
        record = as_object(self.content) if self.standing == "found" else arguments
        return [key for key in arguments if key in record and key not in self.target]

    def replaced(self, arguments: JsonObject) -> Json:
        """All that must stay as it is until a write with these arguments is sent."""
        if self.standing == "found" and self.kind == "record":
            return {key: self.content[key] for key in self.fields(arguments)}
        return self.content if self.standing == "found" else [self.standing, self.standing == "opaque" and self.content]

    def trace(self, now: "Preview", arguments: JsonObject) -> str:
        """A digest of all in `now` that undoing the write would take away."""
        return digest(now.content if self.standing == "missing" else now.replaced(arguments))

    def is_back_in(self, now: "Preview", arguments: JsonObject) -> bool:
        """Whether `now` has again what a write with these arguments replaced."""
        if self.kind == "text" and self.standing == now.standing == "found":
            return _trimmed(self.content) == _trimmed(now.content)
        return digest(self.replaced(arguments)) == digest(now.replaced(arguments))

    def is_read_faithfully(self, back: "Preview", arguments: JsonObject) -> bool:
        """Whether a text was read `back` as it had just been written.

        If not, it has been changed again already, or its read adds something that writing it back would store.
        """
        if back.standing == "unknown":
            return False
        if self.kind == "record" or (written := self.after(arguments)) is None:
            return True
        if self.is_file:
            return bool(written == back.content)
        is_read_alike = self.standing != "found" or self.is_field == back.is_field
        return is_read_alike and _trimmed(written) == _trimmed(back.content)

    def after(self, arguments: JsonObject) -> Json:
        """The text or the record that the write would leave, or None where that cannot be told."""
        if self.kind == "record":
            known = as_object(self.content) if self.standing == "found" else {}
            return known | {key: arguments[key] for key in self.fields(arguments)}
        if self.kind != "edit":
            text = arguments.get(self.replaces or "", self.content if self.standing == "found" else None)
            return text if isinstance(text, str) else None
        # The two servers name an edit's arguments differently, and each ignores those of the other.
        if self.standing != "found" or ("edits" in arguments and "old_text" in arguments):
            return None
        if "edits" in arguments:
            return self.content if arguments.get("dryRun") else apply_edits(self.content, as_list(arguments["edits"]))
        old, new = (as_text(arguments.get(key)) for key in ("old_text", "new_text"))
        try:
            return replace_text(self.content, old, new, bool(arguments.get("replace_all")))
        except ToolError:
            return None

    def following(self, earlier: "Preview", arguments: JsonObject) -> "Preview | None":
        """This preview as it will be after an earlier write to its target, if that can be told."""
        if earlier.standing == "unknown":
            return replace(self, standing="unknown", content=earlier.content)
        content = earlier.after(arguments)
        if content is None or (self.kind == "record") != (earlier.kind == "record"):
            return None
        return replace(self, standing="found", content=content)


def _trimmed(text: Json) -> str:
    """Many servers store a text without the space around it, and with line ends of their own."""
    return as_text(text).replace("\r\n", "\n").strip()


def encode_preview(preview: Preview) -> str:
    stored = {
        "source": preview.source,
        "read_tool": preview.read_tool,
        "target": preview.target,
        "kind": preview.kind,
        "replaces": preview.replaces,
        "standing": preview.standing,
        "content": preview.content,
        "is_field": preview.is_field,
    }
    return json.dumps(stored)


def decode_preview(text: str) -> Preview:
    stored = json.loads(text)
    return Preview(
        source=stored["source"],
        read_tool=stored["read_tool"],
        target=stored["target"],
        kind=stored["kind"],
        replaces=stored["replaces"],
        standing=stored["standing"],
        content=stored["content"],
        is_field=stored.get("is_field", False),
    )
