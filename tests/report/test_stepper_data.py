"""What the stepper takes with it to a page."""

import random

from made_up_keys import OPENAI, PLAIN
from page_text import stepper_data
from support import case, data_of, recorded

import evalkit
from evalkit.report.stepper import fallback


def run_of(texts):
    cases = [case(str(n)) for n in range(len(texts))]
    answers = [{"caseId": str(n), "text": text} for n, text in enumerate(texts)]
    baseline = recorded(dict.fromkeys(map(str, range(len(texts))), "P"))
    return data_of(evalkit.evaluate(cases=cases, baseline=baseline, candidate={"recorded": answers}))


def test_a_remembered_baselines_latency_is_not_called_unknown(project, server):
    sides = {"baseline": server.side("old"), "candidate": server.side("new")}
    for _ in range(2):
        run = evalkit.evaluate(cases=[case(f"c{n}") for n in range(40)], **sides)
    _, cases = stepper_data(fallback.fallback_html(data_of(run), {}))
    latencies = [detail["means"][0] for _, detail in cases]
    untimed = [row for row in latencies if row[1::2] == ["remembered", "not compared"]]
    assert 0 < len(untimed) == run.results.latency_delta_ms.isna().sum() < 40


def test_secrets_are_hidden_before_the_cases_are_compressed(project, monkeypatch):
    run = run_of([f"Use {PLAIN} or"])
    run.evidence["0"].candidate[0].output.text += f" {OPENAI}"
    monkeypatch.setenv("LATER_API_KEY", PLAIN)
    text = str(stepper_data(fallback.fallback_html(run, {})))
    assert "Use [secret hidden: LATER_API_KEY] or [key hidden" in text
    assert PLAIN not in text and OPENAI not in text


def test_text_that_does_not_compress_is_shortened_to_stay_within_the_size(project, monkeypatch):
    monkeypatch.setattr(fallback, "MOST_BYTES", 200_000)
    monkeypatch.setattr(fallback, "BYTES_PER_BATCH", 10_000)
    draw = random.Random(0)
    html = fallback.fallback_html(run_of([f"ok {draw.randbytes(5000).hex()}" for _ in range(60)]), {})
    _, cases = stepper_data(html)
    assert len(cases) == 60 and any(detail["shortened"] for _, detail in cases)
    assert len(html) - len(fallback.fallback_html(run_of(["ok"]), {})) < 210_000
