"""The amounts of which a several-fold rise needs review, and how to read each from an output."""

from collections.abc import Callable, Sequence
from statistics import fmean
from typing import NamedTuple

from evalkit.grading.health.rise import LEAST_TOKEN_GROWTH
from evalkit.records.health import Growth
from evalkit.records.outputs import Output
from evalkit.records.results import STANDARD_METRICS
from evalkit.systems.thinking import split_thinking
from evalkit.util.units import in_units


class Amount(NamedTuple):
    growth: Growth
    label: str
    # A metric, which has its own units, or else the words that follow the figure.
    unit: str
    read: Callable[[Output], float | None]
    least: float | None = None


def growth_text(amount: Amount, olds: Sequence[float], news: Sequence[float]) -> str:
    before, after = fmean(olds), fmean(news)
    factor = f" ({after / before:,.1f} times as much)" if before else ""
    words = "" if amount.unit in STANDARD_METRICS else f" {amount.unit}"
    return f"{amount.label} went {in_units(amount.unit, 'from {} to {}', before, after)}{words}{factor}"


def _tokens(output: Output) -> float | None:
    usage = output.usage
    if usage is None or usage.output_tokens is None:
        return None
    return usage.output_tokens + (usage.input_tokens or 0)


def _length(output: Output) -> float | None:
    answer = split_thinking(output)[1]
    # An empty answer is a fault of its own, and one that replaces it has not grown.
    return len(answer) if answer else None


AMOUNTS = (
    Amount(
        "latency", "mean latency", "latency_ms", lambda output: None if output.error else output.latency_ms
    ),
    Amount("cost", "mean cost", "cost", lambda output: output.cost),
    Amount("cost", "mean usage", "tokens a case", _tokens, LEAST_TOKEN_GROWTH),
    Amount("length", "mean answer length", "characters", _length),
)
