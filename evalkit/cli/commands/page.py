"""page."""

import json
from argparse import Namespace

from evalkit.cli.commands import AddCommand


def register(add: AddCommand) -> None:
    parser = add("page", "render any notebook as one page that works offline, without its code", page)
    parser.add_argument(
        "notebook",
        metavar="NOTEBOOK",
        help="a file, or a name such as history, noise or explore. It is executed if it has no outputs",
    )
    parser.add_argument("--out", dest="page", metavar="FILE", required=True, help="the page, ending in .html")
    parser.add_argument(
        "-p",
        "--parameter",
        nargs=2,
        action="append",
        default=[],
        metavar=("NAME", "VALUE"),
        help="execute the notebook with this parameter, given as text or JSON; repeatable",
    )
    parser.add_argument("--execute", action="store_true", help="execute the notebook even if it has outputs")


def page(arguments: Namespace) -> int:
    from evalkit.workflows.notebook_page import write_notebook_page

    parameters = {name: _value(text) for name, text in arguments.parameter}
    print(f"Page: {write_notebook_page(arguments.notebook, arguments.page, parameters, arguments.execute)}")
    return 0


def _value(text: str) -> object:
    try:
        return json.loads(text.lower() if text in ("True", "False") else text)
    except ValueError:
        return text
