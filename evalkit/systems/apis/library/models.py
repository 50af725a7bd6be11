"""Builds pydantic-ai's model for each API, on an SDK client that can only use the relay."""

import os
from collections.abc import Callable

from pydantic_ai.models import Model
from pydantic_ai.profiles import ModelProfile

from evalkit.systems.apis.library.relay import NO_ADDRESS, NO_KEY, http_client, relay_for_botocore

# The most that `concurrency` allows. botocore needs a thread for each call, and anyio's default is 40.
_THREADS = 4096


def _openai_responses(name: str, profile: ModelProfile) -> Model:
    from openai import AsyncOpenAI
    from pydantic_ai.models.openai import OpenAIResponsesModel
    from pydantic_ai.providers.openai import OpenAIProvider

    client = AsyncOpenAI(base_url=NO_ADDRESS, api_key=NO_KEY, http_client=http_client(), max_retries=0)
    return OpenAIResponsesModel(name, provider=OpenAIProvider(openai_client=client), profile=profile)


def _anthropic(name: str, profile: ModelProfile) -> Model:
    from anthropic import AsyncAnthropic
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    client = AsyncAnthropic(
        base_url=NO_ADDRESS,
        api_key=NO_KEY,
        http_client=http_client(),
        max_retries=0,
        timeout=None,
        open_telemetry=False,
    )
    return AnthropicModel(name, provider=AnthropicProvider(anthropic_client=client), profile=profile)


def _gemini(name: str, profile: ModelProfile) -> Model:
    from google.genai.client import Client, DebugConfig
    from google.genai.types import HttpOptions, HttpRetryOptions
    from pydantic_ai.models.google import GoogleModel
    from pydantic_ai.providers.google import GoogleProvider

    options = HttpOptions(
        base_url=NO_ADDRESS,
        api_version="v1beta",
        httpx_async_client=http_client(),
        client_args={"trust_env": False},
        retry_options=HttpRetryOptions(attempts=1),
    )
    client = Client(
        vertexai=False, api_key=NO_KEY, http_options=options, debug_config=DebugConfig(client_mode=None)
    )
    return GoogleModel(name, provider=GoogleProvider(client=client), profile=profile)


def _bedrock(name: str, profile: ModelProfile) -> Model:
    from anyio.to_thread import current_default_thread_limiter
    from botocore import UNSIGNED
    from botocore.config import Config
    from botocore.session import Session
    from pydantic_ai.models.bedrock import BedrockConverseModel
    from pydantic_ai.providers.bedrock import BedrockProvider

    # Each of botocore's settings keeps its default, and is read from no variable and no file.
    defaults = {key: (None, None, *rest) for key, (_, _, *rest) in Session.SESSION_VARIABLES.items()}
    no_files = dict.fromkeys(("config_file", "credentials_file"), (None, None, os.devnull, None))
    client = Session(defaults | no_files).create_client(
        "bedrock-runtime",
        region_name="us-east-1",
        endpoint_url=NO_ADDRESS,
        config=Config(signature_version=UNSIGNED, retries={"total_max_attempts": 1}, proxies={}),
    )
    client.meta.events.register("before-send", relay_for_botocore)
    current_default_thread_limiter().total_tokens = _THREADS
    return BedrockConverseModel(name, provider=BedrockProvider(bedrock_client=client), profile=profile)


MODELS: dict[str, Callable[[str, ModelProfile], Model]] = {
    "openai-responses": _openai_responses,
    "anthropic": _anthropic,
    "gemini": _gemini,
    "bedrock": _bedrock,
}
