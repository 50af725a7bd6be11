"""init and lab."""

from argparse import Namespace

from evalkit.cli.commands import AddCommand


def register(add: AddCommand) -> None:
    starter = add("init", "write a starter project: parameters, cases and the release notebook", init)
    starter.add_argument("folder", metavar="DIR", nargs="?", default=".", help="default: this folder")
    starter.add_argument(
        "--ci",
        action="append",
        choices=("github", "gitlab"),
        help="also write the files that gate each pull request on this service",
    )
    starter.add_argument(
        "--renew-notebooks",
        action="store_true",
        help="only update notebooks from before 0.3.0, keeping your own cells",
    )

    viewer = add("lab", "open a notebook on a stored run in JupyterLab; calls no model", lab)
    viewer.add_argument(
        "notebook",
        metavar="NOTEBOOK",
        nargs="?",
        help="release, explore, noise, history, review, shadow, canary, or one of your own in notebooks/; "
        "default: the run's report",
    )
    viewer.add_argument("folder", metavar="DIR", nargs="?", help="default: the latest run under outputs/")
    viewer.add_argument("--keep", action="store_true", help="save your edits in the project's notebooks/")
    viewer.add_argument("--present", action="store_true", help="hide the code, for a meeting")
    viewer.add_argument("--review", action="store_true", help="open the blind review alone")
    viewer.add_argument("--port", type=int, help="default: the first free one")
    viewer.add_argument("--no-browser", action="store_true", help="only print the address")


def init(arguments: Namespace) -> int:
    from evalkit.cli.starter import renew_notebooks, write_starter

    if arguments.renew_notebooks:
        return renew_notebooks(arguments.folder)
    return write_starter(arguments.folder, arguments.ci or ())


def lab(arguments: Namespace) -> int:
    from evalkit.cli.lab import name_and_folder, open_lab
    from evalkit.cli.lab_server import Serving

    name, arguments.folder = name_and_folder(arguments.notebook, arguments.folder)
    serving = Serving(arguments.present, arguments.port, open_browser=not arguments.no_browser)
    return open_lab("review" if arguments.review else name, arguments.folder, serving, arguments.keep)
