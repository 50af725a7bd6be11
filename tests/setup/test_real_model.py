"""The quantisation example, against real llama.cpp servers."""

import json
import os
import shutil
import socket
import subprocess
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import pytest
from support import REPOSITORY, command, verdict_in

EXAMPLE = Path("examples/quantisation")
SECONDS_TO_START = 120


@pytest.fixture
def example(project):
    """A copy of the example, with the weights where it looks for them."""
    if not shutil.which("llama-server"):
        pytest.skip("needs llama.cpp's llama-server on PATH")
    models = os.environ.get("EVALKIT_TEST_MODELS")
    if not models or not all(Path(models, f"{name}.gguf").exists() for name in ("Q8_0", "Q2_K")):
        pytest.skip("needs Q8_0.gguf and Q2_K.gguf (docs/real-model.md) in the folder EVALKIT_TEST_MODELS")
    shutil.copytree(REPOSITORY / EXAMPLE, EXAMPLE)
    Path("outputs").mkdir()
    Path("outputs/models").symlink_to(models)
    return EXAMPLE / "release.yaml"


@contextmanager
def llama_server(quantisation):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    # One thread, since several spin while they wait for each other on a busy machine.
    options = f"-m outputs/models/{quantisation}.gguf --host 127.0.0.1 --port {port} -t 1 -c 512 -np 1"
    log = Path(f"server-{port}.log")
    with log.open("w") as file:
        process = subprocess.Popen(["llama-server", *options.split()], stdout=file, stderr=file)
    try:
        deadline = time.monotonic() + SECONDS_TO_START
        while not is_ready(port):
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.2)
        yield port
    finally:
        process.kill()
        process.wait()


def is_ready(port):
    try:
        with urllib.request.urlopen(f"http://127.0.0.1:{port}/health", timeout=10):
            return True
    except OSError:
        return False


def run_example(parameters, candidate):
    with llama_server("Q8_0") as baseline_port, llama_server(candidate) as candidate_port:
        text = parameters.read_text().replace("Q2_K", candidate)
        parameters.write_text(
            text.replace(":8081/", f":{baseline_port}/").replace(":8082/", f":{candidate_port}/")
        )
        return command("run", parameters, "--out", "outputs/run")


def test_two_bit_weights_are_blocked(example):
    done = run_example(example, "Q2_K")

    assert done.returncode == 1, done.stdout + done.stderr
    # Single answers differ from one processor to the next; the size of the fall does not.
    verdict = verdict_in("outputs/run")
    assert verdict["metrics"]["pass_rate"]["baseline"] >= 0.75
    assert verdict["metrics"]["pass_rate"]["delta"] <= -0.25
    assert verdict["movement"]["incomparable"] == 0
    manifest = json.loads(Path("outputs/run/manifest.json").read_text())
    old, new = (manifest[side]["components"]["weights"] for side in ("baseline", "candidate"))
    assert old["hash"] != new["hash"]
    assert "Q2_K" in Path("outputs/run/report.html").read_text()


def test_the_same_weights_pass(example):
    done = run_example(example, "Q8_0")

    assert done.returncode == 0, done.stdout + done.stderr
    assert verdict_in("outputs/run")["metrics"]["pass_rate"]["delta"] == 0
