"""What follows a decision on a stage."""

from evalkit.analysis.stored_run import StoredRun
from evalkit.pipeline.release_link import spread_standing


def renew_release_page(run: StoredRun) -> None:
    spread_standing(run.folder)
