"""How far each metric's mean moves, and the smallest drop that each gate can tell from that."""

import math

from evalkit.analysis.noise import NoiseStudy
from evalkit.analysis.noise.spread import Spread
from evalkit.analysis.noise.study import USUAL_POWER
from evalkit.report import labels
from evalkit.report.markup import Block, note, table, tag, with_code
from evalkit.report.noise.formats import size
from evalkit.util.units import in_units
from evalkit.util.wording import counted


def spread_table(study: NoiseStudy) -> Block:
    columns = ["Metric", "Mean", "Same cases again (95% of runs)", "Other cases (95% interval)"]
    rows = (
        [
            labels.metric_label(spread.metric),
            labels.amount(spread.metric, spread.mean),
            "unknown" if spread.run_sd is None else f"±{size(spread.metric, 1.96 * spread.run_sd)}",
            _interval(spread),
            f"{spread.cases:,}",
            f"{spread.trials:,}",
        ]
        for spread in study.spreads
    )
    return Block.of(table([*columns, "Cases", "Trials"], rows))


def _interval(spread: Spread) -> str:
    if not math.isfinite(spread.high - spread.low):
        return "unknown"
    if spread.metric == "pass_rate":
        return f"{spread.low:.1%} to {spread.high:.1%}"
    return in_units(spread.metric, "{} to {}", spread.low, spread.high)


def detectable_table(study: NoiseStudy) -> Block:
    rows = (
        [
            labels.metric_label(detectable.metric),
            tag("strong", size(detectable.metric, detectable.drop)),
            "the test for a broad decline"
            if detectable.band is None
            else with_code(
                f"noise gate: with this run as `noise`, it allows {size(detectable.metric, detectable.band)}"
            ),
            f"{detectable.false_alarm_rate * 100:.2g}%",
        ]
        for detectable in study.detectable
        # Where scores alone grade the cases, there is no pass rate to fall.
        if detectable.metric != "pass_rate" or study.main_metric == "pass_rate"
    )
    columns = [
        "Metric",
        f"Smallest drop caught {USUAL_POWER:.0%} of the time",
        "Decided by",
        "False alarms allowed",
    ]
    scope = (
        f"For {counted(len(study.cases), 'case')} at {counted(study.gates.repeats, 'trial')} a side. "
        "A single high-risk case that breaks is caught by its own gate, however little it moves the mean."
    )
    if any(repeated.case.group for repeated in study.cases):
        scope += " Cases of one group count as one."
    on_the_page = (
        "A release's page works out the same figure from that release's own trials, so it differs a little. "
        "It is lower if the release has more trials: more `repeats`, or remembered ones of the baseline."
    )
    if study.is_deterministic:
        on_the_page += (
            " It is also lower for a system like this one, which never varied: the page counts each trial as "
            "new evidence, and this table only each case."
        )
    return Block.of(table(columns, rows), note(scope), note(on_the_page))
