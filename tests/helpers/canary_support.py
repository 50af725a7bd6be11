"""Made-up traffic for the canary's tests: logs, and servers that count as vLLM does."""

import time
from datetime import UTC, datetime

import numpy as np
from support import MockServer, write_lines

BOUNDS = (0.3, 0.5, 1.0, 2.5, 5.0, 10.0, float("inf"))


def requests(count, errors=0.01, cut_off=0.02, slowed=1.0, ago=None, without=(), seed=0):
    """Output records. With `ago`, they are spread over the minute that ended so many seconds ago."""
    random, rows = np.random.default_rng([seed, count]), []
    end = time.time() - (ago or 0)
    for number, (chance, latency) in enumerate(
        zip((random.permutation(count) + 0.5) / count, random.lognormal(7, 0.5, count), strict=True)
    ):
        row = {"caseId": f"r{seed}-{number}", "latencyMs": round(latency * slowed)}
        finish = "length" if chance > 1 - cut_off else "stop"
        row |= {"error": "timeout"} if chance < errors else {"text": "private words", "finishReason": finish}
        if ago is not None:
            row["time"] = datetime.fromtimestamp(end - 60 + 60 * number / count, UTC).isoformat()
        rows.append({key: value for key, value in row.items() if key not in without})
    return rows


def logs(old, new, **settings):
    sides = {"baseline": write_lines("production.jsonl", old), "candidate": write_lines("canary.jsonl", new)}
    return {side: {"recorded": path} for side, path in sides.items()} | {"canary": settings}


class Vllm(MockServer):
    def __init__(self):
        super().__init__()
        self.address = f"127.0.0.1:{self.server_port}"
        self.metrics = f"http://{self.address}/metrics"
        self.waiting = 0
        self.restart()
        self.reply = lambda _: (200, self.text.encode(), {"Content-Type": "text/plain; version=0.0.4"})

    def restart(self):
        self.started = getattr(self, "started", 1.7e9) + 100
        self.finished, self.statuses = dict.fromkeys(("stop", "length", "abort"), 0), {}
        self.times = {
            "e2e_request_latency": np.zeros(len(BOUNDS)),
            "request_queue_time": np.zeros(len(BOUNDS)),
        }
        self.serve(0)

    def serve(self, count, errors=0, cut_off=0, queued=0.01, hung_up=0):
        """Errors are replies with status 500, whose counter appears with the first of them."""
        answered = count - errors - hung_up
        self.finished["stop"] += answered - cut_off
        self.finished["length"] += cut_off
        for status, more in (("2xx", answered + hung_up), ("5xx", errors)):
            if more:
                self.statuses[status] = self.statuses.get(status, 0) + more
        seconds = np.linspace(0.4, 3, answered)
        self.times["e2e_request_latency"] += [(seconds <= bound).sum() for bound in BOUNDS]
        self.times["request_queue_time"] += [answered * (queued <= bound) for bound in BOUNDS]
        model = 'model_name="m",engine="0"'
        lines = [f"process_start_time_seconds {self.started}"]
        lines += [f"vllm:num_requests_waiting{{{model}}} {self.waiting}"]
        for reason, total in self.finished.items():
            lines += [f'vllm:request_success_total{{{model},finished_reason="{reason}"}} {total}']
        for status, total in self.statuses.items():
            lines += [
                f'http_requests_total{{handler="/v1/completions",method="POST",status="{status}"}} {total}'
            ]
        for name, counts in self.times.items():
            for bound, total in zip((*BOUNDS[:-1], "+Inf"), counts, strict=True):
                lines += [f'vllm:{name}_seconds_bucket{{{model},le="{bound}"}} {total}']
        self.text = "\n".join(lines) + "\n"
