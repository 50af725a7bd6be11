"""Anthropic, OpenAI Responses, Gemini and Bedrock, through pydantic-ai, which is slow to import."""
