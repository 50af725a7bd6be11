"""Blind review: people compare the two sides' answers without knowing which is which."""

from evalkit.workflows.review.blind_review import BlindReview, open_review
from evalkit.workflows.review.results import people_section, what_people_said

__all__ = ["BlindReview", "open_review", "people_section", "what_people_said"]
