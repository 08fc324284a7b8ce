"""Between a server's settings and the fields of its form."""

import itertools
import re
from collections.abc import Callable
from pathlib import Path
from typing import get_args

from msgspec import Struct

from meshtui.catalog.schema import Schema
from meshtui.errors import UsageError
from meshtui.inline.loading import BUNDLED
from meshtui.programs import quote_word
from meshtui.text import one_line
from meshtui.values import Json, JsonObject, as_list, as_text
from meshtui.workspace.config.launch import command_words
from meshtui.workspace.config.settings import URL_SCHEMES, LaunchConfig, ProtocolVersion
from meshtui.workspace.masking import MASK

KINDS = {
    "Command": ("command", "cwd", "env", "env_file", "watch"),
    "URL": ("url", "type", "headers", "env_file", "watch"),
    "Inline": ("inline", "paths", "allow_hosts", "env_file"),
    "OpenAPI": ("openapi", "base_url", "headers", "env_file"),
}
"""The settings that each kind shows. The first says where the server is."""
COMMON = ("id", "timeout", "protocol")
_PAIRS = {"env": "=", "headers": ": "}
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_VAGUE_WORDS = ("mcp", "server", "index", "main", "build", "dist", "src")
_REFERENCE = "Write a secret as ${NAME}, and set NAME in your environment."


def _text(hint: str, description: str) -> JsonObject:
    return {"type": "string", "minLength": 1, "x-hint": hint, "description": description}


def _texts(hint: str, description: str) -> JsonObject:
    return {"type": "array", "minItems": 1, "items": _text(hint, ""), "description": description}


SCHEMA = Schema(
    {
        "type": "object",
        "properties": {
            "kind": {"type": "string"},
            "command": _text(
                "npx -y some-server, or paste JSON", "A command line. You can also paste a README's JSON."
            ),
            "url": _text("https://example.com/mcp", "An http(s) or ws(s) address."),
            "inline": _text(" | ".join(BUNDLED), "A bundled server, an entry point's name, or module:attribute."),
            "openapi": _text("openapi.yaml", "An OpenAPI spec, as a file or a URL."),
            "id": _text("taken from the line above", "Its name in snippets, as in `await name.tool()`."),
            "cwd": _text(".", "The folder that it starts in, relative to the workspace."),
            "type": {"enum": ["http", "sse", "websocket"], "description": "Pins the transport. Blank finds it out."},
            "base_url": _text("the spec's own", "Where the API is."),
            "env": _texts("NAME=value", f"Variables for the server. {_REFERENCE}"),
            "headers": _texts("Authorization: Bearer ${TOKEN}", f"Sent with every request. {_REFERENCE}"),
            "paths": _texts(".", "The folders that it may use."),
            "allow_hosts": _texts("localhost", "Private hosts or networks that the web server may fetch from."),
            "env_file": _text(".env", "A dotenv file. The server gets its values, and ${NAME} finds them."),
            "watch": _texts("src/**/*.py", "Reload on save: the server restarts when a file that matches one changes."),
            "timeout": {"type": "number", "x-hint": "60", "description": "Seconds without progress, for one call."},
            "protocol": {"enum": list(get_args(ProtocolVersion)), "description": "Pins the protocol version."},
        },
    }
)


class Editing(Struct, frozen=True):
    """Settings that are being edited. What the form does not show, or the person does not touch, stays as it is."""

    original: JsonObject
    root: Path
    mask: Callable[[str], str]

    @property
    def kind(self) -> str:
        return next((kind for kind, keys in KINDS.items() if keys[0] in self.original), "Command")

    def fields(self) -> JsonObject:
        """Give the values for the form's fields, with secrets masked."""
        fields = {key: self._each(value, self.mask) for key, value in self._plain().items()}
        return fields | {"kind": self.kind}

    def kept(self, kind: str) -> JsonObject:
        """The settings that stay, although the form of this kind does not show them."""
        shown = {*COMMON, *KINDS[kind], "args", *(KINDS[self.kind] if kind != self.kind else ())}
        if kind != self.kind:
            shown |= {"type"}
        return {key: value for key, value in self.original.items() if key not in shown}

    def settings(self, fields: JsonObject, kind: str) -> JsonObject:
        """Raises UsageError where a field cannot be read."""
        source, plain, settings = KINDS[kind][0], self._plain(), self.kept(kind)
        if not as_text(fields.get(source)).strip():
            raise UsageError(f"Fill in {source}.")
        for key in (*KINDS[kind], *COMMON[1:]):
            value = fields.get(key)
            if key in plain and value == self._each(plain[key], self.mask):
                own = (key, "args") if key == "command" else (key,)
                settings |= {name: self.original[name] for name in own if name in self.original}
            elif value:
                value = self._unmask(key, value, plain.get(key))
                settings[key] = _pairs(key, value) if key in _PAIRS else value
        if kind == "Command" and fields["command"] != self.mask(plain.get("command", "")):
            assigned, settings["command"] = _split(settings["command"], self.root)
            settings |= {"env": assigned | settings.get("env", {})} if assigned else {}
        return {source: settings.pop(source), **settings}

    def _plain(self) -> JsonObject:
        plain = {key: value for key, value in self.original.items() if key in SCHEMA.root["properties"] and value}
        for key, separator in _PAIRS.items():
            if key in plain:
                plain[key] = [f"{name}{separator}{value}" for name, value in plain[key].items()]
        if "command" in plain:
            launch = LaunchConfig(
                **{key: self.original[key] for key in ("command", "args", "cwd") if key in self.original}
            )
            plain["command"] = " ".join(map(quote_word, [*command_words(launch, self.root), *launch.args]))
        return plain

    def _unmask(self, key: str, value: Json, plain: Json) -> Json:
        known = {
            self.mask(text): text for text in (plain if isinstance(plain, list) else [plain]) if isinstance(text, str)
        }

        def restore(text: str) -> str:
            if text not in known and MASK in text:
                raise UsageError(
                    f"{key}: {MASK} hides a secret. In a line that you change, type it anew or use ${{NAME}}."
                )
            return known.get(text, text.strip())

        return self._each(value, restore)

    @staticmethod
    def _each(value: Json, change: Callable[[str], str]) -> Json:
        if isinstance(value, list):
            return [change(item) for item in value if isinstance(item, str)]
        return change(value) if isinstance(value, str) else value


def suggest_id(settings: JsonObject) -> str:
    """A name from the package, script or host: `@modelcontextprotocol/server-git` gives `git`."""
    source = settings.get("url") or settings.get("openapi") or settings.get("inline") or ""
    if source.lower().startswith(URL_SCHEMES):
        labels = re.split(r"[/:?]", source.partition("//")[2].rpartition("@")[2])[0].split(".")
        source = "local" if labels[-1].isdigit() else labels[-2:][0]
    words = [word for word in as_list(settings.get("command")) if not word.startswith("-")]
    telling = (word for word in words[1:] + words[:1] if re.search(r"(mcp|server)[^/]*$|^@", word))
    source = source or next(telling, "".join(words[:2][-1:]))
    for step in reversed(source.split("/")):
        stem = re.sub(r"(?<=.)[@:=].*|\.(py|[cm]?js|ts|json|ya?ml)$", "", step)
        if parts := [part for part in re.findall(r"[^\W_]+", stem) if part not in _VAGUE_WORDS]:
            return "-".join(parts)
    return "server"


def _split(line: str, root: Path) -> tuple[dict[str, str], list[str]]:
    """The variables that a command line sets, and its words."""
    try:
        words = command_words(LaunchConfig(command=line.removeprefix("$ ")), root)
    except ValueError as error:
        raise UsageError(f"command: {str(error).lower()}. Check its quotes.") from error
    assigned = list(itertools.takewhile(_ASSIGNMENT.match, words))
    return _pairs("env", assigned), words[len(assigned) :]


def _pairs(key: str, items: Json) -> dict[str, str]:
    pairs = {}
    for line in as_list(items):
        name, found, value = line.partition(_PAIRS[key].strip())
        if not found or not re.fullmatch(r"\S+", name.strip()):
            raise UsageError(f"{key}: write {one_line(line, 20)!r} as NAME{_PAIRS[key]}value.")
        if re.match(r".*\n[\w-]+(=[^=\n]|: )", line):
            raise UsageError(f"{key}: {name.strip()} is followed by another name. Write one to an item.")
        if name.strip() in pairs:
            raise UsageError(f"{key}: {name.strip()} is given twice.")
        pairs[name.strip()] = value.strip() if key == "headers" else value
    return pairs
