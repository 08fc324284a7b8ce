"""The only place that knows pydantic-ai. Importing it takes seconds, so callers do that off the event loop."""

import base64
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Literal

import httpx2
from msgspec import Struct
from pydantic_ai import exceptions
from pydantic_ai.direct import model_request_stream
from pydantic_ai.messages import (
    BinaryContent,
    InstructionPart,
    ModelMessagesTypeAdapter,
    ModelRequest,
    ModelRequestPart,
    ModelResponse,
    PartDeltaEvent,
    PartStartEvent,
    TextPart,
    TextPartDelta,
    ThinkingPart,
    ThinkingPartDelta,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models import Model, ModelRequestParameters, create_async_httpx2_client
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from meshtui.assistant.context import Abilities, ask_ollama
from meshtui.assistant.errors import ModelError, NoToolCallingError
from meshtui.assistant.fences import calls_in
from meshtui.assistant.settings import Endpoint, how_to_install
from meshtui.errors import UsageError
from meshtui.gateway.answers import Answer
from meshtui.gateway.definitions import TOOLS
from meshtui.network.certificates import trusted_authorities
from meshtui.network.errors import NetworkError, network_cause
from meshtui.network.transport import RoutedTransport
from meshtui.text import one_line
from meshtui.values import JsonObject, compact

OnWords = Callable[[Literal["text", "thinking"], str], None]

_READ_SECONDS = 1200
_TIMEOUT = httpx2.Timeout(_READ_SECONDS, connect=5)
_DEFINITIONS = [
    # Not strict, which would make every optional argument required.
    ToolDefinition(
        name=tool["name"], description=tool["description"], parameters_json_schema=tool["inputSchema"], strict=False
    )
    for tool in TOOLS
]
# The words of Ollama, llama.cpp, vLLM, OpenRouter and Gemini.
_REFUSES_TOOLS = re.compile(
    r"not support (tool|function)|tools param requires|tool choice requires|support tool use|calling is not enabled",
    re.IGNORECASE,
)


class ToolCall(Struct, frozen=True):
    id: str | None
    """None for a fenced block."""
    name: str
    arguments: JsonObject


class Reply(Struct, frozen=True):
    calls: list[ToolCall]
    tokens: int
    was_cut_short: bool


class Dialogue:
    """The messages so far, and the model that they go to."""

    def __init__(self, endpoint: Endpoint, messages: str) -> None:
        self.writes_fences = not endpoint.tool_calling
        self._endpoint = endpoint
        self._transport = RoutedTransport()
        try:
            self._client = create_async_httpx2_client(transport=self._transport, timeout=_TIMEOUT)
            self._model = _model_for(endpoint, self._client)
        except ImportError as error:
            raise UsageError(how_to_install()) from error
        except NetworkError as error:
            raise UsageError(str(error)) from error
        except Exception as error:
            raise UsageError(f"The settings under [assistant] cannot be used: {one_line(str(error))}") from error
        try:
            self._messages = ModelMessagesTypeAdapter.validate_json(messages)
        except ValueError as error:
            raise UsageError("This conversation was kept in a form that cannot be read now. Start anew.") from error

    async def abilities(self) -> Abilities:
        """The size that Ollama gives comes before the config's, since that is where it cuts."""
        found = Abilities()
        if self._endpoint.provider == "ollama":
            async with self._transport:
                found = await ask_ollama(self._client, self._endpoint)
        found.context_tokens = found.context_tokens or self._endpoint.context_tokens or self._model.context_window
        return found

    def estimate_tokens(self, instructions: str) -> int:
        """Of the next request. A server's count leaves out what it has cut, so the text's length is a floor."""
        characters = len(instructions) + (0 if self.writes_fences else len(compact(TOOLS)))
        counted = 0
        for message in self._messages:
            size = sum(map(_characters, message.parts))
            characters += size
            counted = (isinstance(message, ModelResponse) and message.usage.total_tokens) or counted + size // 3
        return max(counted, characters // 4)

    def dump(self) -> str:
        return ModelMessagesTypeAdapter.dump_json(self._messages).decode()

    def tell(self, text: str) -> None:
        self._add(UserPromptPart(text))

    def answer(self, answers: Sequence[tuple[ToolCall, Answer]]) -> None:
        for call, answer in answers:
            if call.id is None:
                self.tell(f"This is meshtui, not the user. Your block gave: {answer.text}")
            else:
                self._add(ToolReturnPart(call.name, answer.text, call.id))
        self.show([answer for _, answer in answers])

    def show(self, answers: Sequence[Answer]) -> None:
        """Images go in a message of their own, since not every provider takes them in a tool's result."""
        if images := [image for answer in answers for image in answer.images]:
            attached = [BinaryContent(base64.b64decode(image.data), media_type=image.mime_type) for image in images]
            self._add(UserPromptPart(["The attached images:", *attached]))

    async def step(self, instructions: str, on_words: OnWords) -> Reply:
        """One request. Raises ModelError, and then the messages can be sent again."""
        try:
            return await self._stream(instructions, on_words)
        except Exception as error:
            is_refusal = isinstance(error, exceptions.ModelHTTPError) and not self.writes_fences
            if is_refusal and _REFUSES_TOOLS.search(str(error)):
                raise NoToolCallingError(f"{self._endpoint.model} has no tool calling.") from error
            # A model that takes no images would refuse this conversation for ever.
            if isinstance(error, exceptions.ModelHTTPError) and error.status_code == 400 and self._drop_images():
                return await self.step(instructions, on_words)
            # Each provider's library lets errors of its own through, on a broken stream above all.
            raise _explain(error, self._endpoint) from error

    async def _stream(self, instructions: str, on_words: OnWords) -> Reply:
        parameters = ModelRequestParameters(
            function_tools=[] if self.writes_fences else _DEFINITIONS,
            instruction_parts=[InstructionPart(content=instructions)],
        )
        # The other two providers send thinking unasked, and some of their servers refuse the setting.
        thinks = self._endpoint.provider in ("anthropic", "gemini") and self._model.profile.get("supports_thinking")
        settings = ModelSettings(thinking=True, thinking_summary=True) if thinks else None
        async with (
            self._transport,
            model_request_stream(
                self._model, self._messages, model_settings=settings, model_request_parameters=parameters
            ) as stream,
        ):
            async for event in stream:
                match event:
                    case PartStartEvent(part=TextPart(content=words)):
                        on_words("text", words)
                    case PartDeltaEvent(delta=TextPartDelta(content_delta=words)):
                        on_words("text", words)
                    case PartStartEvent(part=ThinkingPart(content=words)):
                        on_words("thinking", words)
                    case PartDeltaEvent(delta=ThinkingPartDelta(content_delta=str() as words)):
                        on_words("thinking", words)
            response = stream.get()
        if not response.tool_calls and not response.text:
            raise exceptions.UnexpectedModelBehavior("it sent no text and no call")
        self._messages.append(response)
        calls = [ToolCall(call.tool_call_id, call.tool_name, call.args_as_dict()) for call in response.tool_calls]
        if self.writes_fences and not calls:
            calls = [ToolCall(None, name, arguments) for name, arguments in calls_in(response.text or "")]
        return Reply(calls, response.usage.total_tokens, response.finish_reason == "length")

    def _add(self, part: ModelRequestPart) -> None:
        if self._messages and isinstance(last := self._messages[-1], ModelRequest):
            self._messages[-1] = replace(last, parts=[*last.parts, part])
        else:
            self._messages.append(ModelRequest([part]))

    def _drop_images(self) -> bool:
        parts = [part for message in self._messages for part in message.parts if isinstance(part, UserPromptPart)]
        pictured = [part for part in parts if not isinstance(part.content, str)]
        for part in pictured:
            part.content = "The attached images were left out, since the model refused them."
        return bool(pictured)


def _characters(part: object) -> int:
    content = part.args_as_json_str() if isinstance(part, ToolCallPart) else getattr(part, "content", None)
    return len(content) if isinstance(content, str) and not isinstance(part, ThinkingPart) else 0


def _model_for(endpoint: Endpoint, client: httpx2.AsyncClient) -> Model:
    # Always given, or the libraries would look for a key of their own and send it to this address.
    url, key = endpoint.url, endpoint.key or "none"
    if endpoint.provider == "gemini":
        from google.genai import Client, types
        from pydantic_ai.models.google import GoogleModel
        from pydantic_ai.providers.google import GoogleProvider

        # Google's library loads the certificates whatever it is given, and its error would not name the file.
        trusted_authorities()
        options = types.HttpOptions(
            base_url=url,
            api_version="v1beta",
            timeout=_READ_SECONDS * 1000,
            httpx_async_client=client,
            # Never used. The one that the library would make fails on a proxy variable that it cannot read.
            httpx_client=httpx2.Client(trust_env=False),
        )
        google = Client(vertexai=False, api_key=key, http_options=options)
        return GoogleModel(endpoint.model, provider=GoogleProvider(client=google))
    # No retries: the person is told at once, in place of a silent wait.
    if endpoint.provider == "anthropic":
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.providers.anthropic import AnthropicProvider

        anthropic = AnthropicProvider(api_key=key, base_url=url, http_client=client)
        anthropic.client.max_retries = 0
        return AnthropicModel(endpoint.model, provider=anthropic)
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.ollama import OllamaProvider
    from pydantic_ai.providers.openai import OpenAIProvider

    kind = OllamaProvider if endpoint.provider == "ollama" else OpenAIProvider
    provider = kind(base_url=url, api_key=key, http_client=client)
    provider.client.max_retries = 0
    return OpenAIChatModel(endpoint.model, provider=provider)


def _explain(error: Exception, endpoint: Endpoint) -> ModelError:
    if route := network_cause(error):
        return ModelError(f"{endpoint.url} could not be reached: {route}")
    status = error.status_code if isinstance(error, exceptions.ModelHTTPError) else None
    detail = one_line(str(getattr(error, "body", None) or error.__cause__ or error) or type(error).__name__, 300)
    if isinstance(error, exceptions.ModelContextWindowExceededError):
        message = f"The conversation no longer fits the context of {endpoint.model}.\n  Start a new one."
        return ModelError(message, is_about_the_question=True)
    if isinstance(error, exceptions.ModelAuthenticationError) or status in (401, 403):
        way_out = f"Check {endpoint.key_reference}." if endpoint.key_reference else "Set api_key under [assistant]."
        return ModelError(f"{endpoint.url} refused the key: {detail}\n  {way_out}")
    if isinstance(error, exceptions.ModelRateLimitError | exceptions.ModelQuotaExceededError) or status == 429:
        seconds = getattr(error, "retry_after", None)
        when = f"in {seconds:g} s" if seconds else "later"
        return ModelError(f"{endpoint.model} is over its rate limit or quota: {detail}\n  Try again {when}.")
    if status == 404:
        return ModelError(f"{endpoint.url} has no model {endpoint.model}: {detail}\n  Check the model and the url.")
    if isinstance(error, exceptions.ModelConnectionError):
        way_out = "Start it with `ollama serve`." if endpoint.provider == "ollama" else "Check the url and the network."
        return ModelError(f"{endpoint.url} could not be reached: {detail}\n  {way_out}")
    cause = f"answered with status {status}" if status else "gave no usable answer"
    return ModelError(
        f"{endpoint.model} {cause}: {detail}\n  Try again, or choose another model.",
        is_about_the_question=isinstance(error, exceptions.UnexpectedModelBehavior)
        and not isinstance(error, exceptions.ModelInvalidResponseError),
    )
