"""The metrics that evalkit computes itself: what each needs, and its formula.

The definitions are those of Ragas, whose names for them work too.

Metric:
    faithfulness: The share of the answer's claims that its passages support. An answer with claims and no
        passages scores 0. Leaving things out does not lower it.
    response_relevancy: The mean cosine of the question with three questions that the judge writes from the
        answer alone. An evasive answer scores 0. It needs `embeddings` too.
    context_precision: The average precision, by rank, of the passages that help to reach the `reference`, or
        the answer if there is none.
    context_utilization: The same, always against the answer.
    context_recall: The share of the reference's claims that the passages support.
    factual_precision: The share of the answer's claims that the reference supports.
    factual_recall: The share of the reference's claims that the answer supports.
    factual_correctness: The F1 of those two. It is 1 if neither text makes a claim.
    id_context_precision, id_context_recall: The shared passage ids, over those retrieved or those wanted.
    string_context_precision, string_context_recall: Average precision and recall, where passages match from a
        Levenshtein similarity of 0.5.
    exact_match, string_presence: 1 if the answer is, or holds, the reference, letter for letter.
    bleu, rouge, rouge1: BLEU, and the F-measure of ROUGE-L or ROUGE-1, from 0 to 1.
    embedding_similarity: The cosine of the answer with the reference.

Unlike Ragas 0.4, evalkit counts verdicts against claims, rounds nothing, counts factual recall over the
reference's claims alone, scores BLEU on the whole text, and uses one cut-off for both string metrics.
"""

from collections.abc import Callable, Iterable, Sequence
from difflib import get_close_matches
from statistics import fmean
from typing import Any, Literal, NamedTuple

from evalkit.grading.judge.scorer import JudgeStep
from evalkit.grading.matching.words import normalize
from evalkit.grading.metrics import overlap
from evalkit.records.cases import Case
from evalkit.records.judgments import Findings
from evalkit.records.outputs import Output
from evalkit.records.parameters import Metric
from evalkit.records.results import STANDARD_METRICS

# Two passages count as the same from this similarity on, as in Ragas.
SAME_PASSAGE = 0.5
# Names that results.parquet already uses after `baseline_` and `candidate_`.
_RESERVED_NAMES = {*STANDARD_METRICS, "pass", "passes", "trials", "output_hash"}


class DoesNotApply(Exception):
    """The metric has nothing to measure in this trial, which is neither a score nor a failure to score."""


class Sample(NamedTuple):
    case: Case
    output: Output
    found: Findings

    @property
    def answer(self) -> str:
        return normalize(self.output.text or "")

    @property
    def reference(self) -> str:
        return normalize(self.case.expectations.reference or "")

    @property
    def passages(self) -> list[str]:
        passages = self.output.contexts
        if any(passage.id for passage in passages) and not any(passage.text.strip() for passage in passages):
            raise DoesNotApply("the passages have ids and no text")
        return [passage.text for passage in passages]

    @property
    def passage_ids(self) -> set[str]:
        if not all(passage.id for passage in self.output.contexts):
            raise DoesNotApply("a passage has no id")
        return {normalize(passage.id or "") for passage in self.output.contexts}


def reference_ids(case: Case) -> set[str]:
    listed = (
        context.get("id") for context in case.expectations.reference_contexts if isinstance(context, dict)
    )
    return set(
        map(normalize, [str(context) for context in listed if context is not None] or case.input.context_refs)
    )


def reference_passages(case: Case) -> list[str]:
    listed = (
        context.get("text") if isinstance(context, dict) else context
        for context in case.expectations.reference_contexts
    )
    return [context for context in listed if isinstance(context, str) and context.strip()]


def _reference(case: Case) -> str:
    return (case.expectations.reference or "").strip()


# What a case must have for a metric to apply to it.
CASE_FIELDS: dict[str, Callable[[Case], Any]] = {
    "reference": _reference,
    "question": lambda case: case.input.question.strip(),
    "referenceContexts with text": reference_passages,
    "referenceContexts with ids, or contextRefs": reference_ids,
}


def _mean_support(supports: Iterable[float | None], whose: str) -> float:
    if not (known := [support or 0.0 for support in supports]):
        raise DoesNotApply(f"the {whose} makes no claim")
    return fmean(known)


def _faithfulness(sample: Sample) -> float:
    _ = sample.passages
    return _mean_support((claim.in_passages for claim in sample.found.answer), "answer")


def _context_recall(sample: Sample) -> float:
    _ = sample.passages
    return _mean_support((claim.in_passages for claim in sample.found.reference), "reference")


def average_precision(relevant: Sequence[bool]) -> float:
    """The mean, over the relevant passages, of the precision down to each one's rank."""
    ranks = [rank for rank, is_relevant in enumerate(relevant, start=1) if is_relevant]
    return fmean(hits / rank for hits, rank in enumerate(ranks, start=1)) if ranks else 0.0


def _context_utilization(sample: Sample) -> float:
    _faithfulness(sample)
    return average_precision(sample.found.useful_for_answer)


def _context_precision(sample: Sample) -> float:
    if not _reference(sample.case):
        return _context_utilization(sample)
    _context_recall(sample)
    return average_precision(sample.found.useful_for_reference)


def _factual_precision(sample: Sample) -> float:
    return _mean_support((claim.in_other for claim in sample.found.answer), "answer")


def _factual_recall(sample: Sample) -> float:
    return _mean_support((claim.in_other for claim in sample.found.reference), "reference")


def _factual_f1(sample: Sample) -> float:
    if not sample.found.reference:
        # Where the right answer is "I don't know", only an answer without claims is right.
        return _factual_precision(sample) if sample.found.answer else 1.0
    precision, recall = _factual_precision(sample) if sample.found.answer else 0.0, _factual_recall(sample)
    return 2 * precision * recall / (precision + recall) if precision + recall else 0.0


def _id_precision(sample: Sample) -> float:
    retrieved = sample.passage_ids
    return len(retrieved & reference_ids(sample.case)) / len(retrieved) if retrieved else 0.0


def _id_recall(sample: Sample) -> float:
    wanted = reference_ids(sample.case)
    return len(sample.passage_ids & wanted) / len(wanted)


def _matched(passages: list[str], among: list[str]) -> list[bool]:
    return [
        any(overlap.passage_similarity(passage, other) >= SAME_PASSAGE for other in among)
        for passage in passages
    ]


class Definition(NamedTuple):
    formula: Callable[[Sample], float]
    # What the case must have: a key of CASE_FIELDS.
    case_field: str | None = None
    step: JudgeStep | None = None
    # Whether a local judge can give it.
    is_local: bool = True
    about: Literal["answer", "grounding", "retrieval"] = "answer"

    @property
    def needs_judge(self) -> bool:
        return self.step not in (None, "similarity")

    def step_for(self, case: Case) -> JudgeStep | None:
        if self.step == "reference in passages" and not _reference(case):
            return "answer in passages"
        return self.step


_IDS, _TEXTS = "referenceContexts with ids, or contextRefs", "referenceContexts with text"
DEFINITIONS = {
    "faithfulness": Definition(_faithfulness, None, "answer in passages", about="grounding"),
    "response_relevancy": Definition(
        lambda s: fmean(s.found.question_fit or [0]), "question", "questions", False
    ),
    "context_precision": Definition(_context_precision, None, "reference in passages", False, "retrieval"),
    "context_utilization": Definition(_context_utilization, None, "answer in passages", False, "retrieval"),
    "context_recall": Definition(_context_recall, "reference", "reference in passages", about="retrieval"),
    "factual_correctness": Definition(_factual_f1, "reference", "answer against reference"),
    "factual_precision": Definition(_factual_precision, "reference", "answer against reference"),
    "factual_recall": Definition(_factual_recall, "reference", "answer against reference"),
    "id_context_precision": Definition(_id_precision, _IDS, about="retrieval"),
    "id_context_recall": Definition(_id_recall, _IDS, about="retrieval"),
    "string_context_precision": Definition(
        lambda s: average_precision(_matched(s.passages, reference_passages(s.case))),
        _TEXTS,
        about="retrieval",
    ),
    "string_context_recall": Definition(
        lambda s: fmean(_matched(reference_passages(s.case), s.passages)), _TEXTS, about="retrieval"
    ),
    "exact_match": Definition(lambda s: float(s.answer == s.reference), "reference"),
    "string_presence": Definition(lambda s: float(s.reference in s.answer), "reference"),
    "bleu": Definition(lambda s: overlap.bleu(s.answer, s.reference), "reference"),
    "rouge": Definition(lambda s: overlap.rouge(s.answer, s.reference, "rougeL"), "reference"),
    "rouge1": Definition(lambda s: overlap.rouge(s.answer, s.reference, "rouge1"), "reference"),
    "embedding_similarity": Definition(lambda s: s.found.similarity or 0.0, "reference", "similarity"),
}
# What Ragas calls them.
OTHER_NAMES = {
    "answer_relevancy": "response_relevancy",
    "id_based_context_precision": "id_context_precision",
    "id_based_context_recall": "id_context_recall",
    "non_llm_context_precision_with_reference": "string_context_precision",
    "non_llm_context_recall": "string_context_recall",
    "string_present": "string_presence",
    "bleu_score": "bleu",
    "rouge_score": "rouge",
    "semantic_similarity": "embedding_similarity",
}


def metric_name(score: str) -> str:
    """The name under which a score is reported."""
    return f"{score}_score" if score in _RESERVED_NAMES else normalize(score)


def definition_of(metric: Metric) -> Definition | None:
    """None unless it is a built-in metric. A user's function may have the name of one."""
    if metric.python is not None:
        return None
    return DEFINITIONS.get(OTHER_NAMES.get(metric.name, metric.name))


def misspelling_of(name: str) -> list[str]:
    """The built-in metric whose name is very close to an unknown name, if there is one."""
    known = [*DEFINITIONS, *OTHER_NAMES]
    return [] if name in known else get_close_matches(name.lower(), known, 1, 0.85)
