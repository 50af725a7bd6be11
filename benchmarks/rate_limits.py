"""How close a run comes to the least time that a token bucket allows, and how many requests it takes.

Usage: python benchmarks/rate_limits.py [real]

The targets are at most 1.2 times the least time, and at most 1.3 times the requests. A star marks a miss.
The clock is simulated, so the table takes a minute. With `real`, a smaller table takes about five.
"""

import io
import sys
import tempfile
from contextlib import chdir, nullcontext, redirect_stderr

from limited_server import HEADERS, LimitedServer, skipping_waits, token_bucket

import evalkit

LATENCY, TRIP = 0.2, 0.02
MOST_TIME, MOST_REQUESTS = 1.2, 1.3


def measure(rate: float, burst: int, header: str, calls: int) -> tuple[float, float]:
    """The time and the requests, each as a multiple of the least possible."""
    cases = [{"id": str(n), "input": f"Question {n}", "requiredFacts": ["ok"]} for n in range(calls // 2)]
    with LimitedServer(token_bucket(rate, burst), header, LATENCY, TRIP) as server:
        old, new = ({"endpoint": server.url, "model": model} for model in ("old", "new"))
        run = evalkit.evaluate(cases=cases, baseline=old, candidate=new, confirm=False, remember=False)
    assert run.verdict.compared == len(cases)
    return server.seconds / ((calls - burst) / rate + LATENCY + TRIP), len(server.requests) / calls


def main(is_real: bool) -> None:
    rates, bursts = ((5, 20), (1, 5)) if is_real else ((0.5, 5, 20, 50), (1, 2, 5, 20, 60))
    print(f"{'calls':>5} {'rate':>5} {'burst':>5}", *(f"{header:>16}" for header in HEADERS))
    for rate in rates:
        calls = 200 if rate <= 5 else 400
        for burst in bursts:
            cells = []
            for header in HEADERS:
                with nullcontext() if is_real else skipping_waits(), redirect_stderr(io.StringIO()):
                    time, requests = measure(rate, burst, header, calls)
                miss = "*" if time > MOST_TIME or requests > MOST_REQUESTS else " "
                cells.append(f"{time:>8.2f} /{requests:>5.2f}{miss}")
            print(f"{calls:>5} {rate:>5} {burst:>5}", *cells, flush=True)


if __name__ == "__main__":
    if sys.argv[1:] not in ([], ["real"]):
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        main(is_real=len(sys.argv) > 1)
