"""The job of benchmarks/peers.py in pydantic-evals. Arguments: ADDRESS IN_FLIGHT MODEL..."""

import asyncio
import json
import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from openai import AsyncOpenAI, DefaultAioHttpClient
from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import Evaluator, EvaluatorContext
from pydantic_evals.reporting import EvaluationReportAdapter


@dataclass
class Phrases(Evaluator):
    async def evaluate(self, context: EvaluatorContext) -> bool:
        [required], [forbidden] = context.metadata.values()
        return required in context.output and forbidden not in context.output


async def answer(client: AsyncOpenAI, model: str, asked: dict) -> str:
    return (await client.chat.completions.create(model=model, **asked)).choices[0].message.content


async def main(address: str, in_flight: str, *models: str) -> None:
    rows = map(json.loads, Path("../cases.jsonl").read_text().splitlines())
    cases = [Case(name=row["id"], inputs=row["input"], metadata=row["expectations"]) for row in rows]
    dataset, passed = Dataset(name="cases", cases=cases, evaluators=[Phrases()]), 0
    async with AsyncOpenAI(base_url=address, api_key="none", http_client=DefaultAioHttpClient()) as client:
        for model in models:
            task = partial(answer, client, model)
            report = await dataset.evaluate(task, name=model, max_concurrency=int(in_flight), progress=False)
            Path(f"{model}.json").write_bytes(EvaluationReportAdapter.dump_json(report))
            passed += sum(case.assertions["Phrases"].value for case in report.cases)
    Path("passed.txt").write_text(str(passed))


asyncio.run(main(*sys.argv[1:]))
