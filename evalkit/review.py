"""Blind review: people compare the two sides' answers without knowing which is which."""

from evalkit.workflows.review import BlindReview

__all__ = ["BlindReview"]
