"""What follows a stage's verdict: its own page, and its release's."""

from evalkit.analysis.stored_run import StoredRun
from evalkit.records.results import EXIT_STATUS
from evalkit.views.terminal import verdict_text


def finish(run: StoredRun) -> int:
    """Print the verdict, render the pages, and return the exit status."""
    from evalkit.pipeline.publishing import publish
    from evalkit.rollout.progress import renew_release_page

    shown = run.published()
    print(verdict_text(shown.verdict), flush=True)
    print(f"\nPage: {publish(shown)}")
    renew_release_page(run)
    return EXIT_STATUS[run.verdict.status]
