"""Times `evalkit try --case` from start to exit, with a model that answers at once.

python benchmarks/try_one_case.py
"""

import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import chdir
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

REPEATS = 7
ANSWER = {"choices": [{"message": {"role": "assistant", "content": "In 30 days."}, "finish_reason": "stop"}]}


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(ANSWER).encode())

    def log_message(self, *_):
        pass


def evalkit(*arguments):
    """What it printed, the seconds that it took, and the seconds of processor time."""
    start, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run([sys.executable, "-m", "evalkit", *arguments], capture_output=True, text=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    used = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return done.stdout, time.perf_counter() - start, used


def write_project(size, baseline, candidate):
    Path("parameters").mkdir()
    rows = (
        {"id": f"c{n}", "input": f"When is refund {n} paid?", "requiredFacts": ["30 days"]}
        for n in range(size)
    )
    Path("cases.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    Path("p.yaml").write_text(
        json.dumps({"cases": "cases.jsonl", "baseline": baseline, "candidate": candidate})
    )
    Path(".gitignore").write_text("outputs\n__pycache__\n")
    Path("app.py").write_text("def answer(question):\n    return 'In 30 days.'\n")
    identity = ["-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.invalid"]
    for words in (
        ["init", "--initial-branch=main"],
        ["add", "--all"],
        [*identity, "commit", "--message=First"],
    ):
        subprocess.run(["git", *words], check=True, capture_output=True)
    Path("app.py").write_text("def answer(question):\n    return 'Within 30 days.'\n")


def main():
    ThreadingHTTPServer.request_queue_size = 128
    server = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url, function = f"http://127.0.0.1:{server.server_port}/v1", {"python": "app:answer"}
    systems = {
        "endpoint": ({"endpoint": url, "model": "m1"}, {"endpoint": url, "model": "m2"}),
        "function, baseline from git": (function | {"git": "main"}, function),
    }
    print(f"Median of {REPEATS}, on {os.cpu_count()} cores: seconds (processor seconds)")
    for name, sides in systems.items():
        for size in (30, 3000):
            with tempfile.TemporaryDirectory() as folder, chdir(folder):
                write_project(size, *sides)
                for remembered in (False, True):
                    if remembered:
                        evalkit("gate", "p.yaml")
                    printed, *times = zip(
                        *(evalkit("try", "p.yaml", "--case", "c7") for _ in range(REPEATS)), strict=True
                    )
                    assert all("PASS  c7" in text and ("Baseline:" in text) == remembered for text in printed)
                    took, used = map(statistics.median, times)
                    memory = "a remembered baseline" if remembered else "nothing remembered"
                    print(f"{took:.2f} ({used:.2f})  {name}, {size:,} cases, {memory}")


if __name__ == "__main__":
    main()
