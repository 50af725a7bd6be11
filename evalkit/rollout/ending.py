"""What follows a stage's verdict: its own page, and its release's."""

from evalkit.analysis.stored_run import StoredRun
from evalkit.pipeline.publishing import publish
from evalkit.records.results import EXIT_STATUS
from evalkit.rollout.progress import release_with_page
from evalkit.views.terminal import verdict_text


def finish(run: StoredRun) -> int:
    """Print the verdict, render the pages, and return the exit status."""
    print(verdict_text(run.published().verdict), flush=True)
    print(f"\nPage: {publish(run)}")
    if release := release_with_page(run):
        print(f"The release's page: {publish(StoredRun.open(release))}")
    return EXIT_STATUS[run.verdict.status]
