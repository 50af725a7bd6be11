"""Demo traffic: the demo assistant's answers, with simulated arrivals, timeouts and cut-offs."""

import time
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from random import Random
from typing import Any

from msgspec import to_builtins

from evalkit.analysis.run_data import RunData
from evalkit.records.outputs import SIDES, Side
from evalkit.verdict.evidence.case_evidence import Evidence
from evalkit.workflows.demo_parameters import notebook_demo_parameters
from evalkit.workflows.release import steps
from evalkit.workflows.rollout.canary.job import canary
from evalkit.workflows.rollout.shadow.job import shadow

_MIRRORED, _MIRROR_PERCENT = 4_000, 50
_CANARY_REQUESTS: dict[Side, int] = {"baseline": 36_000, "candidate": 12_000}
_TIMEOUTS, _CUT_OFFS = 0.004, 0.008
_SECONDS, _LOOKS = 600, 12


def demo_shadow(folder: Path) -> RunData:
    """Gates the demo's harmless change offline, and mirrors simulated requests to it."""
    offline, random = _offline_gate(folder), Random(0)
    asked = list(enumerate(random.choices(list(offline.evidence.values()), k=_MIRRORED)))
    mirrored = [request for request in asked if random.random() * 100 < _MIRROR_PERCENT]
    given = _parameters(offline, _log("baseline", asked, random), _log("candidate", mirrored, random))
    return shadow(given | {"shadow": {"mirror_percent": _MIRROR_PERCENT}}, folder / "shadow")


def demo_canary(folder: Path) -> RunData:
    """Gates the demo's harmless change offline, and watches simulated traffic until that is decided."""
    offline, random = _offline_gate(folder), Random(0)
    logs = [list(_canary_log(side, list(offline.evidence.values()), random)) for side in SIDES]
    for look in range(1, _LOOKS + 1):
        run = canary(
            _parameters(offline, *(log[: len(log) * look // _LOOKS] for log in logs)), folder / "canary"
        )
        if run.verdict.status != "review":
            break
    return run


def _offline_gate(folder: Path) -> RunData:
    return steps.gate(notebook_demo_parameters("harmless"), folder / "offline", reuse=True)


def _parameters(offline: RunData, *logs: Iterable[dict[str, Any]]) -> dict[str, Any]:
    sides = {
        side: {"name": f"{offline.manifest.system(side).name} (simulated)", "recorded": list(log)}
        for side, log in zip(SIDES, logs, strict=True)
    }
    # About one offline run in sixty is a false alarm, which would keep the later stage from passing.
    release = str(offline.path) if offline.verdict.status == "pass" else None
    return sides | {"release": release, "publish_text": True}


def _log(side: Side, asked: list[tuple[int, Evidence]], random: Random) -> Iterator[dict[str, Any]]:
    for number, evidence in asked:
        output = evidence.side(side)[0].output
        record = _output_record(f"req-{number}", output.latency_ms, random) | {"input": evidence.case.input}
        if "error" not in record:
            text = output.text or ""
            record["text"] = text[: len(text) // 2] if record["finishReason"] == "length" else text
            record |= to_builtins({"contexts": output.contexts, "toolCalls": output.tool_calls})
        yield record


def _canary_log(side: Side, cases: list[Evidence], random: Random) -> Iterator[dict[str, Any]]:
    start, count = time.time() - _SECONDS, _CANARY_REQUESTS[side]
    for number, evidence in enumerate(random.choices(cases, k=count)):
        moment = datetime.fromtimestamp(start + _SECONDS * number / count, UTC)
        yield _output_record(f"req-{number}", evidence.side(side)[0].output.latency_ms, random) | {
            "time": moment
        }


def _output_record(request_id: str, latency_ms: float | None, random: Random) -> dict[str, Any]:
    if random.random() < _TIMEOUTS:
        return {"caseId": request_id, "error": {"type": "timeout", "message": "no answer within 30 s"}}
    finish = "length" if random.random() < _CUT_OFFS else "stop"
    queued = round((latency_ms or 0) * random.lognormvariate(0.1, 0.25))
    return {"caseId": request_id, "finishReason": finish, "latencyMs": queued}
