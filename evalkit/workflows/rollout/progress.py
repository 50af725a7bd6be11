"""A release's three stages in one line."""

from evalkit.analysis.run_data import RunData
from evalkit.records.stages import STAGE_NAMES, STAGES
from evalkit.report.markup import Block, tag
from evalkit.verdict.stage_statuses import release_of, release_status_of


def stages(run: RunData) -> Block:
    """Each stage with its current status. Empty for a release that has had no other stage."""
    statuses = {run.manifest.stage: run.verdict.status}
    run_ids = {run.manifest.stage: run.manifest.run_id}
    if release := release_of(run.folder):
        release_status = release_status_of(release, run.verdict)
        statuses |= release_status.statuses
        run_ids |= {stage: state.run_id for stage, state in release_status.current.items()}
    if statuses.keys() == {"offline"}:
        return Block.of()
    steps = []
    for number, stage in enumerate(STAGES, start=1):
        if stage in statuses:
            status = tag("span", statuses[stage], css=f"ek-pill ek-{statuses[stage]}")
            about = f"Run {run_ids[stage]}"
        else:
            status = tag("span", "not run", css="ek-muted")
            about = "None is linked to this run"
        name = tag("b", f"{number}. {STAGE_NAMES[stage].capitalize()}")
        steps.append(tag("div", name, " ", status, title=about))
    return Block.of(tag("div", *steps, css="ek-stages"))
