"""What a command needs from the environment, because of the launcher that it runs through."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence

_FOLDERS = ("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME")
_VERSION_MANAGERS = (
    *("ASDF_DATA_DIR", "ASDF_DIR", "MISE_DATA_DIR", "FNM_DIR", "NVM_DIR", "NVM_HOME", "NVM_SYMLINK", "VOLTA_HOME"),
    *("PYENV_ROOT", "PYENV_VERSION"),
)
_CONTAINERS = (
    *("DOCKER_HOST", "DOCKER_CONTEXT", "DOCKER_CONFIG", "DOCKER_CERT_PATH", "DOCKER_TLS", "DOCKER_TLS_VERIFY"),
    *("DOCKER_API_VERSION", "DOCKER_DEFAULT_PLATFORM", "CONTAINER_HOST", "CONTAINER_CONNECTION", "CONTAINERS_CONF"),
    *("CONTAINERS_REGISTRIES_CONF", "CONTAINERS_STORAGE_CONF", "CONTAINERD_ADDRESS", "CONTAINERD_NAMESPACE"),
    *("REGISTRY_AUTH_FILE", "XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS"),
)
_NODE = (
    *(f"NPM_CONFIG_{key}" for key in ("REGISTRY", "CACHE", "PREFIX", "USERCONFIG", "GLOBALCONFIG", "CAFILE")),
    *(f"NPM_CONFIG_{key}" for key in ("PROXY", "HTTPS_PROXY", "NOPROXY", "OFFLINE", "PREFER_OFFLINE")),
    *("PNPM_HOME", "COREPACK_HOME", "COREPACK_NPM_REGISTRY", "YARN_CACHE_FOLDER", "YARN_NPM_REGISTRY_SERVER"),
    *("BUN_INSTALL", "BUN_INSTALL_CACHE_DIR", "BUN_CONFIG_REGISTRY", "DENO_DIR", "DENO_CERT"),
)
_PYTHON = (
    *(f"UV_{key}" for key in ("INDEX", "INDEX_URL", "DEFAULT_INDEX", "EXTRA_INDEX_URL", "INDEX_STRATEGY")),
    *(f"UV_{key}" for key in ("FIND_LINKS", "CACHE_DIR", "TOOL_DIR", "CONFIG_FILE", "LINK_MODE", "OFFLINE")),
    *(f"UV_{key}" for key in ("NATIVE_TLS", "SYSTEM_CERTS", "HTTP_TIMEOUT", "KEYRING_PROVIDER", "EXCLUDE_NEWER")),
    *(f"UV_PYTHON{key}" for key in ("", "_INSTALL_DIR", "_INSTALL_MIRROR", "_DOWNLOADS", "_PREFERENCE")),
    *(f"PIP_{key}" for key in ("INDEX_URL", "EXTRA_INDEX_URL", "FIND_LINKS", "CACHE_DIR", "CONFIG_FILE", "CERT")),
    *("PIP_TRUSTED_HOST", "PIPX_HOME", "PIPX_DEFAULT_PYTHON", "POETRY_CACHE_DIR", "POETRY_VIRTUALENVS_PATH"),
)
_ENGINES = ("docker", "docker-compose", "podman", "podman-compose", "nerdctl", "finch")
_SETTINGS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(_ENGINES, _CONTAINERS),
    **dict.fromkeys(("npx", "npm", "pnpm", "pnpx", "yarn", "bun", "bunx", "deno"), (*_NODE, *_VERSION_MANAGERS)),
    **dict.fromkeys(("uv", "uvx", "pipx", "poetry"), (*_PYTHON, *_VERSION_MANAGERS)),
    **dict.fromkeys(("node", "python", "python3", "mise", "asdf"), _VERSION_MANAGERS),
    **dict.fromkeys(("java", "jbang", "mvn", "gradle"), ("JAVA_HOME", "JBANG_DIR", "GRADLE_USER_HOME")),
    **dict.fromkeys(("dotnet", "dnx"), ("DOTNET_ROOT", "NUGET_PACKAGES")),
    "go": ("GOROOT", "GOPATH", "GOCACHE", "GOMODCACHE", "GOPROXY", "GOPRIVATE", "GOSUMDB"),
    "cargo": ("CARGO_HOME", "RUSTUP_HOME", "RUSTUP_TOOLCHAIN"),
    "meshtui": (),
}
"""Exact names and no globs, because a launcher hands on all that it gets, and `UV_*` would include passwords."""
_SHELLS = ("sh", "bash", "dash", "zsh", "fish", "cmd", "powershell", "pwsh")
_WRAPPERS = (*_SHELLS, "env", "sudo", "wsl", "nice", "timeout", "op", "doppler", "direnv", "mise", "asdf", "meshtui")
_SCRIPT_FLAG = re.compile(r"-[a-z]*c|/[ck]|-command", re.IGNORECASE)
_ENGINE_SWITCHES = re.compile(r"-[itdqPT]+|--(rm|init|interactive|tty|detach|privileged|read-only|quiet|no-[\w-]+)")
_FORWARDING = re.compile(r"(?:-[it]*e[= ]?|--env[= ])(?P<name>[A-Za-z_]\w*)")
_SHELL_VARIABLE = re.compile(r"\$(?:\{|env:)?([A-Z][A-Z\d_]+)\b|%([A-Z][A-Z\d_]+)%")
_CREDENTIAL_IN_URL = re.compile(r"(?<!ssh)://[^/\s]*@|://[^/\s]*:[^/\s]*@|\?\S*=")


def program_name(word: str) -> str:
    """Without its folder or its Windows suffix, on any system."""
    return re.sub(r"\.(exe|cmd|bat|ps1)$", "", re.split(r"[\\/]", word.strip('"'))[-1].lower())


def script_index(command: Sequence[str]) -> int | None:
    """The place of the text that a shell is told to run, as in `sh -c TEXT`."""
    shell = next((index for index, word in enumerate(command) if program_name(word) in _SHELLS), len(command))
    return next((index + 1 for index in range(shell, len(command) - 1) if _SCRIPT_FLAG.fullmatch(command[index])), None)


def flattened(command: Sequence[str]) -> list[str]:
    """The command's words, with a shell's script split into its own."""
    index = script_index(command)
    is_posix = index is not None and re.fullmatch("-[a-z]*c", command[index - 1]) is not None
    if index is None or (not is_posix and index + 1 < len(command)):
        return list(command)
    try:
        words = shlex.split(command[index], posix=is_posix)
    except ValueError:
        return list(command)
    return [*command[:index], *(word if is_posix else word.strip("\"'") for word in words), *command[index + 1 :]]


def launcher_environment(command: Sequence[str]) -> dict[str, str]:
    """Its launchers' settings that hold no credential, and the variables that it tells a container engine to pass."""
    settings = {
        name: value for name, value in launcher_settings(command).items() if not _CREDENTIAL_IN_URL.search(value)
    }
    return settings | {name: os.environ[name] for name in forwarded_names(command) if name in os.environ}


def launcher_settings(command: Sequence[str]) -> dict[str, str]:
    """This process's variables that configure a launcher in the command."""
    programs = [program_name(word) for word in flattened(command)]
    if programs and programs[0] not in _WRAPPERS:
        del programs[1:]
    names = {name for program in programs if program in _SETTINGS for name in (*_SETTINGS[program], *_FOLDERS)}
    # npm reads its variables in either case.
    return {name: value for name, value in os.environ.items() if name.upper() in names}


def forwarded_names(command: Sequence[str]) -> list[str]:
    """Each NAME of `docker run -e NAME`, whose value the engine takes from its own environment."""
    options = _engine_options(flattened(command))
    return list(dict.fromkeys(found["name"] for option in options if (found := _FORWARDING.fullmatch(option))))


def script_names(command: Sequence[str]) -> list[str]:
    """The variables that a shell's script reads and does not set itself."""
    index = script_index(command)
    script = "" if index is None else " ".join(command[index:])
    own = {"PWD", "CD", "UID", "PPID", "RANDOM", *re.findall(r"\b(\w+)=", script)}
    names = (posix or windows for posix, windows in _SHELL_VARIABLE.findall(script))
    return [name for name in dict.fromkeys(names) if name not in own]


def _engine_options(words: list[str]) -> Iterator[str]:
    """Each option of `run` or `exec`, joined to its value. They end at the image, since the rest is the server's."""
    engine = next((index for index, word in enumerate(words) if program_name(word) in _ENGINES), len(words))
    index = next((index for index in range(engine, len(words)) if words[index] in ("run", "exec")), len(words)) + 1
    while index + 1 < len(words) and (option := words[index]).startswith("-"):
        is_whole = "=" in option or _ENGINE_SWITCHES.fullmatch(option) or _FORWARDING.fullmatch(option)
        length = 1 if is_whole or words[index + 1].startswith("-") else 2
        yield " ".join(words[index : index + length])
        index += length
