"""All that the stepper shows of one case, cut down to a given size."""

import shlex
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

from evalkit.analysis.run_data import RunData
from evalkit.privacy.patterns import MARK
from evalkit.records.cases import Case, Check, Expectations, message_text
from evalkit.records.health import HealthFault
from evalkit.records.judgments import Claim, Preference
from evalkit.records.outputs import SIDES, Exchange, Output, Side
from evalkit.records.results import CaseResult
from evalkit.records.trials import Grade
from evalkit.report.labels import amount, metric_label
from evalkit.report.markup import script_json
from evalkit.report.stepper.markdown import Node, NotRendered, markdown_tree, may_be_markdown
from evalkit.report.stepper.overview import ruling
from evalkit.util.encoding import encode, to_json
from evalkit.util.units import money
from evalkit.util.wording import counted, quoted
from evalkit.verdict.evidence.case_evidence import Evidence
from evalkit.verdict.evidence.graded_trial import GradedTrial
from evalkit.verdict.people.decisions import without_withdrawn_rulings

T = TypeVar("T")
# The characters of a text and the items of a list that are kept, from generous to tight.
_LIMITS = ((2_000_000, 1000), (100_000, 200), (20_000, 100), (5000, 40), (1500, 20), (500, 8), (150, 3))
# A trial's outcome is much smaller than its answer, so more trials than answers are kept.
_TRIALS_PER_ANSWER = 10
# Of a side's different answers, so that a case with many trials opens quickly.
_MOST_RENDERED_ANSWERS = 12
# Parsing this much takes about a second, and a page pays that for all of its cases at once.
MOST_MARKDOWN_CHARACTERS = 1_000_000
_PHRASE_CHECKS = ("contains", "icontains", "not-contains", "not-icontains", "phrase", "not-phrase")


class Truncator:
    """Shortens texts and lists. `used` says whether anything was cut."""

    def __init__(self, characters: int, items: int) -> None:
        self.characters, self.items, self.used = characters, items, False

    def text(self, value: Any) -> str:
        """Keeps both ends, since an answer's conclusion is often last."""
        text = value if isinstance(value, str) else "" if value is None else to_json(value)
        if len(text) <= self.characters:
            return text
        self.used, end = True, self.characters // 3
        return f"{text[: 2 * end]} [… {len(text) - 3 * end:,} characters left out …] {text[-end:]}"

    def some(self, items: Sequence[T]) -> Sequence[T]:
        self.used |= len(items) > self.items
        return items[: self.items]


class Details:
    """`most_markdown` is how many characters to render in all. Later answers are only raw."""

    def __init__(self, run: RunData, most_markdown: float = MOST_MARKDOWN_CHARACTERS) -> None:
        self._run, self._markdown_left = run, most_markdown
        self._decisions = {decision.case_id: decision for decision in run.decisions_in_force}
        self._evidence = without_withdrawn_rulings(run.evidence, run.all_decisions, run.manifest.run_id)

    def fitting(self, result: CaseResult, allowance: int) -> str:
        """JSON of the case, shortened just enough to fit in `allowance` bytes, or as far as it can be."""
        for limits in [limits for limits in _LIMITS if limits[0] < allowance] or _LIMITS[-1:]:
            detail = self._detail(result, Truncator(*limits))
            if len(script_json(detail).encode()) <= allowance:
                break
        for side in SIDES:
            for number, answer in enumerate(detail[side]["answers"]):
                for said in answer.get("turns", [answer]):
                    if rendered := self._rendered(said.get("text", ""), number):
                        said["markdown"] = rendered
        return script_json(detail)

    def _rendered(self, text: str, number: int) -> list[Node] | str:
        """The tree of a text's markdown, or why it has none. Empty for plain text."""
        if not may_be_markdown(text):
            return ""
        if number >= _MOST_RENDERED_ANSWERS:
            return f"only {_MOST_RENDERED_ANSWERS} answers of a side are rendered"
        if self._markdown_left <= 0:
            return "to stay quick, this page renders only its first cases"
        try:
            # Markdown could split a secret, which no later search would find.
            tree = markdown_tree(self._run.folder.secrets.hide(text))
        except NotRendered as reason:
            return str(reason)
        self._markdown_left -= len(text)
        return tree

    def _withheld(self, evidence: Evidence) -> str:
        """If redaction took a whole answer or question away, says so, and how to read it."""
        texts = (evidence.case.input.question, *(graded.output.text for graded in evidence.trials))
        if not (self._run.redactor and MARK in texts):
            return ""
        folder = str(self._run.folder)
        manifest = self._run.manifest
        if manifest.stage == "offline" or not (manifest.redaction and manifest.redaction.everything):
            return (
                "Text is withheld here by the run's `redact` rules. Whoever holds the run folder can read it "
                f"in a notebook, with `evalkit.load_run({folder!r}).stepper()`."
            )
        return (
            f"Live text is withheld here. Whoever holds the run folder can read it with `evalkit lab "
            f"{shlex.quote(folder)}`. To have it in reports, set `publish_text: true`."
        )

    def _detail(self, result: CaseResult, cut: Truncator) -> dict[str, Any]:
        evidence = self._evidence[result.case_id]
        case, decision = evidence.case, self._decisions.get(result.case_id)
        has_transcript = any(graded.output.transcript for graded in evidence.trials)
        given = {
            "user's goal": case.input.simulated_user and case.input.simulated_user.goal,
            # Otherwise the transcripts show it.
            "script": not has_transcript and "\n".join(turn.user for turn in case.input.script),
            "variables": case.input.vars,
            "attachments": ", ".join(attachment.path for attachment in case.input.attachments),
            "context references": ", ".join(case.input.context_refs),
            "reference answer": case.expectations.reference,
            "metadata": case.metadata,
        }
        return {
            "outputs": result.outputs_hash,
            "suite": cut.text(case.suite),
            "mustPass": case.must_pass,
            "evidence": result.evidence,
            "confirmed": result.confirmed,
            "fault": cut.text(evidence.fault()) if result.movement == "incomparable" else "",
            "decision": decision and [ruling(decision), cut.text(decision.by), cut.text(decision.note)],
            # A long conversation keeps its end, which is what was answered.
            "messages": [_message(message, cut) for message in cut.some(case.input.messages[::-1])][::-1],
            "given": [[name, cut.text(value)] for name, value in given.items() if value],
            "phrases": _phrases(case, case.expectations, self._run.manifest.evaluator.checks, cut),
            "turnPhrases": [_phrases(case, turn, [], cut) for turn in cut.some(case.input.script)],
            "simulated": bool(case.input.simulated_user),
            "preference": _preference(evidence.preference, cut),
            "means": cut.some(list(_means(result, evidence))),
            **{side: _side(evidence, side, cut) for side in SIDES},
            "withheld": self._withheld(evidence),
            "shortened": cut.used,
        }


def _phrases(
    case: Case, expected: Expectations, shared: list[Check], cut: Truncator
) -> Sequence[tuple[str, str, bool, bool]]:
    """Each phrase to mark: required or forbidden, whether to ignore case, and whether to match words."""
    phrases: list[tuple[str, str, bool, bool]] = []
    if case.grading != "judge":
        phrases += ((fact, "required", True, True) for fact in expected.required_phrases)
        phrases += ((claim, "forbidden", True, True) for claim in expected.forbidden_claims)
    for check in filter(_is_phrase, (*expected.checks, *shared)):
        kind = "forbidden" if check.type.startswith("not-") else "required"
        if check.type.endswith("phrase"):
            texts = check.value if isinstance(check.value, list) else [check.value]
            phrases += ((str(text), kind, True, True) for text in texts)
        else:
            phrases.append((str(check.value), kind, check.ignore_case or "icontains" in check.type, False))
    return cut.some([phrase for phrase in phrases if len(phrase[0]) <= cut.characters])


def opening_trial(trials: list[GradedTrial], side: Side) -> int:
    """The trial to show first: an error, else a baseline pass or a candidate failure."""
    outcomes = [graded.passed for graded in trials]
    return next((outcomes.index(wanted) for wanted in (None, side == "baseline") if wanted in outcomes), 0)


def _is_phrase(check: Check) -> bool:
    return check.type in _PHRASE_CHECKS and not check.extract and not check.path


def _message(message: dict[str, Any], cut: Truncator) -> list[str]:
    calls = f"\n{to_json(message['tool_calls'])}" if message.get("tool_calls") else ""
    return [cut.text(message["role"]), cut.text(message_text(message) + calls)]


def _means(result: CaseResult, evidence: Evidence) -> Iterator[list[str]]:
    is_remembered = any(graded.is_remembered for graded in evidence.baseline)
    for name in dict.fromkeys(("latency_ms", "cost", *result.baseline, *result.candidate)):
        if name != "pass_rate":
            before, after = result.baseline.get(name), result.candidate.get(name)
            change = None if before is None or after is None else after - before
            if is_remembered and before is None and name in ("latency_ms", "ttft_ms"):
                # The trial above shows a time, but times from another run are not compared.
                yield [metric_label(name), "remembered", amount(name, after), "not compared"]
            else:
                cells = amount(name, before), amount(name, after), amount(name, change, "+")
                yield [metric_label(name), *cells]


def _side(evidence: Evidence, side: Side, cut: Truncator) -> dict[str, Any]:
    """Trials point at their answers, so that an answer that was given many times is sent once."""
    graded = evidence.side(side)
    opening = opening_trial(graded, side)
    answers: list[dict[str, Any]] = []
    places: dict[bytes, int] = {}
    trials = []
    for number in sorted(range(len(graded)), key=lambda n: n != opening)[: cut.items * _TRIALS_PER_ANSWER]:
        answer = _answer(graded[number], cut)
        key = encode(answer)
        if key not in places and len(answers) < cut.items:
            places[key] = len(answers)
            answers.append(answer)
        cut.used |= key not in places
        trials.append(_trial(graded[number], number, places.get(key)))
    cut.used |= len(trials) < len(graded)
    return {"count": len(graded), "trials": trials, "answers": answers}


def _trial(graded: GradedTrial, number: int, answer: int | None) -> dict[str, Any]:
    output = graded.output
    trial = {
        "number": number + 1,
        "answer": answer,
        "passed": graded.passed,
        "rerun": graded.trial.rerun or None,
        "remembered": graded.trial.remembered_from,
        "latency": None if output.latency_ms is None else amount("latency_ms", output.latency_ms),
        "cost": None if output.cost is None else money(output.cost),
        "tokens": output.usage and [output.usage.input_tokens, output.usage.output_tokens],
    }
    return {name: value for name, value in trial.items() if value is not None}


def _answer(graded: GradedTrial, cut: Truncator) -> dict[str, Any]:
    output, grade = graded.output, graded.grade
    checks = grade.checks if grade else []
    if len(checks) > cut.items:
        checks = sorted(checks, key=lambda check: check.passed is True)
    answer: dict[str, Any] = {
        "text": cut.text(output.text),
        "error": output.error and cut.text(str(output.error)),
        "finish": cut.text(output.finish_reason),
        "model": cut.text(output.model),
        "checks": [[cut.text(c.name), c.passed, cut.text(c.reason)] for c in cut.some(checks)],
        "health": [[fault.signal, cut.text(_finding(fault))] for fault in graded.health_faults],
        "scores": [[n, amount(n, v)] for n, v in cut.some(list(grade.metrics.items()))] if grade else [],
        "tools": _calls(output, cut),
        "passages": [[cut.text(passage.id), cut.text(passage.text)] for passage in cut.some(output.contexts)],
    }
    if output.transcript:
        turns = [_turn(turn, cut) for turn in cut.some(output.transcript)]
        answer |= {"turns": turns, "length": counted(len(output.transcript), "turn"), "text": "", "tools": []}
    if grade and (found := grade.findings):
        answer |= {"claims": _claims(found.answer, cut), "referenceClaims": _claims(found.reference, cut)}
    if grade:
        answer["remarks"] = [[name, cut.text(text)] for name, text in cut.some(list(_remarks(grade)))]
    return {name: value for name, value in answer.items() if value}


def _calls(output: Output, cut: Truncator) -> list[list[str]]:
    return [
        [cut.text(call.name), cut.text(call.input), cut.text(call.output_summary)]
        for call in cut.some(output.tool_calls)
    ]


def _turn(turn: Exchange, cut: Truncator) -> dict[str, Any]:
    sources = ", ".join(passage.id or quoted(passage.text, 40) for passage in turn.contexts)
    texts = {"user": turn.user, "passages": sources, "text": turn.text}
    return {name: cut.text(text) for name, text in texts.items()} | {"tools": _calls(turn, cut)}


def _finding(fault: HealthFault) -> str:
    return fault.reason if fault.certain else f"{fault.reason} (a guess)"


def _claims(claims: list[Claim], cut: Truncator) -> list[list[Any]]:
    return [
        [cut.text(claim.text), claim.in_passages, claim.passage, claim.in_other] for claim in cut.some(claims)
    ]


def _remarks(grade: Grade) -> Iterator[tuple[str, str]]:
    yield from ((name, f"does not apply: {reason}") for name, reason in grade.inapplicable.items())
    if found := grade.findings:
        yield from (
            (name, f"{score}: {found.reasons.get(name, '')}") for name, score in found.rubrics.items()
        )
        if found.opinions > 1:
            yield "the judge's opinions", f"{found.agreeing} of {found.opinions} agree with this grade"
        if found.questions:
            fits = zip(found.questions, found.question_fit, strict=False)
            questions = " ".join(f"{question} ({fit:.2f})" for question, fit in fits)
            yield "questions that it would answer", questions
        if useful := found.useful_for_reference or found.useful_for_answer:
            numbers = [str(n) for n, is_useful in enumerate(useful, 1) if is_useful]
            yield "useful passages", ", ".join(numbers) or "none"


def _preference(preference: Preference | None, cut: Truncator) -> dict[str, Any] | None:
    if not (preference and preference.winner):
        return None
    earlier = preference.adjudication
    return {
        "winner": preference.winner,
        "regressed": preference.regressed,
        "reason": cut.text(preference.reason),
        "violated": [cut.text(text) for text in cut.some(preference.violated)],
        "ruling": earlier
        and cut.text(f"{earlier.by} ruled on these outputs: {earlier.label}. {earlier.note}"),
    }


def holds_text(evidence: Evidence, wanted: str) -> bool:
    """Whether the id, the conversation or an answer has `wanted`, which is in lower case."""
    asked = map(message_text, evidence.case.input.written_messages)
    answered = (graded.output.text or "" for graded in evidence.trials)
    turns = (f"{t.user}\n{t.text or ''}" for graded in evidence.trials for t in graded.output.transcript)
    return any(wanted in text.lower() for text in (evidence.case.id, *asked, *answered, *turns))
