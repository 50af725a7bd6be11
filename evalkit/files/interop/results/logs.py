"""Joins the logs of a benchmark tool, which writes one for each model and task."""

from collections.abc import Sequence
from typing import NamedTuple

from evalkit.files.interop.results.model import Results
from evalkit.files.interop.results.times import typical_times


class Log(NamedTuple):
    results: Results
    task: str
    time: str
    # Names the run that wrote it, for when the model's name does not tell runs apart.
    run: str


def join_logs(logs: Sequence[Log], label: str) -> Results:
    by_model = len({(log.results.name, log.task) for log in logs}) == len(logs)
    several_tasks = len({log.task for log in logs}) > 1
    whole = Results(label, logs[0].results.format, [], {})
    for results, task, time, run in sorted(logs, key=lambda log: log.time):
        name = results.name if by_model else run
        whole.systems[name] = results.systems[results.name]
        whole.times |= typical_times([(name, time)])
        whole.higher_is_better |= results.higher_is_better
        whole.gaps += results.gaps
        whole.notes += results.notes
        whole.rows += results.rows
        for row in results.rows:
            row.system = name
            if several_tasks:
                row.case.id = row.output.case_id = f"{task}/{row.case.id}"
            row.task, row.case.suite = task, row.case.suite or task
    return whole
