"""init and lab."""

from argparse import Namespace

from evalkit.cli.commands import AddCommand


def register(add: AddCommand) -> None:
    starter = add("init", "write a starter project: notebooks, parameters and CI files", init)
    starter.add_argument("folder", metavar="DIR", nargs="?", default=".")
    starter.add_argument(
        "--renew-notebooks",
        action="store_true",
        help="only update notebooks from before 0.3.0, keeping your own cells",
    )

    viewer = add("lab", "open a stored run in JupyterLab; calls no model", lab)
    viewer.add_argument("folder", metavar="DIR", nargs="?", help="default: the latest run under outputs/")
    viewer.add_argument("--present", action="store_true", help="hide the code, for a meeting")
    viewer.add_argument("--review", action="store_true", help="open the blind review alone")
    viewer.add_argument("--port", type=int, help="default: the first free one")
    viewer.add_argument("--no-browser", action="store_true", help="only print the address")


def init(arguments: Namespace) -> int:
    from evalkit.cli.starter import renew_notebooks, write_starter

    if arguments.renew_notebooks:
        return renew_notebooks(arguments.folder)
    return write_starter(arguments.folder)


def lab(arguments: Namespace) -> int:
    from evalkit.cli.lab import open_lab

    return open_lab(
        arguments.folder, arguments.present, arguments.port, not arguments.no_browser, arguments.review
    )
