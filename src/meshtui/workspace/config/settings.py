"""The settings in `config.toml`."""

from functools import cached_property
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints, field_validator, model_validator

from meshtui.programs import split_command
from meshtui.values import JsonObject, digest
from meshtui.workspace.config.rules import MAX_RULES, ArgumentRule, check_folder
from meshtui.workspace.config.rules import Rule as Rule

Mode = Literal["queue", "audit", "direct", "read-only"]
Transport = Literal["stdio", "http", "sse", "websocket", "inline", "openapi"]
ProtocolVersion = Literal["auto", "legacy", "2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", "2026-07-28"]
LogLevel = Literal["debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"]
URL_SCHEMES = ("http://", "https://", "ws://", "wss://")


def _as_text(value: object) -> object:
    """People write `PORT = 8080` and `DEBUG = true` where a process gets text."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        raise ValueError("put this number in quotes, so that it reaches the server as you wrote it")
    return str(value) if isinstance(value, int) else value


Text = Annotated[str, BeforeValidator(_as_text)]
Texts = Annotated[list[Text], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]
Seconds = Annotated[float, Field(gt=0, le=7 * 86400)]
ServerId = Annotated[str, StringConstraints(pattern=r"^[^\x00-\x1f\x7f]{1,128}$")]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class OAuthConfig(Settings):
    client_id: str | None = None
    """For an issuer that does not register clients by itself."""
    client_secret: str | None = None
    client_metadata_url: str | None = None
    """The address of a client metadata document, used as the client id where the issuer accepts one."""
    scopes: Texts = []
    callback_port: Annotated[int, Field(ge=1, le=65535)] | None = None
    """For an issuer that needs a fixed redirect address."""
    redirect_uri: str | None = None
    """The loopback address that `client_id` was registered with, where it is not meshtui's own."""
    grant: Literal["authorization_code", "client_credentials"] = "authorization_code"


class LaunchConfig(Settings):
    """What decides which program runs, or which address is sent what. A person accepts these as a whole."""

    command: str | list[Text] | None = None
    """A program and its arguments, or the program alone with `args`."""
    args: list[Text] = []
    cwd: str = "."
    """Relative to the workspace."""
    env: dict[str, Text] = {}
    env_file: str | None = None
    """A dotenv file. The server gets its values, and `${VAR}` finds them."""
    pass_env: Texts = []
    """Names or globs of meshtui's own variables to hand on."""

    url: str | None = None
    type: Literal["stdio", "http", "sse", "websocket"] | None = None
    """Pins the transport. Without it, an http(s) URL is tried as streamable HTTP and then as SSE."""
    headers: dict[str, Text] = {}
    oauth: OAuthConfig | None = None
    roots: Texts = []
    """Folders that the server is told it may work in."""

    inline: str | None = None
    """A bundled server's name, an entry point's name, or `module:attribute`."""
    paths: Texts = []
    """The folders that an inline or OpenAPI server may use."""
    allow_hosts: Texts = []
    """Private hosts or networks that the inline `web` server may fetch from."""

    openapi: str | None = None
    """A spec, as a file or a URL."""
    base_url: str | None = None


class PreviewConfig(Settings):
    read: str
    """A tool that counts as a read. It gets those of the write's arguments that it also takes."""
    replaces: str | None = None
    """The write's argument with the new text. Without it, a record's fields are compared by name."""


class ServerConfig(LaunchConfig):
    enabled: bool = True
    trust_hints: bool = True
    """Whether a tool that declares `readOnlyHint` counts as a read."""
    startup_timeout: Seconds = 60
    timeout: Seconds = 60
    """Seconds without progress, for one call."""
    total_timeout: Seconds = 3600
    """Seconds for one call, however much progress it reports."""
    protocol: ProtocolVersion = "auto"
    log_level: LogLevel | None = None
    """Asks the server for log messages of this level and above."""
    watch: Texts = []
    """Globs, relative to the workspace. The server restarts when a matching file changes."""
    tools: dict[str, Rule] = {}
    """Rules for agents, by wire name or glob."""
    rules: Annotated[list[ArgumentRule], Field(max_length=MAX_RULES)] = []
    """Rules for agents that look at a call's arguments."""
    path_base: str | None = None
    """The folder from which the server counts relative paths, for `under`. Relative to the workspace."""
    rehearse: bool = True
    """Whether its reads may be made for plans and previews. Turn it off where a read costs or consumes."""
    previews: dict[str, PreviewConfig] = {}
    """How to read what a write replaces, by the write's wire name."""

    _check_path_base = field_validator("path_base")(check_folder)

    @field_validator("command")
    @classmethod
    def _check_command(cls, command: str | list[str] | None) -> str | list[str] | None:
        if command is not None and not (split_command(command) if isinstance(command, str) else command):
            raise ValueError("is empty; name the program that starts the server")
        return command

    @model_validator(mode="after")
    def _check_source(self) -> Self:
        sources = [name for name in ("command", "url", "inline", "openapi") if getattr(self, name) is not None]
        if len(sources) != 1:
            found = f", but has {' and '.join(sources)}" if sources else ""
            raise ValueError(f"needs one of command, url, inline or openapi{found}")
        if self.type is not None and sources != ["command" if self.type == "stdio" else "url"]:
            raise ValueError(f'type = "{self.type}" does not go with {sources[0]}; remove the type')
        if self.url is not None and not self.url.lower().startswith((*URL_SCHEMES, "${")):
            raise ValueError("url must start with http://, https://, ws:// or wss://")
        if self.url is not None and "${" not in self.url:
            try:
                _ = urlsplit(self.url).port
            except ValueError as error:
                raise ValueError("url is malformed; check its host and its port") from error
        return self

    @property
    def transport(self) -> Transport:
        if self.url is not None:
            return self.type or ("websocket" if self.url.lower().startswith("ws") else "http")
        if self.command is not None:
            return "stdio"
        return "inline" if self.inline is not None else "openapi"

    @cached_property
    def launch_settings(self) -> JsonObject:
        """The launch settings that differ from their defaults, with variables still as references."""
        return self.model_dump(include=set(LaunchConfig.model_fields), exclude_defaults=True)

    @cached_property
    def launch_digest(self) -> str:
        return digest(self.launch_settings)


class PolicyConfig(Settings):
    mode: Mode = "queue"
    """What happens to an agent's write."""
    expire_hours: Annotated[float, Field(gt=0, le=24 * 365)] = 24
    """How long a proposal waits for a decision."""
    max_pending: Annotated[int, Field(ge=1)] = 1000
    """How many proposals may wait at once. Further writes are refused."""
    rehearse: bool = True
    """Whether any reads may be made for plans and previews."""


class SandboxConfig(Settings):
    timeout: Seconds = 30
    """For one run. Waiting for a person, or for a server to start, does not count."""
    memory_mb: Annotated[int, Field(ge=16, le=65536)] = 512


class SearchConfig(Settings):
    mode: Literal["auto", "words", "semantic"] = "auto"
    """`semantic` adds meaning to words, and fetches a model. `auto` does where the extra is installed."""
    model: str | None = None
    """An embedding model: its name on a hub, or a folder."""
    log: bool = False
    """Whether to keep the decision log."""
    collect: bool = False
    """Whether to refuse an agent's call to a tool that no recent search returned."""


class AssistantConfig(Settings):
    provider: Literal["ollama", "gemini", "anthropic", "openai"] | None = None
    """`openai` stands for any OpenAI-compatible URL."""
    model: str | None = None
    url: str | None = None
    api_key: str | None = None
    """A `${VAR}` reference."""
    max_steps: Annotated[int, Field(ge=1, le=500)] = 20
    context_tokens: Annotated[int, Field(ge=1000)] | None = None
    tool_calling: bool = True
    """False has the model write fenced Python. That also happens by itself where its server refuses tools."""


class Config(Settings):
    policy: PolicyConfig = Field(default_factory=PolicyConfig)
    sandbox: SandboxConfig = Field(default_factory=SandboxConfig)
    search: SearchConfig = Field(default_factory=SearchConfig)
    assistant: AssistantConfig = Field(default_factory=AssistantConfig)
    servers: dict[ServerId, ServerConfig] = {}
