"""Turns a failure into a case, so that it cannot come back unseen.

The answer becomes `reference`, a source `referenceContexts`, and the origin `metadata.origin`. A case from a
run keeps its id, labels and expectations. The run's redaction rules apply to it, except `everything` on a
shadow or canary run. A typed question or a logged request is written as it is.
"""

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec

from evalkit.files.interop.cases.appending import append_case
from evalkit.files.readers.record_files import read_cases
from evalkit.files.store import RunFolder
from evalkit.privacy import redact_cases
from evalkit.privacy.patterns import MARK
from evalkit.records.cases import Case
from evalkit.records.redaction import Redaction
from evalkit.util.encoding import to_json
from evalkit.util.errors import InputError, Problems, suggest
from evalkit.util.names import normalize_name
from evalkit.util.project import locate
from evalkit.util.secrets import Secrets

Texts = str | Sequence[str]


def add_case(
    file: str | Path,
    question: Any = None,
    *,
    answer: str | None = None,
    origin: str | None = None,
    source: Texts = (),
    must_contain: Texts = (),
    must_not_contain: Texts = (),
    judge: bool = False,
    run: str | Path | None = None,
    case: str | None = None,
    id: str | None = None,
    risk: str | None = None,
    tags: Texts = (),
) -> Case:
    """Add a case to a file, unless one there has the same input.

    Args:
        file: The file of cases.
        question: The input: a text, messages, or a case's whole input.
        run, case: A run's folder and a case's id in it, to take the input from instead.
        answer: The accepted answer. Without `must_contain`, an answer must hold it.
        judge: Whether it may hold `answer` in meaning, and not only as a phrase.
        must_contain, must_not_contain: Phrases.
        source: The passages that back the answer.
        origin: Where the failure was reported, such as a ticket. It is required, as `answer` is.
        id, risk, tags: As in a `Case`.

    Returns:
        The case.

    Example:
        >>> case = evalkit.add_case("reported.jsonl", "Can I pause?", answer="For 3 months", origin="T-7")
        >>> case.expectations.required_facts
        ['For 3 months']
    """
    if (question is None) == (run is None) or (run is None) != (case is None):
        raise InputError("give either a question, or a run with one of its cases")
    path, rules = locate(file), None
    row: dict[str, Any] = {"input": question}
    if run is not None and case is not None:
        row, rules = _from_run(RunFolder(locate(run)), normalize_name(case))
    metadata, expected = row.setdefault("metadata", {}), row.setdefault("expectations", {})
    metadata |= {"origin": origin or metadata.get("origin"), "added": datetime.now(UTC).date().isoformat()}
    answer = answer or expected.get("reference") or ""
    facts, claims = _listed(must_contain) or [answer], _listed(must_not_contain)
    if not answer.strip():
        raise InputError("a new case needs its accepted answer; give it with --answer")
    if not (metadata["origin"] or "").strip():
        raise InputError("a new case needs its origin, such as a ticket; give it with --origin")
    if not all(map(str.strip, (*facts, *claims))):
        raise InputError("a new case may have no empty phrase, which is in every answer")
    expected["reference"] = answer
    more = {"requiredFacts": facts, "forbiddenClaims": claims, "referenceContexts": _listed(source)}
    for part, texts in more.items():
        known = expected.get(part, [])
        expected[part] = known + [text for text in texts if text not in known]
    row["tags"] = [*row.get("tags", ()), *_listed(tags)]
    row |= {key: value for key, value in {"id": id, "risk": risk}.items() if value}
    if judge:
        row["grading"] = "judge"
    new = _validated(row)
    if rules:
        # The run's raw texts are for its owner alone, and a case file goes into git.
        new = redact_cases([new], rules)[0]
        if any(message.get("content") == MARK for message in new.input.written_messages) or rules.everything:
            raise InputError(f"the redaction rules of {run} withhold this case; type its question in instead")
    if Secrets().hide(text := to_json(new)) != text:
        raise InputError("this case holds a secret, or what looks like one; give it without")
    append_case(path, new)
    return new


def _from_run(folder: RunFolder, case_id: str) -> tuple[dict[str, Any], Redaction | None]:
    manifest = folder.manifest()
    cases = {case.id: case for case in folder.cases(manifest)}
    if case_id not in cases:
        raise InputError(f"{folder} has no case {case_id!r}; {suggest(case_id, cases)}")
    row = msgspec.json.decode(to_json(cases[case_id]))
    row["metadata"] = row.get("metadata", {}) | {"origin": f"case {case_id} of run {manifest.run_id}"}
    rules = manifest.redaction
    if manifest.stage != "offline":
        # A rollout's reports withhold every text. Naming one case asks for its text; other rules still apply.
        rules = rules and msgspec.structs.replace(rules, everything=False)
        row["metadata"].pop("requestId", None)
    return row, rules


def _validated(row: dict[str, Any]) -> Case:
    problems = Problems()
    cases, _ = read_cases([row], problems)
    if problems:
        raise InputError(*(problem.replace("cases, row 1", "the new case") for problem in problems))
    return cases[0]


def _listed(texts: Texts) -> list[str]:
    return [texts] if isinstance(texts, str) else list(texts)
