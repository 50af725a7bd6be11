"""Reads what lm-evaluation-harness writes with --log_samples: a row for each document and filter.

evalkit reads `samples_*.jsonl`, the `results_*.json` beside them, or a folder. A system is a model, and a
case is a document, with its `id` or else `doc_id`. Its fields give the labels. The metric's value is the
grade. The harness gives one grade for all repeats, so they are one trial, except with `--scorer none`.

lm-eval's corpus metrics, such as perplexity and BLEU, give no value for a single document. The verdict names
them.
"""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from evalkit.files.interop.results.case_fields import as_messages, case_labels, question_key
from evalkit.files.interop.results.logs import Log
from evalkit.files.interop.results.model import (
    LOWER_IS_BETTER,
    NO_SCORER,
    ReadOptions,
    Results,
    Row,
    ScorerGrade,
    new_row,
)
from evalkit.files.interop.results.risk_ratings import ratings_in
from evalkit.files.interop.results.values import as_answer, canonical_text, fingerprint
from evalkit.files.readers.rows import read_document
from evalkit.records.cases import last_question
from evalkit.util.project import display_path
from evalkit.util.wording import listing

Json = dict[str, Any]
_FILE_NAME = re.compile(r"samples_(.+)_(\d{4}-\d\d-\d\dT[\d.-]+)\.jsonl?")
_NOT_METRICS = ("doc_id", "target", "filter", "doc_hash", "prompt_hash", "target_hash")


def is_sample(row: Any) -> bool:
    return isinstance(row, dict) and {"doc_id", "doc", "resps"} <= row.keys()


def is_totals(document: Any) -> bool:
    return isinstance(document, dict) and {"results", "configs", "versions"} <= document.keys()


def samples_beside(totals: Path) -> list[Path]:
    time = totals.stem.removeprefix("results_")
    return [path for path in sorted(totals.parent.glob("samples_*.jsonl")) if path.stem.endswith(f"_{time}")]


def read(samples: Sequence[tuple[str, Json]], path: Path, reading: ReadOptions) -> Log:
    label, named = display_path(path), _FILE_NAME.fullmatch(path.name)
    task, time = named.groups() if named else ("", "")
    totals_file = path.with_name(f"results_{time}.json")
    totals = read_document(totals_file)[0] if totals_file.exists() else {}
    model = canonical_text(totals.get("model_name") or (path.parent.name if named else path.stem))
    ids, seen, rows = _ids([sample for _, sample in samples]), Counter[Any](), list[Row]()
    for where, sample in samples:
        doc, requests = sample["doc"], _requests(sample)
        prompt = as_messages(requests[0][0][0] if isinstance(requests[0][0], list) else requests[0][0])
        key = question_key(doc)
        case = {
            "id": ids[sample["doc_id"]],
            "input": as_messages(doc[key]) if key else prompt,
            "reference": canonical_text(sample.get("target", "")) or None,
            **case_labels({name: value for name, value in doc.items() if name not in (key, "id")}),
        }
        # Older rows do not name their filter, so it gets a number.
        seen[sample["doc_id"]] += 1
        answers = _answers(sample, requests)
        # The harness gives one grade for all of a document's responses, which is one trial's evidence.
        kept = answers if NO_SCORER in reading.scorers else answers[:1]
        metadata = {"filtered": sample.get("filtered_resps"), "otherResponses": answers[len(kept) :]}
        rows += (
            new_row(
                where, model, case, {"trial": trial, "text": answer, "metadata": metadata},
                marks=dict(_marks(sample, totals, task)),
                asked=fingerprint(doc),
                expected=fingerprint(sample.get("target", "")),
                wordings=[last_question(prompt), *(v for v in doc.values() if isinstance(v, str))],
                ratings=ratings_in(doc),
                filter=canonical_text(sample.get("filter") or seen[sample["doc_id"]]),
            )
            for trial, answer in enumerate(kept)
        )  # fmt: skip
    notes, gaps = [], []
    if any(row.output.metadata["otherResponses"] for row in rows):
        notes.append("lm-eval grades a document once, however often it was repeated, so each is one trial.")
    if len(seen) < (planned := totals.get("n-samples", {}).get(task, {}).get("effective", 0)):
        gaps.append(f"{label} holds only {len(seen):,} of the {planned:,} documents that its run scored")
        notes.append(f"{gaps[0]}.")
    if left_out := [name for name in samples[0][1].get("metrics") or () if not _is_graded(name, rows)]:
        notes.append(f"Not compared, as lm-eval gives no value for a single document: {listing(left_out)}.")
    results = Results(label, "lm-eval", rows, {model: {"model": model}}, notes, gaps=gaps)
    directions = totals.get("higher_is_better", {}).get(task, {})
    results.higher_is_better = {canonical_text(name) for name, is_higher in directions.items() if is_higher}
    return Log(results, task, time, f"{path.parent.name}/{time}")


def _is_graded(metric: str, rows: Sequence[Row]) -> bool:
    return any(name.removesuffix(LOWER_IS_BETTER) == canonical_text(metric) for name in rows[0].marks)


def _ids(samples: Sequence[Json]) -> dict[Any, Any]:
    """The documents' own ids if they have them, since `doc_id` is only a position."""
    own = {sample["doc_id"]: sample["doc"].get("id") for sample in samples}
    usable = {value for value in own.values() if isinstance(value, str | int) and value != ""}
    return own if len(usable) == len(own) else {doc_id: doc_id for doc_id in own}


def _requests(sample: Json) -> list[list[Any]]:
    given = sample.get("arguments") or [[""]]
    return [list(request.values()) for request in given.values()] if isinstance(given, dict) else given


def _answers(sample: Json, requests: list[list[Any]]) -> list[str]:
    responses = sample["resps"]
    if not isinstance(responses[0][0], list):
        return [as_answer(response) or "" for response in responses[0]]
    # A task with choices asks how likely each is. The likeliest is the answer.
    likelihoods = [float(response[0][0]) for response in responses]
    if len(likelihoods) == 1:
        return [f"log-likelihood {likelihoods[0]:g}"]
    return [canonical_text(requests[likelihoods.index(max(likelihoods))][1])]


def _marks(sample: Json, totals: Json, task: str) -> Iterator[tuple[str, ScorerGrade]]:
    listed = totals.get("configs", {}).get(task, {}).get("metric_list") or ()
    aggregations = {metric.get("metric"): metric.get("aggregation") for metric in listed}
    others = (key for key in sample if key not in _NOT_METRICS)
    for name in sample.get("metrics") or [key for key in others if isinstance(sample[key], int | float)]:
        value = sample.get(name)
        # For perplexity, BLEU and the like, a row holds an ingredient of the total, and no grade.
        if name == "perplexity" or aggregations.get(name) == "perplexity" or isinstance(value, list | dict):
            continue
        is_lower = totals.get("higher_is_better", {}).get(task, {}).get(name) is False
        number = float(value) if isinstance(value, int | float) and math.isfinite(value) else None
        reason = f"{name} is {value}, for {canonical_text(sample.get('filtered_resps'))[:200]}"
        suffix = LOWER_IS_BETTER if is_lower else ""
        yield canonical_text(name) + suffix, ScorerGrade(number, reason=reason)
