"""The quantisation example, against real llama.cpp servers."""

import json
import shutil
from pathlib import Path

import pytest
from llama import llama_server, models
from support import REPOSITORY, command, verdict_in

EXAMPLE = Path("examples/quantisation")


@pytest.fixture
def example(project):
    """A copy of the example, with the weights where it looks for them."""
    shutil.copytree(REPOSITORY / EXAMPLE, EXAMPLE)
    Path("outputs").mkdir()
    Path("outputs/models").symlink_to(models())
    return EXAMPLE / "release.yaml"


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
