"""Finds what is wrong with an answer without knowing the right one. Offline, shadow and canary share it."""

from evalkit.grading.health.language import language_of, wrong_language
from evalkit.grading.health.prompt_leak import SystemPrompts
from evalkit.grading.health.signals import check_health

__all__ = ["SystemPrompts", "check_health", "language_of", "wrong_language"]
