"""Times each cell of explore.ipynb, and the redrawing of its outputs for a filter, on a made-up run.

Usage: python benchmarks/explore.py [CASES]
"""

import contextlib
import random
import sys
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import nbformat

import evalkit
from evalkit.report import live

NOTEBOOK = Path(__file__).resolve().parents[1] / "notebooks/explore.ipynb"


def make_run(size: int) -> None:
    """Each case has two of 500 tags, and 3% regress."""
    draw, cases, sides = random.Random(0), [], {"baseline": [], "candidate": []}
    for number in range(size):
        tags = [f"tag {draw.randrange(500)}" for _ in range(2)]
        cases.append(
            {"id": f"c{number}", "input": f"{draw.random()}?", "requiredFacts": ["ok"], "tags": tags}
        )
        for side, rows in sides.items():
            text = "no" if side == "candidate" and draw.random() < 0.03 else "ok"
            rows.append({"caseId": f"c{number}", "text": text, "latencyMs": draw.gauss(500, 50)})
    evalkit.evaluate(cases=cases, **{side: {"recorded": rows} for side, rows in sides.items()})


def main(size: int) -> None:
    make_run(size)
    outputs, variables = [], {"display": lambda _: None}
    with patch.object(live, "_display", lambda output, **_: outputs.append(output)):
        for cell in nbformat.read(NOTEBOOK, as_version=4).cells:
            if cell.cell_type == "code":
                started = time.process_time()
                exec(cell.source, variables)
                print(f"{cell.id:12}{time.process_time() - started:6.2f} s of CPU")
    chosen, started = [f"c{number}" for number in range(0, size, 5)], time.process_time()
    for output in outputs:
        output._drawing_of(chosen)
    print(f"Every output, for a fifth of the cases: {time.process_time() - started:.2f} s of CPU")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        main(int(sys.argv[1]) if len(sys.argv) > 1 else 300)
