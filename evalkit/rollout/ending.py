"""What follows a stage's verdict: its own page, and its release's."""

from evalkit.analysis.stored_run import StoredRun
from evalkit.pipeline.publishing import publish
from evalkit.records.results import EXIT_STATUS
from evalkit.rollout.progress import release_to_render
from evalkit.views.terminal import verdict_text


def finish(run: StoredRun) -> int:
    """Print the verdict, render the pages, and return the exit status."""
    print(verdict_text(run.published().verdict), flush=True)
    print(f"\nPage: {publish(run)}")
    renew_release_page(run)
    return EXIT_STATUS[run.verdict.status]


def renew_release_page(run: StoredRun) -> None:
    if release := release_to_render(run):
        print(f"The release's page: {publish(StoredRun.open(release))}")
