"""compare."""

from argparse import ArgumentTypeError, Namespace

from evalkit.cli.commands import NEW_FOLDER, AddCommand, role_and_name


def register(add: AddCommand) -> None:
    command = add(
        "compare",
        "gate results from promptfoo, Inspect, lm-eval, Ragas or a table, and render the page",
        compare,
    )
    command.set_defaults(gives_verdict=True)
    option = command.add_argument
    option("baseline", metavar="BASELINE", help="the baseline's results, or a file that holds both sides")
    option("candidate", metavar="CANDIDATE", nargs="?", help="the candidate's results")
    option("--cases", metavar="FILE", help="cases whose expectations grade the outputs too")
    option("--out", metavar="DIR", help=NEW_FOLDER)
    option("--parameters", metavar="FILE", help="take gates, metrics, the judge and redaction from this file")
    option("--allow-self-comparison", action="store_true", help="compare an input with itself on purpose")

    option = command.add_argument_group("where the files leave something unclear").add_argument
    option(
        "--keep-order", action="store_true", help="the first is the baseline, whatever names and times say"
    )
    for flag, form, meaning in (
        ("--better", "SCORE=WAY", "which way a score is better: higher, lower, or neither to only show it"),
        ("--risk", "VALUE=LEVEL", "the risk that a value means, such as 1=high"),
    ):
        option(flag, metavar=form, type=_name_and_value, action="append", default=[], help=meaning)

    option = command.add_argument_group("where a file holds several").add_argument
    option("--baseline-system", metavar="NAME", help="its name, part of it or its number")
    option("--candidate-system", metavar="NAME", help="the same, for the candidate")
    for flag, meaning in (
        ("--scorer", "repeat to require several; `none` drops the grades"),
        ("--filter", "one of lm-eval's filters"),
    ):
        option(flag, metavar="NAME", action="append", default=[], help=meaning)

    option = command.add_argument_group("tables").add_argument
    for flag, meaning in (
        ("--column", "what a column is for, such as text=reply or id=dataset,id"),
        ("--baseline-column", "the same, for the baseline alone"),
        ("--candidate-column", "the same, for the candidate alone"),
    ):
        option(flag, metavar="ROLE=NAME", type=role_and_name, action="append", default=[], help=meaning)
    option(
        "--match", choices=["equals", "contains"], help="grade each answer by its reference, ignoring case"
    )
    option(
        "--extract",
        metavar="PATTERN",
        help="with --match, grade only this pattern's last match in the answer",
    )


def _name_and_value(text: str) -> tuple[str, str]:
    """The name may hold an equals sign of its own, as Ragas' metrics do."""
    name, equals, answer = text.rpartition("=")
    if not equals:
        raise ArgumentTypeError(f"expected a name, = and a value, got {text!r}")
    return name.strip(), answer.strip().lower()


def _columns(pairs: list[tuple[str, str]]) -> dict[str, list[str]]:
    return {role: [names for other, names in pairs if other == role] for role, _ in pairs}


def compare(arguments: Namespace) -> int:
    from evalkit.cli.exit_status import announce
    from evalkit.workflows.compare.comparison import Comparison

    given = {
        name: value for name, value in vars(arguments).items() if name in Comparison.__dataclass_fields__
    }
    for name in ("column", "baseline_column", "candidate_column"):
        given[f"{name}s"] = _columns(getattr(arguments, name))
    given |= {"better": dict(arguments.better), "risk": dict(arguments.risk)}
    return announce(Comparison(**given).gate(arguments.out), with_page=True)
