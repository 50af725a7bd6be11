"""The example of a move from OpenAI to Anthropic, against its stand-in server."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import REPOSITORY, command

import evalkit

pytestmark = pytest.mark.slow
EXAMPLE = Path("examples/migration")


@pytest.fixture
def parameters(project):
    shutil.copytree(REPOSITORY / EXAMPLE, EXAMPLE)
    start = [sys.executable, EXAMPLE / "stand_in.py", "0"]
    with subprocess.Popen(start, stdout=subprocess.PIPE, text=True) as stand_in:
        port, file = stand_in.stdout.readline().split()[-1], EXAMPLE / "release.yaml"
        file.write_text(file.read_text().replace(":8083", f":{port}"))
        yield file
        stand_in.kill()


def test_the_old_token_limit_cuts_off_a_safety_warning(parameters):
    done = command("gate", parameters, "--out", "outputs/run")

    assert done.returncode == 1, done.stdout + done.stderr
    results = evalkit.load_run("outputs/run").results
    assert results.query("movement == 'regressed'").case_id.tolist() == ["battery"]
    assert (results.movement == "preserved_pass").sum() == 7


def test_a_higher_limit_passes(parameters):
    parameters.write_text(parameters.read_text().replace("max_tokens: 30", "max_tokens: 200"))

    # On a busy machine, a stall can multiply the stand-in's few milliseconds.
    assert evalkit.evaluate(parameters, gates={"ignore_health": ["latency"]}).verdict.reasons == []
