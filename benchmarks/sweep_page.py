"""The time and size of a large sweep's page: `python benchmarks/sweep_page.py [CASES CANDIDATES WORDS]`."""

import sys
import time
from contextlib import chdir
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from unittest.mock import patch

import evalkit
from evalkit.report.sweep import page


def main(cases: int = 3000, candidates: int = 10, words: int = 60) -> None:
    random = Random(0)
    vocabulary = ["".join(random.choices("etaoinshrdlu", k=random.randint(2, 8))) for _ in range(3000)]

    def side(failing: float) -> dict:
        texts = (" ".join(random.choices(vocabulary, k=words)) for _ in range(cases))
        ends = (" wrong" if random.random() < failing else " right" for _ in range(cases))
        answers = enumerate(map(str.__add__, texts, ends))
        return {"recorded": [{"caseId": f"c{n}", "text": text, "latencyMs": 900} for n, text in answers]}

    def timed(*arguments, render=page.sweep_page):
        start = time.process_time()
        html = render(*arguments)
        print(f"The page: {time.process_time() - start:.1f} s of CPU, {len(html.encode()) / 1e6:.1f} MB")
        return html

    suite = [
        {"id": f"c{n}", "input": f"Question {n}?", "requiredFacts": ["right"], "tags": [f"topic-{n % 20}"]}
        for n in range(cases)
    ]
    sides = {f"model-{n}": side(0.02 + n / 100) for n in range(candidates)}
    kept = Path("sweep.html").absolute()
    with TemporaryDirectory() as folder, chdir(folder), patch.object(page, "sweep_page", timed):
        table = evalkit.sweep(cases=suite, baseline=side(0.05), candidates=sides)
        kept.write_bytes(Path(table.attrs["page"]).read_bytes())
    print(f"In all: {time.process_time():.1f} s of CPU. The page is kept as {kept.name}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
