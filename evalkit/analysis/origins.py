"""Where a RAG system's failures start: in retrieval, or in what the model makes of good passages.

With a recall metric, the report sorts the cases by where they go wrong. A recall under 0.75 points to
retrieval. Above it, a faithfulness under 0.75 points to the model or the prompt. With the local judge, the
level is 0.5.
"""

from typing import Literal, NamedTuple

from evalkit.analysis.run_data import RunData
from evalkit.grading.metrics.definitions import OTHER_NAMES
from evalkit.util.wording import counted

LOW = 0.75
# An entailment model gives degrees of support, and a faithful answer averages less.
LOW_FOR_LOCAL_JUDGE = 0.5
Origin = Literal["retrieval", "model or prompt"]
SIGNS: dict[Origin, str] = {"retrieval": "low recall", "model or prompt": "high recall, low faithfulness"}
_RECALLS = ("context_recall", "string_context_recall", "id_context_recall")


class Origins(NamedTuple):
    recall: str
    low: float
    # The cases that have a recall on both sides.
    cases: int
    baseline: dict[Origin, list[str]]
    candidate: dict[Origin, list[str]]

    def new(self, origin: Origin) -> list[str]:
        known = set(self.baseline[origin])
        return [case_id for case_id in self.candidate[origin] if case_id not in known]

    @property
    def sentence(self) -> str:
        rises = {origin: len(self.candidate[origin]) - len(self.baseline[origin]) for origin in SIGNS}
        has_risen = max(rises.values()) > 0
        main_origin = max(
            SIGNS, key=lambda origin: rises[origin] if has_risen else len(self.candidate[origin])
        )
        before, after = len(self.baseline[main_origin]), len(self.candidate[main_origin])
        if not after:
            return "No case of the candidate has low recall or low faithfulness."
        which = "New failures" if has_risen else "Low recall and faithfulness have not risen. Such failures"
        where = "retrieval" if main_origin == "retrieval" else "the model or the prompt"
        counts = f"{SIGNS[main_origin]} in {after:,} of {counted(self.cases, 'case')}"
        return f"{which} start mostly in {where}: {counts}, against {before:,} for the baseline."


def find_origins(run: RunData) -> Origins | None:
    """None unless the run has a recall metric."""
    results, metrics, evaluator = run.case_results, run.verdict.metrics, run.manifest.evaluator
    low = LOW_FOR_LOCAL_JUDGE if evaluator.judge and not evaluator.has_llm_judge else LOW
    recall = next(
        (name for wanted in _RECALLS for name in metrics if OTHER_NAMES.get(name, name) == wanted), None
    )
    rows = [r for r in results if recall in r.baseline and recall in r.candidate]
    if recall is None or not rows:
        return None

    def origin(scores: dict[str, float]) -> Origin | None:
        if scores[recall] < low:
            return "retrieval"
        return "model or prompt" if scores.get("faithfulness", 1.0) < low else None

    baseline, candidate = (
        {name: [r.case_id for r in rows if origin(getattr(r, side)) == name] for name in SIGNS}
        for side in ("baseline", "candidate")
    )
    return Origins(recall, low, len(rows), baseline, candidate)
