"""Which run this is, and what an experiment on it has found."""

from evalkit.analysis.run_data import RunData
from evalkit.report.blocks.culprits import culprits as found_culprits
from evalkit.report.labels import movement_counts
from evalkit.report.markup import Block, tag, with_code
from evalkit.util.wording import counted, shorten


def status_line(run: RunData) -> Block:
    manifest, verdict = run.manifest, run.verdict
    sides = " → ".join(shorten(side.name, 60) for side in (manifest.baseline, manifest.candidate))
    counts = movement_counts(verdict.movement)
    pill = tag("span", verdict.status, css=f"ek-pill ek-{verdict.status}")
    moves = f"{counted(len(run.case_results), 'case')}: {counts}." if counts else ""
    return Block.of(
        tag("p", pill, " ", tag("b", sides), " in ", tag("code", str(run.folder))),
        tag("p", moves or " ".join(gate.detail for gate in verdict.reasons)),
        tag("p", verdict.waivers) if verdict.waivers else "",
    )


def culprits(run: RunData) -> Block:
    advice = (
        "No experiment has found a culprit for this run. To run one, set `find_culprits = True` "
        "in the first code cell, and run that cell and this one. It calls the models."
    )
    findings, remarks = found_culprits(run)
    return Block.of(*findings, *remarks) if findings else Block.of(tag("p", with_code(advice)))
