"""Seeded inputs of any size, and a quick server that stands in for the systems and the judge.

Usage: python benchmarks/workload.py SECONDS_A_CALL     (prints the server's address)
"""

import asyncio
import csv
import json
import random
import subprocess
import sys
import time
import urllib.request
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

WORDS = [f"w{n}rd" for n in range(5000)]
SIDES = ("baseline", "candidate")


class Shape(NamedTuple):
    words: int
    tags: int


SHAPES = {"short": Shape(15, 5), "long": Shape(250, 500)}


def write_inputs(cases: int, shape: Shape, seed: int = 0) -> None:
    """cases.jsonl, and each side's outputs as JSON Lines and as CSV. One case in 25 regresses."""
    draw = random.Random(seed)
    rows: dict[str, list[dict[str, Any]]] = {name: [] for name in ("cases", *SIDES)}
    for n in range(cases):
        tags = sorted({f"t{draw.randrange(shape.tags)}" for _ in range(3)})
        asked = {"messages": [{"role": "user", "content": " ".join([f"q{n}", *draw.choices(WORDS, k=15)])}]}
        expectations = {"requiredFacts": ["right"], "forbiddenClaims": ["never"]}
        risk = ("high", "medium", "medium", "low", "low")[n % 5]
        rows["cases"].append(
            {"id": f"c{n}", "risk": risk, "tags": tags, "input": asked, "expectations": expectations}
        )
        for side in SIDES:
            ending = "wrong" if side == "candidate" and n % 25 == 0 else "right"
            text = " ".join([*draw.choices(WORDS, k=shape.words), ending])
            measured = {"finishReason": "stop", "latencyMs": round(draw.lognormvariate(6, 0.4))}
            rows[side].append({"caseId": f"c{n}", "text": text, **measured})
    for name, records in rows.items():
        Path(f"{name}.jsonl").write_text("".join(f"{json.dumps(record)}\n" for record in records))
    for side in SIDES:
        with Path(f"{side}.csv").open("w", newline="") as file:
            graded = ([row["caseId"], row["text"], row["text"].endswith("right")] for row in rows[side])
            csv.writer(file).writerows([["id", "answer", "pass"], *graded])


@contextmanager
def server(seconds_a_call: float = 0) -> Iterator[str]:
    with subprocess.Popen(
        [sys.executable, __file__, str(seconds_a_call)], stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            yield next(iter(process.stdout or ())).strip()
        finally:
            process.terminate()


def spans(address: str) -> list[tuple[str, int, float, float]]:
    """Each call since the last look: its model, how often that was asked it before, its start and end."""
    with urllib.request.urlopen(f"{address}/spans") as reply:
        return [tuple(span) for span in json.load(reply)]


def gets_worse(question: str) -> bool:
    """Whether a model with `-worse` in its name fails it, as it does one question in 25."""
    return zlib.crc32(question.encode()) % 25 == 0


async def _serve(seconds_a_call: float) -> None:
    from aiohttp import web

    calls, asked, draw = [], Counter[tuple[str, str]](), random.Random(0)

    async def chat(request: web.Request) -> web.Response:
        start, body = time.monotonic(), await request.json()
        model, question = body["model"], body["messages"][-1]["content"]
        earlier = asked[model, question]
        asked[model, question] += 1
        await asyncio.sleep(seconds_a_call)
        if model == "judge":
            text = json.dumps({"reason": "It is clear.", "score": 4})
        else:
            # With `-flaky`, one case in seven passes only three times in five.
            fails = "flaky" in model and zlib.crc32(question.encode()) % 7 == 0 and draw.random() < 0.4
            fails = fails or ("worse" in model and gets_worse(question))
            text = " ".join([*draw.choices(WORDS, k=int(model.split("-")[0])), "wrong" if fails else "right"])
        calls.append((model, earlier, start, time.monotonic()))
        return web.json_response({"choices": [{"message": {"content": text}, "finish_reason": "stop"}]})

    async def report(_: web.Request) -> web.Response:
        reply = web.json_response(calls)
        calls.clear()
        asked.clear()
        return reply

    app = web.Application()
    app.add_routes([web.post("/chat/completions", chat), web.get("/spans", report)])
    await (runner := web.AppRunner(app, access_log=None)).setup()
    await web.TCPSite(runner, "127.0.0.1", 0, backlog=1024).start()
    print(f"http://127.0.0.1:{runner.addresses[0][1]}", flush=True)
    await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(_serve(float(sys.argv[1])))
