"""Finds what is wrong with an answer without knowing the right one. Offline, shadow and canary share it."""

from evalkit.scoring.health.answer import check_health
from evalkit.scoring.health.language import language_of, wrong_language
from evalkit.scoring.health.prompt_leak import SystemPrompts

__all__ = ["SystemPrompts", "check_health", "language_of", "wrong_language"]
