"""Puts questions to the judge and the embeddings model, and keeps their replies."""
