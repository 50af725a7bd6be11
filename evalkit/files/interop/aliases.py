"""The column names for the parts of a case, shared by case files and result files."""

from evalkit.files.interop.risks import RISK_COLUMNS
from evalkit.records.validation import normalize_key

# The likeliest first: where a result file has several of a field's names, it uses the first.
_ALIASES = {
    "id": "case id, id, case, test id, test case id, sample id, example id, question id, prompt id, task id, "
    "item id, doc id, qid",
    "input": "user input, input, question, query, messages, user, message, inquiry, problem, instruction, "
    "prompt, user message, user question",
    "reference": "reference, ground truth, ground truths, expected, expected output, expected answer, "
    "reference answer, ref answer, correct answer, gold answer, gold, target, ideal, expected response, "
    "accepted answer, ideal answer, answer",
    "referenceContexts": "reference contexts, ground truth contexts, reference context, source passage, "
    "source passages",
    "risk": ", ".join(RISK_COLUMNS),
    "tags": "tags, tag, category, categories, subject, topic, domain, dataset, plugin id",
}
# In a case file these are metadata or mean something else: a `user` may be a name, and a `doc id` may repeat.
_RESULTS_ONLY = (
    "case, test case id, sample id, example id, prompt id, task id, item id, doc id, qid, "
    "messages, user, message, inquiry, problem, instruction, ground truths, gold, target, ideal, answer, "
    "category, categories, subject, topic, domain, dataset, plugin id"
)


def case_file_names(field: str) -> list[str]:
    """As the manual spells them."""
    return [name for name in _ALIASES[field].split(", ") if name not in _RESULTS_ONLY.split(", ")]


def result_file_names(field: str) -> list[str]:
    """Normalized, the likeliest first."""
    return [normalize_key(name) for name in _ALIASES[field].split(", ")]
