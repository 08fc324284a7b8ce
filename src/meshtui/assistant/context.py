"""What a model can be sent, and what to say when a conversation nears that."""

from contextlib import suppress
from typing import TYPE_CHECKING

from msgspec import Struct

from meshtui.assistant.settings import Endpoint

if TYPE_CHECKING:
    import httpx2

NEARLY_FULL = 0.8


class Abilities(Struct):
    context_tokens: int | None = None
    lacks_tools: bool = False


async def ask_ollama(client: "httpx2.AsyncClient", endpoint: Endpoint) -> Abilities:
    """The context is the one that Ollama has given the model, which is often far less than the model could take.

    Only a loaded model has one, and a request with no prompt loads it. Ollama's OpenAI API has no way to set it.
    """
    root, model = endpoint.url.removesuffix("/v1"), {"model": endpoint.model}
    headers = {"authorization": f"Bearer {endpoint.key}"} if endpoint.key else {}
    names = (endpoint.model.lower(), f"{endpoint.model.lower()}:latest")
    abilities = Abilities()
    # A proxy may offer the OpenAI API alone. If the server is down, the request that follows says so.
    with suppress(Exception):
        shown = (await client.post(f"{root}/api/show", json=model, headers=headers)).json()
        abilities.lacks_tools = "tools" not in shown.get("capabilities", ["tools"])
        await client.post(f"{root}/api/generate", json=model, headers=headers)
        loaded = (await client.get(f"{root}/api/ps", headers=headers)).json()["models"]
        abilities.context_tokens = int(next(item for item in loaded if item["name"].lower() in names)["context_length"])
    return abilities


def context_warning(endpoint: Endpoint, tokens: int, limit: int) -> str:
    size = f"The conversation has about {tokens:,} tokens, and the context of {endpoint.model} holds {limit:,}."
    if endpoint.provider != "ollama":
        return f"{size} Beyond that, it is refused or cut. Start a new conversation."
    return (
        f"{size} Ollama {'will now drop' if tokens >= limit else 'will soon drop'} its oldest messages. "
        "Start a new conversation, or start Ollama with a larger OLLAMA_CONTEXT_LENGTH."
    )
