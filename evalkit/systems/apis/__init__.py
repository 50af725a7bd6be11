"""The APIs that an endpoint can speak. OpenAI's chat API is read here, and the others by a `library`.

API:
    openai-chat: `https://api.openai.com/v1`, or any compatible server. The key is a bearer token.
    openai-responses: `https://api.openai.com/v1`. The key is a bearer token.
    anthropic: `https://api.anthropic.com`. The key goes in `x-api-key`.
    gemini: `https://generativelanguage.googleapis.com`. The key goes in `x-goog-api-key`.
    bedrock: Converse, at an address such as `https://bedrock-runtime.eu-west-1.amazonaws.com`. A Bedrock API
        key is a bearer token. With `aws_keys_env`, requests are signed for the address's region.

Vertex AI, Google's and Azure's sign-in flows, and other providers' embeddings are not built in. Wrap such a
client in a function. The tests use replies that are checked against each SDK's types, and llama.cpp's
Anthropic and Responses APIs. None calls a hosted provider.
"""
