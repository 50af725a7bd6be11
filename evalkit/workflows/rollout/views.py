"""The shadow notebook's blocks and chart, and those that it shares with the canary's."""

import shlex

import msgspec

from evalkit.analysis.run_data import RunData
from evalkit.records.outputs import SIDES, Side
from evalkit.records.results import Stage, Status
from evalkit.report import labels, palette
from evalkit.report.charts.chart import Chart
from evalkit.report.markup import Block, table, tag, with_code
from evalkit.util.wording import counted
from evalkit.workflows.rollout.shadow.log_summary import PERCENTILES, LogSummary

_SIDE_NAMES: dict[Side, str] = {"baseline": "Production", "candidate": "Shadow"}
_WAIVE = "evalkit decide {} --gate NAME --as accepted --by NAME --note TEXT"
_NEXT: dict[tuple[Stage, Status], str] = {
    ("shadow", "pass"): "Give the candidate a small share of live traffic, and run `evalkit canary`.",
    ("shadow", "block"): "Give the candidate no users. Read the differences, fix it, and mirror again.",
    ("shadow", "review"): "Supply what the verdict says is missing, or have a person waive the gate.",
    ("canary", "pass"): "Send all traffic to the candidate.",
    ("canary", "block"): "Make sure that the candidate gets no more traffic.",
    ("canary", "review"): "Leave the traffic as it is, and look again with the same `--out`.",
}


def endings(run: RunData) -> Block:
    sides = _log_summaries(run)
    names = dict.fromkeys(name for side in sides.values() for name in side.endings)
    rows = [["Requests logged", *(f"{side.requests:,}" for side in sides.values())]]
    rows.append(["Without a partner", *(_share(s.requests - s.paired, s) for s in sides.values())])
    rows += ([name, *(_share(s.endings.get(name, 0), s) for s in sides.values())] for name in names)
    return Block.of(table(["", *_SIDE_NAMES.values()], rows) if sides else "")


def _share(count: int, side: LogSummary) -> str:
    return f"{count:,} ({count / side.requests:.2%})" if count else "0"


def latency(run: RunData) -> Chart:
    lines = [
        {
            "type": "scatter",
            "mode": "lines",
            "name": _SIDE_NAMES[side],
            "x": PERCENTILES,
            "y": summary.latency_ms,
        }
        | {"line": {"color": palette.SIDE[side], "dash": "dash" if side == "baseline" else "solid"}}
        for side, summary in _log_summaries(run).items()
        if summary.latency_ms
    ]
    if not lines:
        return Chart.empty("No pair has a latency on both sides.")
    x_axis = {"title": {"text": "Percentile of requests"}, "tickvals": [1, 25, 50, 75, 95]}
    y_axis = {"title": {"text": "Latency (ms)"}, "rangemode": "tozero"}
    return Chart(lines, {"xaxis": x_axis, "yaxis": y_axis, "hovermode": "x unified", "height": 320})


def figures(run: RunData) -> Block:
    """Each measure on both sides, with its interval."""
    rows = []
    for name, metric in run.verdict.metrics.items():
        form = "pass_rate" if name.endswith("_rate") else name
        before, after = (labels.amount(form, value) for value in (metric.baseline, metric.candidate))
        label = "whole answers" if name == "pass_rate" else name.removesuffix("_ms").replace("_", " ")
        rows.append([label, before, after, labels.difference(form, metric), f"{metric.cases:,}"])
    return Block.of(table(["Measure", *_SIDE_NAMES.values(), "Difference (95% interval)", "Pairs"], rows))


def about_cases(run: RunData) -> Block:
    if not run.manifest.cases.count:
        return Block.of(
            tag("p", "No answers were kept: there was no fault to give an example of, or no text.")
        )
    kept = counted(run.manifest.cases.count, "request")
    words = f"{kept} were kept: a random sample, and examples of each difference. Worst first."
    if run.manifest.stage == "canary":
        words = f"{kept} were kept as examples of what the gates found. The baseline got other requests."
    if run.redactor and run.manifest.redaction and run.manifest.redaction.everything:
        words += " Their text is withheld here; evalkit lab shows it to whoever holds the run folder."
    return Block.of(tag("p", words))


def next_action(run: RunData) -> Block:
    stage, status = run.manifest.stage, run.verdict.status
    step = _NEXT.get((stage, status), "Fix what the verdict names, and run it again. No decision clears it.")
    can_waive = stage == "shadow" and status in ("block", "review")
    if run.verdict.is_held:
        step, can_waive = labels.HELD_ADVICE, False
    command = tag("pre", _WAIVE.format(shlex.quote(str(run.folder)))) if can_waive else ""
    where = f" Run {run.manifest.run_id}, in `{run.folder}`."
    return Block.of(tag("p", with_code(step + where)), command)


def _log_summaries(run: RunData) -> dict[Side, LogSummary]:
    measured = run.folder.traffic_summary()
    sides = msgspec.convert(measured.details if measured else {}, dict[Side, LogSummary])
    return {side: sides[side] for side in SIDES if side in sides}
