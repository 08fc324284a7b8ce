"""Entries that run meshtui itself, as `meshtui connect` writes them or as people respell them."""

import re
from collections.abc import Sequence

from meshtui.errors import ConfigError
from meshtui.workspace.config.launchers import flattened, program_name, script_index

_MESHTUI = re.compile(r"(-m|\$\{\w+:-)?meshtui(\.git)?(\[[\w, -]*\])?([@=<>~].*|\})?")
_FOLDER_FLAGS = ("--directory", "--project", "--prefix", "--cwd", "--dir", "--from", "--with", "-C")
_SWITCHES = ("--trust", "--strict")
_STARTS_PYTHON = re.compile(r"py|pythonw?[\d.]*|uvx?|pipx|poetry|pdm|hatch")


class OwnGatewayError(ConfigError):
    """The entry starts a gateway, which is how its client reaches meshtui."""


def real_server(command: Sequence[str]) -> tuple[list[str], str | None]:
    """The command without any `meshtui tap` before it, and the folder that the tap would start it in.

    Raises:
        OwnGatewayError: What remains is `meshtui serve`.
        ConfigError: It is a tap with no command.
    """
    words = flattened(command)
    for index in range(len(words)):
        if not _is_meshtui(words, index):
            continue
        _, rest = _options(words[index + 1 :])
        if rest[:1] == ["serve"]:
            raise OwnGatewayError("it is meshtui's own gateway, and not a server.")
        if rest[:1] == ["tap"]:
            options, server = _options(rest[1:])
            if not server:
                raise ConfigError("it is a meshtui tap with no command. Add the server that it relays to.")
            inner, folder = real_server(server)
            script = script_index(command)
            if words != list(command) and script and re.search(r"[$%&|;<>`*~]", command[script]):
                # Only the shell knows what such a script does, and the server also works through its tap.
                break
            return [*_wrappers(words[:index]), *inner], folder or options.get("--cwd")
    return list(command), None


def _is_meshtui(words: list[str], index: int) -> bool:
    word = re.sub(r"[\\/]__main__\.py$", "", words[index])
    return bool(_MESHTUI.fullmatch(program_name(word))) and not (index and words[index - 1] in _FOLDER_FLAGS)


def _options(words: list[str]) -> tuple[dict[str, str], list[str]]:
    """meshtui's options at the start of these words, and the words after them."""
    options, index = {}, 0
    while index < len(words) and words[index].startswith("-"):
        name, equals, value = words[index].partition("=")
        index += 1
        if name == "--":
            break
        if not (equals or name in _SWITCHES or re.match("-C.", name)):
            value, index = "".join(words[index : index + 1]), index + 1
        options[name] = value
    return options, words[index:]


def _wrappers(words: list[str]) -> list[str]:
    """Of the words before `meshtui`, those that the server needs too, such as `env KEY=value` or `ssh host`."""
    end = next((index for index, word in enumerate(words) if _STARTS_PYTHON.fullmatch(program_name(word))), len(words))
    script = script_index([*words[:end], "meshtui"])
    if script is None:
        return words[:end]
    shell = max(index for index in range(script) if not re.fullmatch(r"-\w+|/\w", words[index]))
    inside = [word for word in words[script:end] if word not in ("exec", "call")]
    return [*words[:shell], *(["env"] if inside and "=" in inside[0] else []), *inside]
