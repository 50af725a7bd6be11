"""The APIs that an endpoint can speak. OpenAI's chat API is read here, and the others by a `library`."""
