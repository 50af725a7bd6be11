"""A small stored run, and decisions on it."""

from support import case, recorded

import evalkit

HIGH = "high_risk_regressions"


def stored(risk="high", **candidate):
    candidate = {"steady": "P"} | candidate
    baseline = recorded({name: "P" * len(trials) for name, trials in candidate.items()})
    cases = [case(name, risk) for name in candidate]
    return evalkit.evaluate({"cases": cases, "baseline": baseline, "candidate": recorded(candidate)}, "run")


def said(kind, case_id=None, by="Ann", **more):
    return {"decision": kind, "case_id": case_id, "by": by, "note": "Looked at it", **more}
