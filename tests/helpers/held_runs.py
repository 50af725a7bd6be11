"""Small runs, each held for one reason alone, as the parameters of `evalkit.evaluate`."""

from support import case

COUNT = 40
TOPICS = ("billing", "shipping", "account-recovery-and-two-factor-sign-in")
# The case that each run does worst on. It is neither first in the file nor of high risk.
WORST = "case-31"
_ANSWER = "ok: the refund for order {} takes five days."


def _release(candidate, baseline=lambda n: {}, **parameters):
    def side(name, fields):
        rows = [
            {"caseId": f"case-{n}", "text": _ANSWER.format(n), "finishReason": "stop"} | fields(n)
            for n in range(COUNT)
        ]
        return {"name": name, "recorded": rows, "revisions": {"model": name}}

    cases = [
        case(f"case-{n}", ("low", "medium")[n % 2], f"When is order {n} refunded?", tags=[TOPICS[n % 3]])
        for n in range(COUNT)
    ]
    return {
        "cases": cases,
        "baseline": side("m1", baseline),
        "candidate": side("m2", candidate),
        **parameters,
    }


def _rising(n):
    """From 1 to 2, and 3 for the worst case."""
    return 3 if f"case-{n}" == WORST else 1 + n * 7 % COUNT / COUNT


RUNS = {
    "score": _release(
        lambda n: {
            "text": f"ok: order {n} is refunded at once.",
            "scores": {"faithfulness": 0.9 - 0.2 * _rising(n) * (n % 3 == 1)},
        },
        lambda n: {"scores": {"faithfulness": 0.9}},
    ),
    "cost": _release(
        lambda n: {"cost": 0.0004 * _rising(n)}, lambda n: {"cost": 0.0002}, gates={"max_cost_increase": 0.2}
    ),
    "latency": _release(
        lambda n: {"latencyMs": 1500 * _rising(n)},
        lambda n: {"latencyMs": 800 + n},
        gates={"max_latency_increase": 0.2},
    ),
    "health": _release(lambda n: {"text": "ok: the refund for", "finishReason": "length"} if n > 30 else {}),
    "invalid": _release(lambda n: {"text": None, "error": "the server is down"} if n > 30 else {}),
    "review": _release(
        lambda n: {"text": "No idea."} if f"case-{n}" == WORST else {}, gates={"read_dropped_cases": True}
    ),
    # It needs a `judge`, which finds fault with the word "wrong".
    "judge": _release(lambda n: {"text": "ok, but wrong"} if n > 30 else {}),
    "pass": _release(lambda n: {"text": f"ok: five days for order {n}."}),
}
