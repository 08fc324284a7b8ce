"""Entries that run meshtui itself, as `meshtui connect` writes them or as people respell them."""

import re
from collections.abc import Sequence

from msgspec import Struct

from meshtui.errors import ConfigError
from meshtui.workspace.config.launchers import flattened, program_name, script_index

_MESHTUI = re.compile(r"(-m|\$\{\w+:-)?meshtui(\.git)?(\[[\w, -]*\])?([@=<>~].*|\})?")
_FOLDER_FLAGS = ("--directory", "--project", "--prefix", "--cwd", "--dir", "--from", "--with", "-C")
_SWITCHES = ("--trust", "--strict")
_STARTS_PYTHON = re.compile(r"py|pythonw?[\d.]*|uvx?|pipx|poetry|pdm|hatch")
_BEFORE_A_PROGRAM = re.compile(r"--|-\w*[cm]|-command|/[ck]|[;&|(]+|\w+=.*|exec|call|run|env|nohup|uvx", re.IGNORECASE)
_TAKES_A_PROGRAM = ("sudo", "nice", "timeout")
_RUNS_ELSEWHERE = (
    *("docker", "docker-compose", "podman", "nerdctl", "finch", "kubectl", "devcontainer", "distrobox", "toolbox"),
    *("ssh", "wsl", "lxc", "incus", "limactl", "multipass", "vagrant"),
)


class OwnGatewayError(ConfigError):
    """The entry starts a gateway, which is how its client reaches meshtui."""


class OwnCommand(Struct, frozen=True):
    """A command line that runs `meshtui serve` or `meshtui tap`, in its parts."""

    program: list[str]
    """With any launcher in front of it, such as `uvx`."""
    options: list[list[str]]
    """The words of each option before `serve` or `tap`."""
    rest: list[str]
    """From `serve` or `tap` on."""
    script: str | None
    """The shell's script that it stands in."""

    @classmethod
    def find(cls, command: Sequence[str]) -> "OwnCommand | None":
        words, script = flattened(command), None
        if words != list(command):
            script = command[script_index(command) or 0]
            words = [part for word in words for part in re.split(r"([;&|()]+|(?<=serve)[<>])", word) if part]
        for index in range(len(words)):
            if _is_meshtui(words, index):
                options, rest = _options(words[index + 1 :])
                if rest[:1] in (["serve"], ["tap"]):
                    return cls(words[: index + 1], options, rest, script)
        return None

    @property
    def is_gateway(self) -> bool:
        return self.rest[0] == "serve"

    @property
    def folder(self) -> str | None:
        return _value(self.options, "-C")

    @property
    def tapped(self) -> str | None:
        """The name of the server, if this is a tap."""
        return None if self.is_gateway else _value(_options(self.rest[1:])[0], "--name")

    @property
    def has_launcher(self) -> bool:
        return self.program[1:] not in ([], ["-m", "meshtui"], ["-P", "-m", "meshtui"])

    @property
    def runs_elsewhere(self) -> bool:
        """Whether it runs in a container or on another machine, where this one's paths mean nothing."""
        return any(program_name(word) in _RUNS_ELSEWHERE for word in self.program)


def real_server(command: Sequence[str]) -> tuple[list[str], str | None]:
    """The command without any `meshtui tap` before it, and the folder that the tap would start it in.

    Raises:
        OwnGatewayError: What remains is `meshtui serve`.
        ConfigError: It is a tap with no command.
    """
    own = OwnCommand.find(command)
    if own is None:
        return list(command), None
    if own.is_gateway:
        raise OwnGatewayError("it is meshtui's own gateway, and not a server.")
    options, server = _options(own.rest[1:])
    if not server:
        raise ConfigError("it is a meshtui tap with no command. Add the server that it relays to.")
    inner, folder = real_server(server)
    if own.script and re.search(r"[$%&|;<>`*~()]", own.script):
        # Only the shell knows what such a script does, and the server also works through its tap.
        return list(command), None
    return [*_wrappers(own.program[:-1]), *inner], folder or _value(options, "--cwd")


def _is_meshtui(words: list[str], index: int) -> bool:
    """Whether this word runs meshtui. A server's argument may be a folder of that name."""
    word, before = words[index], words[index - 1] if index else "--"
    if not _MESHTUI.fullmatch(program_name(re.sub(r"[\\/]__main__\.py$", "", word))) or before in _FOLDER_FLAGS:
        return False
    launcher = program_name(words[0])
    if _BEFORE_A_PROGRAM.fullmatch(before) or launcher in (*_TAKES_A_PROGRAM, *_RUNS_ELSEWHERE):
        return True
    if re.match(r"[/\\.~]|\$\{\w+\}|[A-Za-z]:", word):
        return bool(re.search(r"(bin|Scripts)[\\/]meshtui$|\.(exe|cmd|py)$", word, re.IGNORECASE))
    return launcher not in ("npx", "bunx", "node") and not before.endswith(".py")


def _options(words: list[str]) -> tuple[list[list[str]], list[str]]:
    """meshtui's options at the start of these words, and the words after them."""
    options: list[list[str]] = []
    index = 0
    while index < len(words) and (word := words[index]).startswith("-"):
        if word == "--":
            return options, words[index + 1 :]
        length = 1 if "=" in word or word in _SWITCHES or re.match("-C.", word) else 2
        options.append(words[index : index + length])
        index += length
    return options, words[index:]


def _value(options: list[list[str]], name: str) -> str | None:
    given = ("=".join(option) for option in reversed(options))
    return next((text.removeprefix(name).removeprefix("=") for text in given if text.startswith(name)), None)


def _wrappers(words: list[str]) -> list[str]:
    """Of the words before `meshtui`, those that the server needs too, such as `env KEY=value` or `ssh host`."""
    end = next((index for index, word in enumerate(words) if _STARTS_PYTHON.fullmatch(program_name(word))), len(words))
    script = script_index([*words[:end], "meshtui"])
    if script is None:
        return words[:end]
    shell = max(index for index in range(script) if not re.fullmatch(r"-\w+|/\w", words[index]))
    inside = [word for word in words[script:end] if word not in ("exec", "call")]
    return [*words[:shell], *(["env"] if inside and "=" in inside[0] else []), *inside]
