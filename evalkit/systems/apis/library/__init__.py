"""Anthropic, OpenAI Responses, Gemini and Bedrock, through pydantic-ai, which is slow to import.

pydantic-ai and the providers' SDKs write the request and read the reply, and evalkit makes the connection. So
failures and proxies work as for any endpoint, and only the address, key and headers that you name are used.
`ANTHROPIC_BASE_URL`, `OPENAI_ORG_ID`, AWS profiles and instance roles have no effect.

The SDKs' own work is not counted as latency, but it delays other calls in flight. For exact timings of a few
cases, set `concurrency: 1`.
"""
