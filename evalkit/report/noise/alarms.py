"""How often the gates stop an unchanged system, beside the textbook rule."""

from statistics import fmean

import plotly.graph_objects as go

from evalkit.analysis.noise.simulated_releases import FalseAlarms
from evalkit.records.results import Status
from evalkit.report import palette
from evalkit.report.charts import Chart
from evalkit.report.markup import Block, note, table, tag
from evalkit.util.wording import counted, listing

# The statuses' own colours are too alike in lightness to lie side by side.
_OUTCOMES: dict[Status, tuple[str, str]] = {
    "block": ("blocked", palette.MOVEMENT["regressed"]),
    "review": ("sent to review", palette.MOVEMENT["suspect"]),
    "invalid": ("invalid", palette.MOVEMENT["incomparable"]),
    "pass": ("passed", palette.MOVEMENT["preserved_pass"]),
}
_RULES = ["This suite's gates", "Textbook: one trial a side"]


def false_alarm_chart(alarms: FalseAlarms) -> Chart:
    textbook = {"block": alarms.textbook_blocks, "pass": alarms.releases - alarms.textbook_blocks}
    bars = []
    for status, (name, colour) in _OUTCOMES.items():
        shares = [alarms.share(status), textbook.get(status, 0) / alarms.releases]
        if any(shares):
            text = [f"{share:.0%}" if share >= 0.04 else "" for share in shares]
            bar = go.Bar(
                name=name, orientation="h", x=shares, y=_RULES, marker_color=colour, hovertemplate="%{x:.1%}"
            )
            bar.update(text=text, textposition="inside", insidetextanchor="middle", textangle=0)
            bars.append(bar.update(textfont_color="#000000"))
    x_axis = {"title_text": "releases of an unchanged system", "tickformat": ".0%", "range": [0, 1]}
    y_axis = {"autorange": "reversed", "ticklabelstandoff": 8}
    axes = {"xaxis": x_axis | {"fixedrange": True}, "yaxis": y_axis | {"fixedrange": True}}
    return Chart(bars, axes | {"barmode": "stack", "height": 190, "showlegend": True})


def false_alarm_table(alarms: FalseAlarms) -> Block:
    def share(count: int) -> str:
        low, high = alarms.interval(count)
        return f"{count / alarms.releases:.1%} ({low:.1%} to {high:.1%})"

    calls, statuses = fmean(alarms.calls), alarms.statuses
    cost = f"{calls:,.0f} ({calls / alarms.one_trial_calls:.2f}×), at most {max(alarms.calls):,}"
    rows = [
        [_RULES[0], share(statuses["block"]), share(statuses["review"]), cost],
        [_RULES[1], share(alarms.textbook_blocks), "never", f"{alarms.one_trial_calls:,} (1×)"],
    ]
    parts = [table(["Rule", "Blocked (95% interval)", "Sent to review", "Calls a release"], rows)]
    stopped = alarms.releases - statuses["pass"]
    if stopped:
        gates = (f"{name} ({status}) {count:,}" for (name, status), count in alarms.gates.most_common())
        summary = (
            f"{stopped:,} of {counted(alarms.releases, 'release')} did not pass. By gate: {listing(gates)}."
        )
        if often := [f"{case_id} ({count:,})" for case_id, count in alarms.cases.most_common() if count > 1]:
            summary += f" Cases that did it more than once: {listing(often)}."
        if alarms.presumed:
            summary += (
                f" In {alarms.presumed:,} of them, only cases that look steady so far stood in the way."
                " They may fail too rarely for these trials to show it; more trials would tell."
            )
        parts.append(tag("p", summary))
    method = (
        f"From {counted(alarms.releases, 'simulated release')}, with both sides live, no errors and no "
        "improvement floor. The intervals cover only the simulation's error, which more `releases` "
        "reduce. Only more trials make the cases' pass rates more certain."
    )
    return Block.of(*parts, note(method))
