"""A canary that is watched through its servers' /metrics."""

import re
from pathlib import Path

import pytest
from support import gate_named

from evalkit import InputError
from evalkit.workflows.rollout.canary import scrapes
from evalkit.workflows.rollout.canary.counters import traffic_of
from evalkit.workflows.rollout.canary.job import canary
from evalkit.workflows.rollout.canary_settings import HttpAccess

pytestmark = pytest.mark.usefixtures("project")


@pytest.fixture
def look(old, new):
    def once(**settings):
        source = {"baseline": old.metrics, "candidate": new.metrics, **settings}
        return canary({"canary": {"scrapes": source}}, "out")

    return once


def serve_well(old, new):
    old.serve(45_000, errors=450)
    new.serve(5000, errors=50)


def test_what_was_counted_before_the_first_look_is_left_out(old, new, look):
    new.serve(90_000, errors=9000)
    old.serve(90_000)
    assert "no data" in gate_named(look(), "data").detail
    serve_well(old, new)
    run = look()
    assert run.verdict.status == "pass"
    assert "(50 of 5,000) against 1.00% (450 of 45,000)" in gate_named(run, "errors").detail


@pytest.mark.parametrize(
    ("harm", "trigger"),
    [({"errors": 60}, "errors"), ({"cut_off": 60}, "cut_off"), ({"queued": 2}, "queue_p95")],
)
def test_each_harm_is_rolled_back(old, new, look, harm, trigger):
    look()
    old.serve(9000, errors=90)
    new.serve(1000, **harm)
    assert [gate.name for gate in look().verdict.gates if gate.status == "block"] == [trigger]


@pytest.mark.parametrize(("on_baseline", "status"), [(0, "block"), (3000, "pass")])
def test_requests_that_are_taken_and_never_finished_are_errors(old, new, look, on_baseline, status):
    look()
    old.serve(10_000, hung_up=on_baseline)
    new.serve(10_000, hung_up=3000)
    run = look()
    assert run.verdict.status == status
    assert "(3,000 of 10,000)" in gate_named(run, "errors").detail


def test_posts_that_need_no_engine_are_not_lost_requests(old, new, look):
    look()
    serve_well(old, new)
    new.text += 'http_requests_total{handler="/tokenize",method="POST",status="2xx"} 4000\n'
    assert look().verdict.status == "pass"


def test_a_canary_that_alone_counts_no_posts_is_not_promoted(old, new, look):
    look()
    serve_well(old, new)
    new.text = re.sub("http_requests_total.*\n", "", new.text)
    assert "only the baseline has http_requests_total" in gate_named(look(), "data").detail


@pytest.mark.parametrize("before", [10, 50_000])
def test_a_restarted_canary_is_counted_truly_and_not_promoted(old, new, look, before):
    new.serve(before)
    look()
    new.restart()
    serve_well(old, new)
    run = look()
    assert [gate.name for gate in run.verdict.reasons] == ["data"]
    assert "reset 1 time" in gate_named(run, "data").detail
    assert "(50 of 5,000)" in gate_named(run, "errors").detail


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (lambda text: (503, b"down", {}), "http_503"),
        (lambda text: None, "connection"),
        (lambda text: b"<html>hello</html>", "no vllm:request_success_total"),
        (lambda text: text.replace('"abort"} 0', '"abort"} NaN').encode(), "NaN"),
        (lambda text: text.replace('"abort"} 0', '"abo').encode(), "is not a metric"),
    ],
)
def test_a_bad_scrape_is_not_healthy_and_the_next_good_one_is(old, new, look, reply, said):
    look()
    serve_well(old, new)
    assert look().verdict.status == "pass"
    working, new.reply = new.reply, lambda _: reply(new.text)
    assert said in gate_named(look(), "data").detail
    new.reply = working
    assert look().verdict.status == "pass"


def test_a_backlog_holds_the_promotion(old, new, look):
    look()
    new.waiting = 200
    serve_well(old, new)
    assert "200 requests are waiting" in gate_named(look(), "data").detail


def test_the_key_is_sent_and_not_stored(new, look, monkeypatch):
    monkeypatch.setenv("SCRAPING", "k3y-9f8e7d6c5b4a3210")
    new.reply = lambda request: (503, request["headers"]["Authorization"].encode(), {})
    assert "Bearer [secret hidden" in gate_named(look(api_key_env="SCRAPING"), "data").detail
    assert not [file for file in Path("out").iterdir() if b"k3y-" in file.read_bytes()]


def test_a_redirect_is_not_followed(new, look, server):
    new.reply = lambda _: (302, b"", {"Location": server.url})
    with pytest.raises(InputError, match="redirects"):
        look()
    assert server.requests == []


def test_bad_sources_are_refused(old, look, server):
    for settings, message in [
        ({"candidate": old.metrics}, "servers of their own"),
        ({"headers": {"Authorization": "Bearer abc"}}, "holds a secret"),
        ({"candidate": "scrapes/*.prom"}, "matches no file"),
    ]:
        with pytest.raises(InputError, match=message):
            look(**settings)
    look()
    with pytest.raises(InputError, match="source"):
        look(candidate=server.url)


def read(pattern):
    servers = {}
    scrapes.update(servers, [str(pattern)], HttpAccess(), 0)
    return traffic_of(servers, is_canary=True)


def test_public_scrapes_of_one_server(reference_data):
    folder = reference_data / "other-tools/vllm/public"

    def growth(name, label):
        pattern = rf"^{name}\{{.*{re.escape(label)}.*\}} (\S+)$"
        values = [float(re.search(pattern, file.read_text(), re.M)[1]) for file in folder.glob("*.prom")]
        return max(values) - min(values)

    traffic = read(folder / "*.prom")
    # The six files go from 7 stopped and 12 cut off, to 8 and 16.
    assert (traffic.requests, traffic.errors, traffic.cut_off, traffic.waiting) == (5, 0, (4, 5), 0)
    assert traffic.requests == growth("http_requests_total", "/v1/completions")
    assert traffic.doubts == []
    for durations, name in ((traffic.latency, "e2e_request_latency"), (traffic.queue, "request_queue_time")):
        assert durations.total == growth(f"vllm:{name}_seconds_count", "engine") == 5
        for bound in (0.3, 1.5, 2.0, 2.5, 5.0):
            faster = growth(f"vllm:{name}_seconds_bucket", f'le="{bound}"')
            assert durations.slower_than(1000 * bound) == (5 - faster, 5)


def test_a_public_scrape_of_an_idle_server_is_not_healthy(reference_data):
    folder = reference_data / "other-tools/vllm/public"
    source = {"baseline": str(folder / "*.prom"), "candidate": str(folder / "vllm_metrics.txt")}
    run = canary({"canary": {"scrapes": source}})
    assert run.verdict.status == "review"
    assert "the canary has had no request" in gate_named(run, "data").detail
