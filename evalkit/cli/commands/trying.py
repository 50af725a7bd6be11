"""try and sweep: the commands for work on a change, before it is gated."""

import json
from argparse import ArgumentTypeError, Namespace

from evalkit.cli.commands import AddCommand
from evalkit.util.errors import InputError

# The settings that a sweep has an option for.
_SWEPT = {
    "model": "NAME",
    "prompt": "TEXT",
    "prompt_file": "FILE",
    "system_prompt": "TEXT",
    "system_prompt_file": "FILE",
}


def register(add: AddCommand) -> None:
    parser = add(
        "try", "run the candidate alone on chosen cases and print its answers; gives no verdict", try_cases
    )
    parser.add_argument("parameters", metavar="PARAMS", help="a YAML file with cases and candidate")
    parser.add_argument("--case", action="append", default=[], metavar="ID", help="this case; repeatable")
    parser.add_argument("--tag", action="append", default=[], help="the cases with this tag; repeatable")
    parser.add_argument("--failed", metavar="DIR", help="only those that failed in this try or release")
    parser.add_argument("--sample", type=int, metavar="N", help="only N of them, the same each time")
    parser.add_argument(
        "--out", metavar="DIR", help="the try's folder (default: a new one under outputs/tries/)"
    )

    parser = add(
        "sweep", "try a grid of the candidate's prompts, models or settings, and write a page of them", sweep
    )
    parser.add_argument(
        "parameters", metavar="PARAMS", help="a YAML file with cases and the candidate to vary"
    )
    grid = parser.add_argument_group(
        "the grid", "Repeat an option for each value. Every combination is tried."
    )
    for setting, value in _SWEPT.items():
        option, about = f"--{setting.replace('_', '-')}", f"a value to try as the candidate's `{setting}`"
        grid.add_argument(option, action="append", default=[], metavar=value, help=about)
    grid.add_argument(
        "--set",
        action="append",
        default=[],
        type=_setting,
        metavar="KEY=VALUE",
        help="any other setting, such as sampling.temperature=0",
    )
    parser.add_argument("--sample", type=int, metavar="N", help="use only N cases, the same for all")
    parser.add_argument("--seed", type=int, default=0, help="for the sample and the intervals")
    parser.add_argument("--out", metavar="DIR", help="default: a new folder under outputs/sweeps/")


def _setting(text: str) -> tuple[str, object]:
    key, equals, value = text.partition("=")
    if not equals:
        raise ArgumentTypeError("expected KEY=VALUE, such as sampling.temperature=0")
    try:
        return key.strip(), json.loads(value)
    except ValueError:
        return key.strip(), value


def sweep(arguments: Namespace) -> int:
    from evalkit.privacy import redact_message, rules_in
    from evalkit.report.sweep.text import sweep_text
    from evalkit.workflows.sweep import sweep
    from evalkit.workflows.trying.grid import expand_grid

    grid = {setting: values for setting in _SWEPT if (values := getattr(arguments, setting))}
    for setting, value in arguments.set:
        grid.setdefault(setting, []).append(value)
    if not grid:
        raise InputError("name what to vary, as in --model m1 --model m2 --prompt-file prompts/short.md")
    source, candidates = expand_grid(arguments.parameters, grid)
    table = sweep(source, candidates, sample=arguments.sample, out=arguments.out, seed=arguments.seed)
    rules = rules_in(arguments.parameters)
    table["note"] = [note and redact_message(note, rules) for note in table["note"]]
    print(sweep_text(table), flush=True)
    if not table["cases"].any():
        raise InputError("no candidate could be compared with the baseline")
    return 0


def try_cases(arguments: Namespace) -> int:
    from evalkit.report.try_text import try_text
    from evalkit.workflows.trying.choice import Choice
    from evalkit.workflows.trying.run_try import run_try

    choice = Choice.checked(arguments.case, arguments.tag, arguments.failed, arguments.sample)
    run, stopped = run_try(arguments.parameters, arguments.out, choice)
    print(try_text(run), flush=True)
    if stopped:
        raise InputError(f"calls were stopped early: {run.publishable(stopped)}")
    trials = [graded for case in run.evidence.values() for graded in case.candidate]
    if trials and all(graded.passed is None for graded in trials):
        raise InputError("no case got an answer with a grade")
    return 0
