"""Tells the terminal how a command ended."""

import sys
from argparse import Namespace
from typing import TYPE_CHECKING

from evalkit.records.results import EXIT_STATUS
from evalkit.secrets import Secrets
from evalkit.views.terminal import printable, verdict_text

if TYPE_CHECKING:
    from evalkit.analysis.stored_run import StoredRun


def announce(finished: "StoredRun", with_page: bool) -> int:
    finished = finished.published()
    print(verdict_text(finished.verdict), flush=True)
    if with_page:
        from evalkit.pipeline.publishing import publish

        print(f"\nPage: {publish(finished)}")
    else:
        print(f"\nRun folder: {finished.path}")
    return EXIT_STATUS[finished.verdict.status]


def fail(arguments: Namespace, message: str) -> None:
    from evalkit.pipeline.reports import publishable_error, record_failure
    from evalkit.project import output_path

    given = vars(arguments)
    folder = given.get("out") or given.get("folder")
    message = publishable_error(message, given.get("parameters"), output_path(folder) if folder else None)
    print(f"evalkit: {printable(Secrets().hide(message))}", file=sys.stderr)
    if arguments.gives_verdict and arguments.out:
        record_failure(output_path(arguments.out), message)
