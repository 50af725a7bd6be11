"""The job of benchmarks/peers.py in Ragas. Arguments: ADDRESS IN_FLIGHT MODEL..."""

import asyncio
import json
import sys
from pathlib import Path

from openai import AsyncOpenAI, DefaultAioHttpClient
from ragas import Dataset, experiment
from ragas.metrics.collections import StringPresence


async def main(address: str, in_flight: str, *models: str) -> None:
    cases = Dataset(
        "cases",
        "local/jsonl",
        root_dir=".",
        data=list(map(json.loads, Path("../cases.jsonl").read_text().splitlines())),
    )
    slots, presence = asyncio.Semaphore(int(in_flight)), StringPresence()

    @experiment()
    async def answer(case: dict, model: str) -> dict:
        async with slots:
            reply = await client.chat.completions.create(model=model, messages=case["input"]["messages"])
        text, [required], [forbidden] = reply.choices[0].message.content, *case["expectations"].values()
        has = [(await presence.ascore(reference=word, response=text)).value for word in (required, forbidden)]
        return {"id": case["id"], "text": text, "passed": has == [1, 0]}

    async with AsyncOpenAI(base_url=address, api_key="none", http_client=DefaultAioHttpClient()) as client:
        rows = [row for model in models for row in await answer.arun(cases, name=model, model=model)]
    Path("passed.txt").write_text(str(sum(row["passed"] for row in rows)))


asyncio.run(main(*sys.argv[1:]))
