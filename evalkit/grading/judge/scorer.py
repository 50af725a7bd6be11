"""Asks the judge what the metrics of one answer need, in as few calls as possible."""

import asyncio
from collections.abc import Awaitable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from evalkit.grading.judge import prompts
from evalkit.grading.judge.client import JudgeClient
from evalkit.grading.judge.replies import JudgeError
from evalkit.grading.statements import Statement, in_any_turn
from evalkit.records.cases import Case, message_text
from evalkit.records.conversations import answered_turns
from evalkit.records.judgments import Claim, Findings
from evalkit.records.outputs import Output
from evalkit.systems.thinking import without_thinking

JudgeStep = Literal[
    "answer in passages", "reference in passages", "answer against reference", "questions", "similarity"
]
Rubric = str | dict[str, str]
QUESTIONS_ASKED = 3
PLAIN_SCALE = [1, 2, 3, 4, 5]


@dataclass(frozen=True)
class JudgeRequest:
    """What to ask about one answer."""

    steps: Collection[JudgeStep] = ()
    rubrics: Mapping[str, Rubric] = field(default_factory=dict)
    statements: list[Statement] = field(default_factory=list)
    # The most answers that the trial can have.
    turns: int = 1

    def __bool__(self) -> bool:
        return bool(self.steps or self.rubrics or self.statements)

    def most_calls(self) -> tuple[int, int, int]:
        """The most calls: to an LLM judge per case, to it per answer, and to the embeddings per answer."""
        steps = set(self.steps)
        per_case = int(bool(steps & {"reference in passages", "answer against reference"}))
        per_answer = len(steps & {"answer in passages", "reference in passages", "questions"}) + len(
            self.rubrics
        )
        if steps & {"answer in passages", "answer against reference"}:
            per_answer += 1  # To split the answer into claims.
        numbers = range(self.turns)
        per_answer += len({number for statement in self.statements for number in numbers[statement.turns]})
        return per_case, per_answer, len(steps & {"questions", "similarity"})


class Opinion(NamedTuple):
    """Which of the judge's opinions on an answer is asked for, counting from 0."""

    number: int = 0
    # What is asked again. Everything else keeps the first opinion.
    on: JudgeRequest = JudgeRequest()


def conversation(case: Case) -> list[dict[str, Any]]:
    said = case.input.written_messages
    turns = [{"role": message["role"], "text": message_text(message)} for message in said]
    return turns or [{"role": "user", "text": case.input.vars}]


def scale_of(rubric: Rubric) -> list[int]:
    return PLAIN_SCALE if isinstance(rubric, str) else sorted(map(int, rubric))


def answer_for_judge(output: Output) -> Any:
    """What a judge sees of an output: nothing that tells which system gave it."""
    if output.transcript:
        return [
            {"user": turn.user, "assistant": answer_for_judge(without_thinking(turn))}
            for turn in output.transcript
        ]
    calls = [{"name": call.name, "input": call.input} for call in output.tool_calls]
    return {"text": output.text or "", "tool_calls": calls} if calls else output.text or ""


async def gather_all(*calls: Awaitable[object]) -> list[Any]:
    """Each runs to its end, so that a reply that was paid for is stored even if another is unusable."""
    results = await asyncio.gather(*calls, return_exceptions=True)
    for result in results:
        if isinstance(result, BaseException):
            raise result
    return results


class JudgeScorer:
    """Scores one answer with an LLM judge."""

    def __init__(
        self,
        clients: Mapping[str, JudgeClient],
        case: Case,
        output: Output,
        request: JudgeRequest,
        opinion: Opinion,
    ) -> None:
        self._opinion = opinion
        self._clients, self._case, self._output, self._request = clients, case, output, request
        self._question = output.transcript[-1].user if output.transcript else case.input.question
        self._answer = (output.text or "").strip()
        self._reference = (case.expectations.reference or "").strip()
        self._passages = [passage.text for passage in output.contexts]
        self._found = Findings()

    async def findings(self) -> Findings:
        steps = self._request.steps
        calls = [self._rubric(name, rubric) for name, rubric in self._request.rubrics.items()]
        if "answer in passages" in steps or "answer against reference" in steps:
            calls.append(self._answer_claims())
        if "reference in passages" in steps:
            calls.append(self._retrieval())
        if "questions" in steps:
            calls.append(self._relevancy())
        if "similarity" in steps:
            calls.append(self._similarity())
        if self._request.statements:
            calls.append(self._statements())
        await gather_all(*calls)
        return self._found

    def _opinion_on(self, *steps: JudgeStep) -> int:
        return self._opinion.number if any(step in self._opinion.on.steps for step in steps) else 0

    async def _answer_claims(self) -> None:
        opinion = self._opinion_on("answer in passages")
        if "answer against reference" in self._request.steps:
            reference = await self._reference_claims()
            for claim in reference:
                claim.in_other = 0.0
            if self._answer:
                self._found.answer = await self._compared(reference)
        else:
            self._found.answer = await self._claims(self._answer, opinion)
        if "answer in passages" in self._request.steps:
            self._found.useful_for_answer = await self._in_passages(self._found.answer, opinion)

    async def _retrieval(self) -> None:
        claims, opinion = await self._reference_claims(), self._opinion_on("reference in passages")
        self._found.useful_for_reference = await self._in_passages(claims, opinion)

    async def _reference_claims(self) -> list[Claim]:
        # Split without sight of the answer, so that both sides are measured against the same claims.
        claims = await self._claims(self._reference, opinion=0)
        self._found.reference = self._found.reference or claims
        return self._found.reference

    async def _in_passages(self, claims: list[Claim], opinion: int) -> list[bool]:
        """Marks each claim. Returns whether each passage was of use."""
        for claim in claims:
            claim.in_passages = 0.0
        if claims and any(map(str.strip, self._passages)):
            return await self._support(claims, opinion)
        return [False] * len(self._passages)

    async def _claims(self, text: str, opinion: int) -> list[Claim]:
        if not text:
            return []
        material = {"question": self._question, "text": text}
        reply = await self._clients["judge"].ask(prompts.CLAIMS, material, opinion=opinion)
        return [Claim(claim) for claim in dict.fromkeys(reply.claims) if claim.strip()]

    async def _compared(self, reference: list[Claim]) -> list[Claim]:
        material = {"question": self._question, "answer": self._answer, "reference": self._reference}
        reply = await self._clients["judge"].ask(
            prompts.COMPARED_CLAIMS,
            material | {"reference_claims": _texts(reference)},
            {"in_answer": prompts.exactly(len(reference))},
            opinion=self._opinion_on("answer against reference", "answer in passages"),
        )
        for claim, is_there in zip(reference, reply.in_answer, strict=True):
            claim.in_other = float(is_there)
        # A fact that is said twice counts once.
        verdicts = {item.claim: item.in_reference for item in reply.claims if item.claim.strip()}
        return [Claim(text, in_other=float(is_there)) for text, is_there in verdicts.items()]

    async def _support(self, claims: list[Claim], opinion: int) -> list[bool]:
        passages = [{"number": number, "text": text} for number, text in enumerate(self._passages, start=1)]
        reply = await self._clients["judge"].ask(
            prompts.SUPPORT,
            {"question": self._question, "passages": passages, "claims": _texts(claims)},
            {
                "verdicts": prompts.exactly(len(claims)),
                "useful": prompts.exactly(len(passages)),
                "passage": {"enum": list(range(len(passages) + 1))},
            },
            opinion=opinion,
        )
        for claim, verdict in zip(claims, reply.verdicts, strict=True):
            claim.in_passages = float(verdict.supported)
            if verdict.supported and 1 <= verdict.passage <= len(passages):
                claim.passage = verdict.passage - 1
        return [
            useful and bool(text.strip()) for useful, text in zip(reply.useful, self._passages, strict=True)
        ]

    async def _relevancy(self) -> None:
        def check(reply: prompts.Questions) -> None:
            if not reply.evasive and not any(map(str.strip, reply.questions)):
                raise JudgeError(f"questions: expected {QUESTIONS_ASKED}, got none")

        if self._answer:
            reply = await self._clients["judge"].ask(
                prompts.QUESTIONS,
                {"answer": self._answer},
                {"questions": {"maxItems": QUESTIONS_ASKED}},
                check,
                opinion=self._opinion_on("questions"),
            )
            if not reply.evasive:
                self._found.questions = [question for question in reply.questions if question.strip()]
                self._found.question_fit = await self._cosines(self._question, *self._found.questions)

    async def _similarity(self) -> None:
        self._found.similarity = (
            (await self._cosines(self._reference, self._answer))[0] if self._answer else 0.0
        )

    async def _cosines(self, *texts: str) -> list[float]:
        cosines: list[float] = await self._clients["embeddings"].compute("similarity", list(texts))
        return cosines

    async def _statements(self) -> None:
        """Each answer is judged with what was said before it, on the statements that apply to it."""
        statements, turns = self._request.statements, answered_turns(self._case, self._output)
        numbers = range(len(turns))
        asked = [[s.text for s in statements if number in numbers[s.turns]] for number in numbers]
        found = await gather_all(
            *(self._verdicts(*turn, texts) for turn, texts in zip(turns, asked, strict=True))
        )
        verdicts = list(map(iter, found))
        self._found.statements = [
            in_any_turn({number: next(verdicts[number]) for number in numbers[statement.turns]})
            for statement in statements
        ]

    async def _verdicts(self, case: Case, output: Output, statements: list[str]) -> list[tuple[bool, str]]:
        if not statements:
            return []
        material = {"conversation": conversation(case), "answer": answer_for_judge(without_thinking(output))}
        reply = await self._clients["judge"].ask(
            prompts.STATEMENTS,
            material | {"statements": statements},
            {"verdicts": prompts.exactly(len(statements))},
            opinion=self._opinion.number if self._opinion.on.statements else 0,
        )
        return [(verdict.holds, verdict.reason) for verdict in reply.verdicts]

    async def _rubric(self, name: str, rubric: Rubric) -> None:
        scores = scale_of(rubric)
        material = {
            "rubric": f"{rubric} (1 is worst, 5 is best)" if isinstance(rubric, str) else rubric,
            "scores": scores,
            "conversation": conversation(self._case),
            "reference": self._reference or None,
            "answer": answer_for_judge(self._output),
        }
        opinion = self._opinion.number if name in self._opinion.on.rubrics else 0
        reply = await self._clients["judge"].ask(
            prompts.RUBRIC, material, {"score": {"enum": scores}}, opinion=opinion
        )
        self._found.rubrics[name], self._found.reasons[name] = reply.score, reply.reason


class LocalJudgeScorer(JudgeScorer):
    """With an entailment model: claims are sentences, and each is tested against the other text."""

    async def _claims(self, text: str, opinion: int) -> list[Claim]:
        from evalkit.grading.judge.local import split_claims

        return [Claim(claim) for claim in dict.fromkeys(split_claims(text))]

    async def _compared(self, reference: list[Claim]) -> list[Claim]:
        answer = await self._claims(self._answer, opinion=0)
        for claims, other in ((answer, self._reference), (reference, self._answer)):
            for claim, (support, _) in zip(claims, await self._entailed(claims, [other]), strict=True):
                claim.in_other = support
        return answer

    async def _support(self, claims: list[Claim], opinion: int) -> list[bool]:
        for claim, found in zip(claims, await self._entailed(claims, self._passages), strict=True):
            claim.in_passages, claim.passage = found
        return []

    async def _entailed(self, claims: list[Claim], passages: list[str]) -> list[tuple[float, int | None]]:
        material = {"claims": _texts(claims), "passages": passages, "question": self._question}
        return await self._clients["judge"].compute("entailment", material) if claims else []


def _texts(claims: Iterable[Claim]) -> list[str]:
    return [claim.text for claim in claims]
