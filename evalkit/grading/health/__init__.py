"""Finds what is wrong with an answer without knowing the right one. Offline, shadow and canary share it."""

from evalkit.grading.health.answer import check_health
from evalkit.grading.health.language import language_of, wrong_language
from evalkit.grading.health.prompt_leak import SystemPrompts

__all__ = ["SystemPrompts", "check_health", "language_of", "wrong_language"]
