"""The stepper's size without a kernel, and the time that a step takes, live and offline.

Usage: python benchmarks/stepper.py sizes
       python benchmarks/stepper.py steps     (needs `chromium` on PATH)
"""

import random
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

import evalkit
from evalkit.analysis.run_data import data_of
from evalkit.workflows.demo_parameters import demo_parameters

sys.path.append(str(Path(__file__).parents[1] / "tests/helpers"))
from page_text import stepper_data

EVALKIT = Path(sys.executable).with_name("evalkit")
WORDS = [f"w{n}rd" for n in range(2000)]
STEPS = 200
# From the key press until the frame with the next case is painted. No step waits for a reader.
TIME_STEPS = """async (steps) => {
  const [app, shown] = [".eks-app", ".eks-case"].map((css) => document.querySelector(css));
  const painted = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  const times = [];
  while (times.length < steps) {
    const [start, last] = [performance.now(), shown.querySelector(".eks-sides")];
    app.dispatchEvent(new KeyboardEvent("keydown", { key: "ArrowRight" }));
    do await painted(); while ([last, null].includes(shown.querySelector(".eks-sides")));
    times.push(performance.now() - start);
  }
  return times;
}"""


def synthetic_run(out: str, cases: int, trials: int = 1, words: int = 80) -> evalkit.Run:
    """One case in ten regresses, and the candidate words a fifth of every answer differently."""
    draw = random.Random(0)
    rows, baseline, candidate = [], [], []
    for n in range(cases):
        question = " ".join(draw.choices(WORDS, k=20))
        rows.append({"id": f"c{n}", "input": question, "requiredFacts": ["right"], "tags": [f"t{n % 20}"]})
        for trial in range(trials):
            said = draw.choices(WORDS, k=words)
            changed = [draw.choice(WORDS) if draw.random() < 0.2 else word for word in said]
            shared = {"caseId": f"c{n}", "trial": trial, "latencyMs": draw.uniform(300, 900)}
            baseline.append({**shared, "text": " ".join([*said, "right"])})
            candidate.append({**shared, "text": " ".join([*changed, "right" if n % 10 else "wrong"])})
    sides = {"baseline": {"recorded": baseline}, "candidate": {"recorded": candidate}}
    return evalkit.evaluate({"cases": rows, **sides, "repeats": trials}, out=out)


def runs_to_size() -> Iterator[tuple[str, evalkit.Run]]:
    yield "the demo", evalkit.evaluate(demo_parameters(), out="demo")
    yield "3,000 cases", synthetic_run("medium", 3000)
    run = synthetic_run("markdown", 1500, words=300)
    for one in data_of(run).evidence.values():
        for graded in one.trials:
            graded.output.text = re.sub(r"(\w+) ((?:\w+ ){14})", r"\n- **\1** \2", graded.output.text or "")
    yield "1,500 cases, 2,200 characters of markdown a side", run
    yield "100,000 cases", synthetic_run("many", 100_000, words=10)
    yield "300 cases, 80 trials a side", synthetic_run("repeated", 300, trials=80)
    run, text = synthetic_run("long", 500), "many words " * 136_364
    # Lengthened in memory, which spares the disk 1.5 GB.
    for one in data_of(run).evidence.values():
        for graded in one.baseline + one.candidate:
            graded.output.text = text
    yield "500 cases, answers of 1.5 MB", run


def sizes() -> None:
    for name, run in runs_to_size():
        stepper, start = run.stepper(), time.process_time()
        html = stepper._repr_mimebundle_()[0]["text/html"]
        seconds, kept = time.process_time() - start, len(stepper_data(html)[1])
        print(f"{name}: {len(html.encode()) / 1e6:.2f} MB, {kept:,} cases kept, {seconds:.2f} s of CPU")


def time_steps(page: Page, name: str, address: str) -> None:
    page.goto(f"{address}#case=c0")
    page.wait_for_selector(".eks-sides")
    # For the charts to be drawn, which is no part of a step.
    page.wait_for_timeout(5000)
    tools = page.context.new_cdp_session(page)
    tools.send("Performance.enable", {"timeDomain": "threadTicks"})
    times = page.evaluate(TIME_STEPS, STEPS)
    metrics = {metric["name"]: metric["value"] for metric in tools.send("Performance.getMetrics")["metrics"]}
    median, high = statistics.median(times), statistics.quantiles(times, n=20)[-1]
    print(f"{name}: median {median:.0f} ms, 95th percentile {high:.0f} ms, slowest {max(times):.0f} ms")
    print(f"  the page's own CPU time: {metrics['TaskDuration'] * 1000 / STEPS:.0f} ms a step")


def steps() -> None:
    run = synthetic_run("run", 10_000)
    subprocess.run([EVALKIT, "report", "run"], check=True, stdout=subprocess.DEVNULL)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        page.set_default_timeout(120_000)
        time_steps(page, "offline", (run.path / "report.html").as_uri())
        with subprocess.Popen([EVALKIT, "lab", "run", "--no-browser"], stdout=subprocess.PIPE) as lab:
            try:
                address = next(line for line in lab.stdout or () if line.startswith(b"Ready at"))
                time_steps(page, "JupyterLab", address.split()[-1].decode())
            finally:
                lab.terminate()


if __name__ == "__main__":
    measure = {"sizes": sizes, "steps": steps}.get(sys.argv[-1]) or sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        measure()
