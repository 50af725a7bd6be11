"""The LangChain and pydantic-ai examples catch their regressions, with the real libraries."""

import shutil
import subprocess
import sys

import pytest
from support import REPOSITORY, command

import evalkit

pytestmark = pytest.mark.slow


@pytest.fixture
def gate(project):
    """Gates an example against the stand-in, and gives the run."""
    shutil.copytree(REPOSITORY / "examples", "examples")
    with subprocess.Popen([sys.executable, "examples/stand_in.py", "0"], stdout=subprocess.PIPE) as server:
        url = f"http://127.0.0.1:{int(server.stdout.readline().split()[-1])}/v1"

        def run(example):
            for more in ([], ["--reuse"]):
                # The second process must know the same two systems, or it would refuse the folder.
                ended = command(
                    "gate",
                    f"examples/{example}/release.yaml",
                    "--out",
                    "run",
                    *more,
                    env={"EXAMPLE_URL": url},
                )
                assert ended.returncode == 1, ended.stdout + ended.stderr
            return evalkit.load_run("run")

        yield run
        server.terminate()


def regressed(run):
    return set(run.results.query("movement == 'regressed'").case_id)


def test_retrieving_fewer_passages_loses_a_warning_and_an_exception(gate):
    run = gate("langchain_rag")
    assert regressed(run) == {"charging", "helmet-refund"}
    answer = run.outputs.query("case_id == 'charging' and side == 'candidate'").iloc[0]
    assert answer.text == "Charge a battery in four hours."
    assert [passage["id"] for passage in answer.contexts] == ["charging"]
    assert answer.input_tokens > 0


def test_a_shorter_history_forgets_the_order_in_the_third_turn(gate):
    run = gate("pydantic_agent")
    assert regressed(run) == {"cancel-after-asking"}
    answers = run.outputs.query("case_id == 'cancel-after-asking'").groupby("side").first()
    assert answers.text.to_dict() == {"baseline": "It is cancelled.", "candidate": "Which order do you mean?"}
    tools = [call["name"] for call in answers.tool_calls["baseline"]]
    assert tools == ["order_status", "delivery_day", "cancel_order"]
