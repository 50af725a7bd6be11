"""How often the gates stop an unchanged system, beside the textbook rule."""

from statistics import fmean

from evalkit.analysis.noise.simulated_releases import FalseAlarms
from evalkit.report.markup import Block, note, table, tag
from evalkit.util.wording import counted, listing

_RULES = ["This suite's gates", "Textbook: one trial a side"]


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
