"""The parts of the release report that are text and tables."""

from evalkit.records.results import Verdict
from evalkit.views import labels
from evalkit.views.markup import Block, tag
from evalkit.views.terminal import verdict_text


def verdict_banner(verdict: Verdict) -> Block:
    title = tag(
        "div", tag("strong", verdict.status.upper()), " ", labels.HEADLINES[verdict.status], css="ek-title"
    )
    reasons = tag("ul", *(tag("li", tag("code", gate.name), " ", gate.detail) for gate in verdict.reasons))
    return Block(tag("div", title, reasons, css=f"ek-banner ek-{verdict.status}"), verdict_text(verdict))
