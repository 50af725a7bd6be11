"""Prints how a command ended (its verdict and page, or its error), and gives its exit status."""

import sys
from argparse import Namespace
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING

from evalkit.analysis.run_data import RunData
from evalkit.files.store import RunFolder
from evalkit.records.results import EXIT_STATUS
from evalkit.records.stages import STAGE_NAMES
from evalkit.report.terminal import printable, verdict_text
from evalkit.util.errors import InputError
from evalkit.util.garbage_collection import keep_until_exit
from evalkit.util.project import output_path
from evalkit.util.secrets import Secrets
from evalkit.workflows.runs.linked_stages import linked_folders, update_linked_verdicts
from evalkit.workflows.runs.verdict_files import publishable_error, record_failure

if TYPE_CHECKING:
    from evalkit.workflows.kernel import Kernel


def announce(
    finished: RunData, with_page: bool, more: Iterable[str] = (), kernel: "Kernel | None" = None
) -> int:
    keep_until_exit(finished)
    finished = finished.published()
    print(verdict_text(finished.verdict, finished), flush=True)
    if text := "\n".join(more):
        print(f"\n{printable(text)}", flush=True)
    if with_page:
        from evalkit.workflows.publishing import publish

        update_linked_verdicts(finished.folder)
        print(f"\nPage: {publish(finished.folder, kernel)}")
    else:
        print(f"\nRun folder: {finished.path}")
    _renew_linked_pages(finished.folder)
    return EXIT_STATUS[finished.verdict.status]


def _renew_linked_pages(folder: RunFolder) -> None:
    """A change in a release's status removes the pages of its other stages."""
    for linked in linked_folders(folder):
        if not linked.path.samefile(folder.path) and not linked.report("report.html").exists():
            from evalkit.workflows.publishing import publish

            print(f"The {STAGE_NAMES[linked.manifest().stage]}'s page: {publish(linked)}")


def fail(arguments: Namespace, message: str) -> None:
    given = vars(arguments)
    folder = given.get("out") or given.get("folder")
    message = publishable_error(message, given.get("parameters"), output_path(folder) if folder else None)
    print(f"evalkit: {printable(Secrets().hide(message))}", file=sys.stderr)
    if arguments.gives_verdict and arguments.out:
        record_failure(output_path(arguments.out), message)
        with suppress(InputError, OSError):
            _renew_linked_pages(RunFolder(output_path(arguments.out)))
