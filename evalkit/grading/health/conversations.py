"""The health of a conversation, from that of each of its answers."""

from msgspec.structs import replace

from evalkit.grading.health.language import language_of
from evalkit.grading.health.signals import best_per_signal
from evalkit.records.health import Health


def health_of_all(by_turn: list[Health], questions: list[str]) -> Health:
    faults = (
        replace(fault, reason=f"in turn {number}, {fault.reason}")
        for number, health in enumerate(by_turn, start=1)
        for fault in health.faults
    )
    # The sides are compared on one language, so it is that of the answer which stands out most.
    languages = [health.language for health in by_turn if health.language]
    asked_in = language_of(" ".join(questions))
    odd_one = min(languages, key=lambda name: (name == asked_in, languages.count(name)), default="")
    return Health(best_per_signal(list(faults)), odd_one)
