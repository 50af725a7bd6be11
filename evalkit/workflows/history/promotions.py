"""Which runs' candidates were promoted."""

from collections.abc import Iterable
from contextlib import suppress

from evalkit.files.store.catalog import CatalogedRun
from evalkit.records.approval import APPROVED_FILE, PROMOTION_FILE, Promotion
from evalkit.util.errors import InputError
from evalkit.util.project import output_path
from evalkit.workflows.baseline.approved import read_approved_file


def promotions(runs: Iterable[CatalogedRun]) -> dict[str, str]:
    """When and by whom, by run id. A record that cannot be read marks no run."""
    found: list[Promotion | None] = []
    for run in runs:
        with suppress(InputError):
            found.append(run.folder.read(PROMOTION_FILE, Promotion))
    # The folder that was promoted may have been a downloaded copy of the one that is read here.
    if (approved := output_path(APPROVED_FILE)).is_file():
        with suppress(InputError):
            found.append(read_approved_file(approved, Promotion))
    return {each.run_id: f"{each.time[:10]} by {each.by}" for each in found if each}
