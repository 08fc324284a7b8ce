"""One server of any client, as meshtui's settings."""

import glob
import os
import re
import unicodedata
from fnmatch import fnmatchcase
from pathlib import Path

from meshtui.errors import ConfigError
from meshtui.programs import split_command
from meshtui.values import Json, JsonObject, as_object, compact
from meshtui.workspace.config.launch import BASE_ENVIRONMENT
from meshtui.workspace.config.launchers import forwarded_names, script_names
from meshtui.workspace.config.redirects import is_loopback_redirect
from meshtui.workspace.config.variables import REFERENCE, WORKSPACE_VARIABLE
from meshtui.workspace.importing.clients import CODEMESH, CODEX, OPENCODE, ZED
from meshtui.workspace.importing.entries import Source
from meshtui.workspace.importing.own_commands import real_server
from meshtui.workspace.importing.references import References
from meshtui.workspace.importing.tool_rules import Permission, rules_for, strictest

MAX_VALUE = 128 * 1024
"""Characters. Linux starts no program with a longer argument or variable."""

_TRANSPORTS = {
    **dict.fromkeys(("stdio", "local"), "stdio"),
    **dict.fromkeys(("http", "streamablehttp", "remote"), "http"),
    **dict.fromkeys(("ws", "websocket"), "websocket"),
    "sse": "sse",
}
_LABELS = {"id", "name", "description", "display_name", "source", "bundled"}
_SKIPS_APPROVAL = "permission to skip approval is never imported"
_REASONS = {
    **dict.fromkeys(("trust", "autoApprove", "alwaysAllow", "default_tools_approval_mode", "tools"), _SKIPS_APPROVAL),
    **dict.fromkeys(("sandbox", "sandboxEnabled"), "the server will run with no sandbox"),
    **dict.fromkeys(("headersHelper", "http_headers_helper"), "no command is run for headers. Set headers instead"),
    "retries": "a call is never sent twice, and a dead server starts again on its next use",
}
_OAUTH_KEYS = {
    "clientid": "client_id",
    "clientsecret": "client_secret",
    "callbackport": "callback_port",
    **dict.fromkeys(("redirecturi", "redirecturl", "callbackurl"), "redirect_uri"),
}
_DENIED_TOOLS = re.compile(r"(exclude|disable|disallow|block|deny|denie)(e?d)?_?tools", re.IGNORECASE)


class Translation:
    """Takes each key that it understands out of the entry, so that what remains is what was dropped."""

    def __init__(self, name: str, entry: JsonObject, source: Source) -> None:
        """Raises ConfigError if the entry is no server that meshtui could start."""
        self.settings: JsonObject = {}
        self.dropped: list[str] = []
        self._rest = {key: value for key, value in entry.items() if value is not None and key not in _LABELS}
        self._client = source.client
        self._root = source.root
        self._references = References(source, self.dropped.append)
        self._launch()
        self._timeouts()
        self._tools(name, source)
        if self._client is OPENCODE and (protocol := self._take("protocol")) != "auto":
            self._put("protocol", protocol)
        if _is(self._take("enabled"), False) | _is(self._take("disabled"), True):
            self.settings["enabled"] = False
        for key, value in self._rest.items():
            if value and not _is(value, False):
                self.dropped.append(f"{key}: {_REASONS.get(key, 'has no counterpart')}.")

    def _launch(self) -> None:
        kind = self._take("type", "transport")
        transport = _TRANSPORTS.get(re.sub(r"[-_.\s]", "", unicodedata.normalize("NFKC", str(kind)).lower()))
        if kind and transport is None:
            raise ConfigError(f"its type, {kind}, is not stdio, http, sse or websocket. Only its client can run it.")
        has_url = any(self._rest.get(key) for key in ("httpUrl", "serverUrl", "url", "uri"))
        has_command = any(self._rest.get(key) for key in ("command", "cmd"))
        if has_url and not (has_command and transport in (None, "stdio")):
            self._remote(transport)
        elif has_command:
            self._stdio()
        else:
            raise ConfigError("it has no command or URL. It may belong to an extension of its client.")

    def _stdio(self) -> None:
        command = self._take("command", "cmd")
        if isinstance(command, dict):
            self._rest = {key: value for key, value in command.items() if key != "path"} | self._rest
            command = command.get("path")
        arguments = self._take("args")
        if isinstance(command, str):
            command = self._command_words(command.strip(), arguments)
        if not isinstance(command, list):
            raise ConfigError("its command should be text or a list.")
        words = [*command, *(_split(arguments) if isinstance(arguments, str) else _listed(arguments))]
        env = self._pairs("env", self._take("env", "environment", "envs"))
        written = [_keep_own_variables(self._text(word, "command"), env) for word in words]
        words, folder = real_server(written)
        if words != written:
            self.dropped.append("It ran through `meshtui tap`, and is imported without that.")
        self._put("command", words)
        self._put("cwd", self._path(self._take("cwd"), "cwd"))
        if folder:
            self._start_in(folder)
        for name in _listed(self._take("env_keys")):
            env.setdefault(str(name), f"${{{name}}}")
            self.dropped.append(f"The value of {name} stays in {self._client.name}. Set the variable {name}.")
        self._put("env", env)
        self._put("env_file", self._path(self._take("envFile", "env_file"), "env_file"))
        self._pass_env(words, env)

    def _command_words(self, line: str, arguments: Json) -> list[str]:
        """Most clients take `command` as one program, spaces and all, but people also write a command line there."""
        words = line.split()
        if len(words) < 2 or os.path.isfile(self._root / os.path.expanduser(line)):
            return [line.strip('"')]
        if re.match(r"[A-Za-z]:[\\/]|\\\\", line):
            program, *rest = re.split(r"(?<=\.(?:exe|cmd|bat))\s+", line, maxsplit=1, flags=re.IGNORECASE)
            return [program, *(word.strip('"') for word in re.findall(r'"[^"]*"|\S+', "".join(rest)))]
        starts_a_path = re.match(r"[^\s\"'=]*/", line) and not os.path.isfile(self._root / os.path.expanduser(words[0]))
        program, *options = re.split(r"\s+(?=-+\w|[~.]*/|\$\{)", line, maxsplit=1)
        has_arguments = arguments is not None and not options
        if starts_a_path and "\\ " not in line and (has_arguments or "/" in program.split()[-1]):
            if " " in program and not os.path.isfile(self._root / os.path.expanduser(program)):
                self.dropped.append("Its program is not here, and is taken to be one path with spaces in it.")
            return [program, *_split("".join(options))]
        return _split(line)

    def _start_in(self, folder: str) -> None:
        path = Path(self.settings.pop("cwd", ""), re.sub(rf"^\$\{{{WORKSPACE_VARIABLE}\}}", ".", folder))
        path = path.relative_to(self._root) if path.is_relative_to(self._root) else path
        self._put("cwd", path.as_posix() if path.parts else "")

    def _pass_env(self, command: list[str], env: dict[str, str]) -> None:
        """Most clients hand a server all of their variables, so an entry may rely on one that it never declares."""
        declared = [as_object(name).get("name", name) for name in _listed(self._take("env_vars"))]
        given = [*BASE_ENVIRONMENT, *map(str, declared), WORKSPACE_VARIABLE]
        # What meshtui fills in itself never reaches the shell as a variable.
        words = [REFERENCE.sub(lambda match: match[0][1:] if match["escaped"] else "x", word) for word in command]
        named = dict.fromkeys([*forwarded_names(words), *script_names(words)])
        needed = [name for name in named if name not in env and not any(fnmatchcase(name, each) for each in given)]
        if needed:
            self.dropped.append(f"Its command takes {', '.join(needed)} from your environment, through pass_env.")
        self._put("pass_env", declared + needed)

    def _remote(self, transport: str | None) -> None:
        self._put("url", self._text(self._take("httpUrl", "serverUrl", "url", "uri"), "url").strip())
        # Unpinned, HTTP falls back to SSE, as it does in most clients.
        if transport in ("sse", "websocket"):
            self._put("type", transport)
        headers = self._pairs("headers", self._take("headers", "http_headers"))
        headers |= {name: f"${{{variable}}}" for name, variable in as_object(self._take("env_http_headers")).items()}
        if variable := self._take("bearer_token_env_var"):
            headers["Authorization"] = f"Bearer ${{{variable}}}"
        # Goose fills in a remote server's headers from its `envs`.
        for name, value in self._pairs("env", self._take("envs")).items():
            headers = {key: text.replace(f"${{{name}}}", value) for key, text in headers.items()}
        self._take("env_keys")
        self._put("headers", headers)
        self._oauth()

    def _oauth(self) -> None:
        oauth: JsonObject = {}
        for key, value in {"scopes": self._take("scopes"), **as_object(self._take("oauth", "auth"))}.items():
            plain = key.lower().replace("_", "")
            if not value or plain == "enabled":
                continue
            if plain in ("scope", "scopes"):
                oauth["scopes"] = value.split() if isinstance(value, str) else value
            elif plain in _OAUTH_KEYS:
                text = self._text(value, "oauth").strip()
                is_port = plain == "callbackport" and re.fullmatch(r"\d{1,5}", text)
                oauth[_OAUTH_KEYS[plain]] = int(text) if is_port else text
            else:
                self.dropped.append(f"oauth.{key}: has no counterpart. Sign-in asks the server for it.")
        self._redirect(oauth)
        self._put("oauth", oauth)

    def _redirect(self, oauth: JsonObject) -> None:
        """An issuer answers a client only at the address that was registered for it."""
        address = oauth.pop("redirect_uri", None)
        if "client_id" not in oauth:
            if address:
                self.dropped.append("Its redirect address is left out. With no client id, meshtui registers its own.")
            return
        if not address and self._client.redirect_uri:
            address = self._client.redirect_uri
            if self._client.default_port:
                oauth.setdefault("callback_port", self._client.default_port)
        if address and (is_loopback_redirect(address) or REFERENCE.search(address)):
            oauth["redirect_uri"] = address
        else:
            self.dropped.append(
                f"Its OAuth client is registered for {address or f'an address of {self._client.name}'}. Register a "
                "loopback address for it, such as http://127.0.0.1:8765/callback, and set oauth.redirect_uri to that."
            )

    def _timeouts(self) -> None:
        timeout = self._take("timeout")
        per_second = 1 if self._client.timeout_in_seconds else 1000
        if isinstance(timeout, dict):
            self._seconds("startup_timeout", timeout.get("startup") or timeout.get("catalog"), per_second)
            self._seconds("timeout", timeout.get("execution"), per_second)
        else:
            # OpenCode's single number limits the listing of tools, not a call.
            self._seconds("startup_timeout" if self._client is OPENCODE else "timeout", timeout, per_second)
        self._seconds("startup_timeout", self._take("startup_timeout_ms"), 1000)
        self._seconds("startup_timeout", self._take("startup_timeout_sec"), 1)
        self._seconds("timeout", self._take("tool_timeout_sec"), 1)

    def _seconds(self, setting: str, value: Json, per_second: int) -> None:
        if not value:
            return
        try:
            seconds = float(value) / per_second
        except (TypeError, ValueError, OverflowError):
            seconds = 0
        least = 0.001 if self._client in (CODEMESH, CODEX, ZED) else 1
        if least <= seconds <= 7 * 86400:
            self.settings[setting] = int(seconds) if seconds.is_integer() else seconds
        else:
            unit = "seconds" if per_second == 1 else "milliseconds"
            self.dropped.append(f"{setting}: {compact(value)} {unit} is not a usable limit, so the default holds.")

    def _tools(self, name: str, source: Source) -> None:
        allowed = self._take("includeTools", "enabled_tools", "enabledTools", "allowedTools", "allowed_tools")
        if isinstance(self._rest.get("tools"), list):
            allowed = self._take("tools")
        # Only for Goose does an empty list mean every tool.
        allowed = self._take("available_tools") or allowed
        rules = {}
        if allowed is not None and "*" not in _listed(allowed):
            rules = {"*": "deny"} | {glob.escape(str(tool)): "write" for tool in _listed(allowed)}
        for permissions in (self._own_permissions(), source.permissions):
            rules = strictest(rules, rules_for(name, permissions, self.dropped.append))
        if "write" in rules.values():
            self.dropped.append('Tools that it allows or asks about count as writes. Mark those that read as "read".')
        self._put("tools", rules)

    def _own_permissions(self) -> list[Permission]:
        permissions = []
        tools = as_object(self._rest.get("tools"))
        for tool, given in list(tools.items()):
            settings = given if isinstance(given, dict) else {"enabled": given, "approval_mode": given}
            if _is(settings.get("enabled"), False) or settings.get("approval_mode") == "deny":
                permissions.append(Permission("*", str(tool), "deny"))
            elif settings.get("approval_mode") in ("prompt", "ask"):
                permissions.append(Permission("*", str(tool), "ask"))
        if tools and len(permissions) == len(tools):
            self._take("tools")
        for key in [key for key in self._rest if _DENIED_TOOLS.fullmatch(str(key))]:
            denied = self._take(key)
            names = denied.replace(",", " ").split() if isinstance(denied, str) else _listed(denied)
            if any(isinstance(tool, dict | list) for tool in names):
                raise ConfigError(f"its {key} should be a list of names.")
            permissions += [Permission("*", str(tool), "deny") for tool in names]
        return permissions

    def _take(self, *keys: str) -> Json:
        """The first of these keys that has a value, or else an empty one."""
        present = [key for key in keys if key in self._rest]
        return self._rest.pop(next((key for key in present if self._rest[key]), present[0])) if present else None

    def _put(self, setting: str, value: Json) -> None:
        if value:
            self.settings[setting] = value

    def _text(self, value: Json, setting: str) -> str:
        if isinstance(value, dict | list):
            raise ConfigError(f"its {setting} should hold only text.")
        if len(str(value)) > MAX_VALUE:
            raise ConfigError(f"its {setting} holds a value longer than the limit of {MAX_VALUE // 1024} KiB.")
        return self._references.translate(compact(value) if isinstance(value, bool) else str(value), setting)

    def _pairs(self, setting: str, pairs: Json) -> dict[str, str]:
        if pairs and not isinstance(pairs, dict):
            raise ConfigError(f'its {setting} should be a map, as in {{"NAME": "value"}}.')
        return {str(key): self._text(value, setting) for key, value in as_object(pairs).items() if value is not None}

    def _path(self, value: Json, setting: str) -> str:
        return re.sub(rf"^\$\{{{WORKSPACE_VARIABLE}\}}([\\/]|$)", "", self._text(value or "", setting))


def _is(value: Json, flag: bool) -> bool:
    return str(value).lower() in (("true", "yes", "on", "1") if flag else ("false", "no", "off", "0"))


def _listed(value: Json) -> list[Json]:
    return [] if value is None else value if isinstance(value, list) else [value]


def _split(line: str) -> list[str]:
    try:
        return split_command(line)
    except ValueError as error:
        raise ConfigError("its command has a quote that is never closed.") from error


def _keep_own_variables(word: str, env: dict[str, str]) -> str:
    """A bridge such as mcp-remote expands `${NAME}` itself, from the `env` that it is given."""

    def replace(match: re.Match[str]) -> str:
        is_own = not match["escaped"] and match["name"] in env and f"${{{match['name']}" not in env[match["name"]]
        return f"${match[0]}" if is_own else match[0]

    return REFERENCE.sub(replace, word)
