"""What the `edit_file` tools make of a text. Importing this does not load the SDK."""

from meshtui.errors import ToolError
from meshtui.values import Json, as_object
from meshtui.workspace.files import MAX_FILE_BYTES


def replace_text(text: str, old: str, new: str, replace_all: bool) -> str:
    """The bundled server's edit. Raises ToolError where that server would refuse it."""
    if text.count("\n") == text.count("\r\n") > 0:
        # read_file gives plain newlines, so that is how the caller has seen this file.
        old, new = (part.replace("\r\n", "\n").replace("\n", "\r\n") for part in (old, new))
    found = text.count(old) if old else 0
    if not found:
        raise ToolError("old_text is not in the file. Read the file, and copy the text exactly.")
    if found > 1 and not replace_all:
        raise ToolError(f"old_text occurs {found} times. Add the lines around it, or set replace_all.")
    if len(text) + found * (len(new) - len(old)) > MAX_FILE_BYTES:
        raise ToolError(f"The file would be larger than the limit of {MAX_FILE_BYTES // 2**20} MiB.")
    return text.replace(old, new)


def apply_edits(text: str, edits: list[Json]) -> str | None:
    """The reference filesystem server's edit. None where an old text is not there exactly, as it then guesses."""
    text = text.replace("\r\n", "\n")
    for edit in map(as_object, edits):
        old, new = (str(edit.get(key)).replace("\r\n", "\n") for key in ("oldText", "newText"))
        if old not in text:
            return None
        text = text.replace(old, new, 1)
    return text
