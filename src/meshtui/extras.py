"""The command that adds an extra to this very installation.

It never asks a registry for `meshtui`, since that name there belongs to another program.
"""

import json
import os
import shlex
import sys
import tomllib
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Literal
from urllib.parse import parse_qs, urlsplit

from msgspec import Struct

if TYPE_CHECKING:
    from importlib.metadata import Distribution

Extra = Literal["assistant", "images", "semantic"]

_MODULES: dict[Extra, tuple[str, ...]] = {
    "assistant": ("pydantic_ai",),
    "images": ("textual_image",),
    "semantic": ("huggingface_hub", "numpy", "onnxruntime", "tokenizers"),
}


def has_extra(extra: Extra) -> bool:
    return all(find_spec(module) for module in _MODULES[extra])


@cache
def install_command(extra: Extra) -> str:
    from importlib.metadata import distributions

    # `uv tool install` removes whatever its command does not name.
    wanted = [name for name in _MODULES if name == extra or has_extra(name)]
    installed = next(iter(distributions(name="meshtui")), None)
    words = Installation(Path(sys.prefix), sys.executable, installed).command(wanted)
    if os.name == "nt":
        # Double quotes are the ones that both cmd and PowerShell read.
        return " ".join(f'"{word}"' if set(word) & set(" <>,;&[(") else word for word in words)
    return shlex.join(words)


class Installation(Struct, frozen=True):
    prefix: Path
    python: str
    distribution: "Distribution | None"

    def command(self, extras: list[Extra]) -> list[str]:
        """Where the source is gone or unknown, the extras' own libraries are installed in its place."""
        source = self._source(f"[{','.join(extras)}]")
        if (self.prefix / "pipx_metadata.json").exists():
            if source and self.prefix.name == "meshtui":
                return ["pipx", "install", "--force", *source]
            return ["pipx", "inject", self.prefix.name, *self._libraries(extras)]
        if source and (receipt := self.prefix / "uv-receipt.toml").exists():
            return ["uv", "tool", "install", *source, *_companions(receipt)]
        if len(source) == 1 and self.prefix.parent.name.startswith("archive-v"):
            # This environment is in uv's cache, where `uvx` made it.
            return ["uvx", "--from", *source, "meshtui"]
        if self._record("INSTALLER") == "uv":
            return ["uv", "pip", "install", "--python", self.python, *(source or self._libraries(extras))]
        return [self.python, "-m", "pip", "install", *(source or self._libraries(extras))]

    def _record(self, name: str) -> str:
        return ((self.distribution and self.distribution.read_text(name)) or "").strip()

    def _source(self, extras: str) -> list[str]:
        from urllib.request import url2pathname

        if self.distribution is None:
            return [f"{Path(__file__).parents[2]}{extras}"]
        origin = json.loads(self._record("direct_url.json") or "{}")
        if not (url := origin.get("url")):
            return []
        if control := origin.get("vcs_info"):
            revision = control.get("requested_revision")
            url = f"{control['vcs']}+{url}{f'@{revision}' if revision else ''}"
        elif url.startswith("file:"):
            path = Path(url2pathname(urlsplit(url).path))
            if not path.exists():
                return []
            if origin.get("dir_info", {}).get("editable"):
                return ["--editable", f"{path}{extras}"]
        if folder := origin.get("subdirectory"):
            url += f"#subdirectory={folder}"
        return [f"meshtui{extras} @ {url}"]

    def _libraries(self, extras: list[Extra]) -> list[str]:
        requirements = [line.partition(";") for line in (self.distribution and self.distribution.requires) or ()]
        return [name.strip() for name, _, marker in requirements if any(extra in marker for extra in extras)]


def _companions(receipt: Path) -> list[str]:
    """What was installed beside meshtui with `--with`."""
    words = []
    for item in tomllib.loads(receipt.read_text(encoding="utf-8"))["tool"].get("requirements", [])[1:]:
        name = item["name"] + (f"[{','.join(item['extras'])}]" if item.get("extras") else "")
        if "editable" in item:
            words += ["--with-editable", item["editable"]]
        elif "git" in item:
            address = urlsplit(item["git"])
            query = {key: values[0] for key, values in parse_qs(address.query).items()}
            revision = "".join(f"@{query[key]}" for key in ("rev", "tag", "branch") if key in query)
            folder = f"#subdirectory={query['subdirectory']}" if "subdirectory" in query else ""
            words += ["--with", f"{name} @ git+{address._replace(query='', fragment='').geturl()}{revision}{folder}"]
        elif place := item.get("directory") or item.get("path") or item.get("url"):
            words += ["--with", f"{name} @ {place}"]
        else:
            words += ["--with", name + item.get("specifier", "")]
    return words
