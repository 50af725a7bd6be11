"""The commands and their options. It imports nothing heavy, so that --help is instant."""

from argparse import ArgumentParser

from evalkit.version import __version__

_EXIT_STATUSES = "Exit status: 0 pass, 1 block, 2 invalid, 3 review."


def build_parser() -> ArgumentParser:
    description = "Tells whether a change to an LLM system is safe to release."
    parser = ArgumentParser(prog="evalkit", description=description, epilog=_EXIT_STATUSES)
    parser.add_argument("--version", action="version", version=f"evalkit {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> ArgumentParser:
        return commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")

    stages = {
        "run": "capture, score and gate a release, then execute the notebook and render the page",
        "capture": "collect both sides' outputs for every case, and grade nothing",
        "score": "grade stored outputs, and call neither side",
        "gate": "do what the folder still lacks and write the verdict, without a notebook",
    }
    for name, summary in stages.items():
        stage = command(name, summary)
        stage.add_argument(
            "parameters", metavar="PARAMS", help="a YAML file with cases, baseline and candidate"
        )
        where = "the run folder" if name == "score" else "the run folder (default: a new one under outputs/)"
        stage.add_argument("--out", metavar="DIR", required=name == "score", help=where)
        stage.add_argument(
            "--reuse", action="store_true", help="go on in a folder that already has a verdict"
        )
        stage.add_argument(
            "--gates-from", metavar="REF", help="take the gates from this git revision, such as main"
        )

    command("report", "render a stored run; calls no model").add_argument("folder", metavar="DIR")

    decide = command("decide", "record a person's decision on a stored run, and renew the verdict")
    decide.add_argument("folder", metavar="DIR")
    subject = decide.add_mutually_exclusive_group(required=True)
    subject.add_argument("--case", metavar="ID", action="append", help="a case; may be given several times")
    subject.add_argument("--gate", metavar="NAME", action="append", help="a gate; likewise")
    subject.add_argument("--from", dest="file", metavar="FILE", help="decisions downloaded from the page")
    decide.add_argument("--as", dest="decision", choices=["accepted", "grader-wrong", "regression", "read"])
    decide.add_argument("--by", metavar="NAME", help="who decides; with --from, it replaces the file's names")
    decide.add_argument("--note", metavar="TEXT", help="why")
    decide.add_argument(
        "--side", choices=["baseline", "candidate"], help="for grader-wrong (default: candidate)"
    )
    decide.add_argument("--grade", choices=["pass", "fail"], help="for grader-wrong (default: the opposite)")

    demo = command("demo", "gate a change to a small built-in assistant; needs no key, network or model")
    demo.add_argument("--harmless", action="store_true", help="try the harmless change")
    demo.add_argument("--out", metavar="DIR", help="the run folder (default: a new one under outputs/)")

    init = command("init", "write a starter project: notebooks, parameters and CI files")
    init.add_argument("folder", metavar="DIR", nargs="?", default=".")

    lab = command("lab", "open a stored run in JupyterLab; calls no model")
    lab.add_argument("folder", metavar="DIR", nargs="?", help="default: the latest run under outputs/")
    lab.add_argument("--present", action="store_true", help="hide the code, for a meeting")
    lab.add_argument("--port", type=int, help="default: the first free one")
    lab.add_argument("--no-browser", action="store_true", help="only print the address")
    return parser
