"""From the `[assistant]` table to a model that can be reached."""

import os
import re
from dataclasses import dataclass, field

from meshtui.errors import ConfigError, UsageError
from meshtui.extras import has_extra, install_command
from meshtui.mesh import Mesh
from meshtui.values import JsonObject
from meshtui.workspace.config.acceptance import Acceptance
from meshtui.workspace.config.env_files import read_secrets
from meshtui.workspace.config.settings import AssistantConfig, ServerConfig
from meshtui.workspace.config.variables import REFERENCE, Expander

NO_MODEL = (
    "No model is set up.\n"
    '  Set one up in the Ask tab, or under [assistant] in .meshtui/config.toml: provider = "ollama", model = "NAME".'
)


@dataclass(frozen=True)
class Provider:
    title: str
    url: str
    key_variable: str | None


PROVIDERS = {
    "ollama": Provider("Ollama", "http://localhost:11434/v1", None),
    "gemini": Provider("Gemini", "https://generativelanguage.googleapis.com", "GEMINI_API_KEY"),
    "anthropic": Provider("Anthropic", "https://api.anthropic.com", "ANTHROPIC_API_KEY"),
    "openai": Provider("OpenAI-compatible", "https://api.openai.com/v1", "OPENAI_API_KEY"),
}


@dataclass(frozen=True)
class Endpoint:
    """The settings with this process's variables filled in."""

    provider: str
    model: str
    url: str
    key: str | None = field(repr=False)
    key_reference: str | None
    max_steps: int
    context_tokens: int | None
    tool_calling: bool = True


def is_installed() -> bool:
    return has_extra("assistant")


def how_to_install() -> str:
    return f"The assistant needs the `assistant` extra, which is not installed.\n  Run: {install_command('assistant')}"


def key_reference(config: AssistantConfig) -> str | None:
    """A provider's usual variable goes only to that provider's own address."""
    usual = PROVIDERS[config.provider].key_variable if config.provider and not config.url else None
    return config.api_key or (usual and f"${{{usual}}}")


def resolve(mesh: Mesh) -> Endpoint:
    """Raises UsageError, which says what is missing."""
    if not is_installed():
        raise UsageError(how_to_install())
    config = mesh.config.refresh().assistant
    if not config.provider or not config.model:
        raise ConfigError(NO_MODEL)
    reference = key_reference(config)
    if reference and not REFERENCE.fullmatch(reference):
        mesh.mask.add([reference])
        raise ConfigError('[assistant] api_key must name a variable, as in "${MY_KEY}", since the config is committed.')
    expander = Expander({**os.environ, **read_secrets(mesh.workspace)})
    url, key = expander.expand(config.url or PROVIDERS[config.provider].url), expander.expand(reference or "").strip()
    if expander.missing:
        raise ConfigError(
            f"The assistant needs the variable {', '.join(expander.missing)}. Export it, and start again."
        )
    mesh.mask.add([key, *re.findall(r"://[^/@:]*:([^/@]*)@", url)])
    _check_url(url)
    if config.provider == "ollama":
        url = url.rstrip("/").removesuffix("/v1") + "/v1"
    return Endpoint(
        config.provider,
        config.model,
        url,
        key or None,
        reference,
        config.max_steps,
        config.context_tokens,
        config.tool_calling,
    )


def save(mesh: Mesh, provider: str, model: str, url: str, key_variable: str) -> None:
    """Write what the person typed into the config, which also accepts it."""
    variable = key_variable.strip().lstrip("$").strip("{}")
    if not model.strip():
        raise UsageError("Name the model, as the provider spells it.")
    if variable and not re.fullmatch(r"[A-Z_][A-Z0-9_]*", variable):
        raise UsageError("Give the name of the variable that holds the key, in capitals, and not the key itself.")
    if url.strip() and not url.strip().startswith("${"):
        _check_url(url.strip())
    typed = {
        "provider": provider,
        "model": model.strip(),
        "url": url.strip(),
        "api_key": variable and f"${{{variable}}}",
    }
    settings: JsonObject = mesh.config.current.assistant.model_dump(exclude_defaults=True) | typed
    mesh.config_editor.set_section("assistant", {key: value for key, value in settings.items() if value != ""})
    accept(mesh, mesh.config.refresh().assistant)


def is_accepted(mesh: Mesh, config: AssistantConfig) -> bool:
    """A cloned repository's config could send any variable to any address, so the TUI asks first."""
    return not (config.url or config.api_key) or Acceptance(mesh.workspace).is_accepted("", _as_launch(config))


def accept(mesh: Mesh, config: AssistantConfig) -> None:
    Acceptance(mesh.workspace).accept({"": _as_launch(config)})


def _as_launch(config: AssistantConfig) -> ServerConfig:
    """Kept as a server's settings are, under the one id that no server can have."""
    return ServerConfig(inline="assistant", args=[config.provider or "", config.url or "", config.api_key or ""])


def _check_url(url: str) -> None:
    if not url.lower().startswith(("http://", "https://")):
        raise ConfigError("The assistant's url must start with http:// or https://.")
