"""shadow."""

from argparse import Namespace

from evalkit.cli.commands import NEW_FOLDER, AddCommand


def register(add: AddCommand) -> None:
    command = add(
        "shadow", "compare production with a shadow's logs, or with a replay of its requests", shadow
    )
    command.set_defaults(gives_verdict=True)
    command.add_argument("parameters", metavar="PARAMS", help="a YAML file with baseline and candidate")
    command.add_argument("--out", metavar="DIR", help=NEW_FOLDER)
    command.add_argument(
        "--reuse", action="store_true", help="go on with a replay that already has a verdict"
    )


def shadow(arguments: Namespace) -> int:
    from evalkit.cli.announce import announce
    from evalkit.workflows.rollout.shadow import job

    return announce(job.shadow(arguments.parameters, arguments.out, reuse=arguments.reuse), with_page=True)
