"""A canary that is watched through a real Prometheus, which scrapes two servers on loopback."""

import shutil
import socket
import subprocess
import time
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest
import yaml
from canary_support import Vllm
from support import command, gate_named, verdict_in, write_parameters

from evalkit import InputError
from evalkit.workflows.rollout.canary.job import canary

pytestmark = pytest.mark.usefixtures("project")
# Unescaped, it would end the selector.
ODD_NAME = 'v2 "é"\\} or up{a="'


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    if not shutil.which("prometheus"):
        pytest.skip("needs Prometheus: put `prometheus` on PATH")
    folder = tmp_path_factory.mktemp("prometheus")
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{free.getsockname()[1]}"
    with Vllm() as old, Vllm() as new:
        targets = [
            {"targets": [server.address], "labels": {"revision": name}}
            for server, name in ((old, "v1"), (new, ODD_NAME))
        ]
        job = {"job_name": "vllm", "scrape_interval": "500ms", "static_configs": targets}
        (folder / "config.yaml").write_text(yaml.safe_dump({"scrape_configs": [job]}))
        line = ["prometheus", "--config.file=config.yaml", "--storage.tsdb.path=data"]
        with subprocess.Popen([*line, f"--web.listen-address={address}"], cwd=folder) as process:
            try:
                wait_for_scrapes(old, new)
                yield f"http://{address}", old, new
            finally:
                process.terminate()


def wait_for_scrapes(*servers):
    """Until each has been scraped as it is now, and that scrape is stored."""
    targets, end = [len(server.requests) + 2 for server in servers], time.monotonic() + 60
    while any(len(server.requests) < target for server, target in zip(servers, targets, strict=True)):
        assert time.monotonic() < end, "Prometheus does not scrape"
        time.sleep(0.05)


def parameters(url, candidate=ODD_NAME, **settings):
    source = {"url": url, "baseline": {"revision": "v1"}, "candidate": {"revision": candidate}}
    return {"canary": {"prometheus": source, "every": 0.2, "time_limit": 60, **settings}}


def begin(cluster, **settings):
    url, old, new = cluster
    wait_for_scrapes(old, new)
    assert canary(parameters(url, **settings), "out").verdict.status == "review"
    wait_for_scrapes(old, new)
    return parameters(url, **settings), old, new


def test_a_bad_canary_is_rolled_back(cluster):
    cluster[2].serve(500_000)
    given, old, new = begin(cluster, on_rollback="touch rolled-back")
    old.serve(10_800, errors=108)
    new.serve(1200, errors=36)
    done = command("canary", write_parameters("p.yaml", **given), "--out", "out", "--watch")
    assert done.returncode == 1, done.stderr
    assert "3.00% (36 of 1,200) against 1.00% (108 of 10,800)" in done.stdout
    assert Path("rolled-back").exists()


def test_a_good_canary_is_promoted(cluster):
    given, old, new = begin(cluster, on_rollback="touch rolled-back")
    old.serve(45_000, errors=450, cut_off=900)
    new.serve(5000, errors=50, cut_off=100)
    done = command("canary", write_parameters("p.yaml", **given), "--out", "out", "--watch")
    assert done.returncode == 0, done.stdout + done.stderr
    assert verdict_in("out")["metrics"]["queue_p95_ms"]["cases"] == 4950
    assert not Path("rolled-back").exists()


def test_counts_are_true_across_a_restart_which_holds_the_promotion(cluster, monkeypatch):
    monkeypatch.setattr("evalkit.workflows.rollout.canary.prometheus.WINDOW", 2)
    given, old, new = begin(cluster, since=datetime.now(UTC).isoformat())
    old.serve(45_000, errors=450)
    new.serve(2000, errors=20)
    wait_for_scrapes(old, new)
    new.restart()
    new.serve(3000, errors=30)
    wait_for_scrapes(old, new)
    for out in ("out", "out", "afresh"):
        run = canary(given, out)
        assert "(50 of 5,000)" in gate_named(run, "errors").detail
        assert [gate.name for gate in run.verdict.reasons] == ["data"]


def test_a_server_that_is_down_holds_the_promotion(cluster, monkeypatch):
    given, old, new = begin(cluster)
    old.serve(45_000)
    new.serve(5000)
    wait_for_scrapes(old, new)
    monkeypatch.setattr(new, "reply", lambda _: (500, b"", {}))
    wait_for_scrapes(new)
    run = canary(given, "out")
    assert [gate.name for gate in run.verdict.reasons] == ["data"]
    assert "could not scrape" in gate_named(run, "data").detail


def test_labels_that_fit_nothing_or_both_sides(cluster):
    url, old, new = cluster
    given = parameters(url, "v3", since=datetime.now(UTC).isoformat())
    wait_for_scrapes(old, new)
    assert 'no scrape of vLLM with {revision="v3"}' in gate_named(canary(given), "data").detail
    given["canary"]["prometheus"]["candidate"] = {"job": "vllm"}
    with pytest.raises(InputError, match="the same server"):
        canary(given)


@pytest.mark.parametrize(
    "reply",
    [
        None,
        (503, {"status": "error", "errorType": "timeout", "error": "too slow"}, {}),
        {"status": "success", "data": {"result": []}, "warnings": ["a store is down"]},
    ],
)
def test_a_prometheus_in_trouble_keeps_watching(server, reply):
    server.reply = lambda _: reply
    run = canary(parameters(server.url, since=datetime.now(UTC).isoformat()))
    assert run.verdict.status == "review"
    assert "Prometheus could not be read" in gate_named(run, "data").detail
    assert "increase" not in parse_qs(urlsplit(server.requests[0]["path"]).query)["query"][0]


def test_what_is_not_prometheus_is_refused(server):
    with pytest.raises(InputError, match="does not answer as Prometheus"):
        canary(parameters(server.url))
    given = parameters(server.url)
    given["canary"]["prometheus"]["candidate"] = {"a} or up{b": "x"}
    with pytest.raises(InputError, match="not a label's name"):
        canary(given)
