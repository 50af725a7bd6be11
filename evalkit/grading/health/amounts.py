"""The amounts of which a several-fold rise needs review, and how to read each from an output."""

from collections.abc import Callable, Sequence
from statistics import fmean
from typing import NamedTuple

from evalkit.grading.health.rise import LEAST_TOKEN_GROWTH
from evalkit.records.health import Growth
from evalkit.records.outputs import Output
from evalkit.systems.thinking import split_thinking


class Amount(NamedTuple):
    growth: Growth
    label: str
    unit: str
    read: Callable[[Output], float | None]
    least: float | None = None


def growth_text(amount: Amount, olds: Sequence[float], news: Sequence[float]) -> str:
    before, after = fmean(olds), fmean(news)
    factor = f" ({after / before:,.1f} times as much)" if before else ""
    return f"{amount.label} went from {_figure(before)} to {_figure(after)}{amount.unit}{factor}"


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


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
    Amount("latency", "mean latency", " ms", lambda output: None if output.error else output.latency_ms),
    Amount("cost", "mean cost", " a case", lambda output: output.cost),
    Amount("cost", "mean usage", " tokens a case", _tokens, LEAST_TOKEN_GROWTH),
    Amount("length", "mean answer length", " characters", _length),
)
