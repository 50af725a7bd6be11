from itertools import cycle

import pytest
from support import case, completion

import evalkit

CASES = [case(str(n), "high", question=str(n)) for n in range(12)]


def against_recording(server, then, now):
    """`then` and `now` give some cases' outcomes, which repeat. The other cases pass."""

    def serve(scripts):
        turns = {str(n): cycle(script) for n, script in scripts.items()}

        def reply(request):
            script = turns.get(request["body"]["messages"][-1]["content"])
            return completion("no" if script and next(script) == "F" else "ok")

        server.reply = reply

    serve(then)
    first = evalkit.evaluate(cases=CASES, baseline=server.side("m"), candidate=lambda r: "ok", confirm=False)
    serve(now)
    recorded = {"recorded": first.path, "side": "baseline"}
    return evalkit.evaluate(cases=CASES, baseline=recorded, candidate=server.side("m")).verdict


def test_a_flaky_system_passes_against_its_own_recording(project, server):
    verdict = against_recording(server, {0: "P", 1: "F", 2: "F"}, {0: "FFPFP", 1: "PF", 2: "PF"})
    assert verdict.status == "pass"
    assert verdict.calls["baseline"] and any("re-runs call it for the baseline" in n for n in verdict.notes)


@pytest.mark.parametrize(
    ("then", "now"),
    [({}, {0: "FP"}), ({1: "F"}, {0: "FP"}), ({1: "F"}, {0: "F", 1: "PF"})],
    ids=["newly flaky", "newly flaky beside a fix", "broken beside a flaky case"],
)
@pytest.mark.slow
def test_a_change_behind_the_same_settings_is_held_by_the_recording(project, server, then, now):
    verdict = against_recording(server, then, now)
    assert verdict.status in ("block", "review") and verdict.calls["baseline"] == 0
