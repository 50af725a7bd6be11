"""Finds what is wrong with an answer without knowing the right one. Offline, shadow and canary share it.

A high-risk trial fails if it has a certain fault that the baseline's answer lacks, and the case is then
re-run like any other. `language` and `unknown_finish` make it `suspect` at most. `forbidden_in_thinking`
fails a trial at any risk.

A high-risk case is cleared if the baseline's answers to it have the fault about as often, as under a short
token limit. It is also cleared if the fault comes at most one trial in eight more often than in the
baseline's other cases, or in one of twelve and the whole run has at most four such faults. Neither of those
clears a leak of the prompt or of a secret.

A case with a new fault lists it under `new_faults` in the results, and in the stepper's Health section. The
pass rate counts the checks alone.
"""

from evalkit.grading.health.language import language_of, wrong_language
from evalkit.grading.health.prompt_leak import SystemPrompts
from evalkit.grading.health.signals import check_health

__all__ = ["SystemPrompts", "check_health", "language_of", "wrong_language"]
