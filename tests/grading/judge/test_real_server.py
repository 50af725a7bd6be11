"""Every request of the judge against llama-server. The model is too small to judge: this tests form alone."""

from llama import llama_server
from support import case, data_of

import evalkit
from evalkit.grading.judge.prompts import PROMPT_HASHES

FIVE = ["faithfulness", "response_relevancy", "context_precision", "context_recall", "factual_correctness"]


def test_every_task_gets_a_usable_reply(project):
    passage = "Paris is the capital of France."
    expectations = {"reference": passage, "requiredFacts": ["names the city"]}
    sides = [
        {"recorded": [{"caseId": "a", "text": text, "contexts": [passage]}]} for text in (passage, "Paris.")
    ]
    with (
        llama_server("Q8_0", "-c 2048") as chat,
        llama_server("Q8_0", "--embeddings --pooling mean") as embed,
    ):
        sampling = {"max_tokens": 160, "seed": 1, "repeat_penalty": 1.3}
        run = evalkit.evaluate(
            {
                # The risk is low, since a judge this erratic would be asked for many second opinions.
                "cases": [case("a", "low", "What is the capital of France?", expectations, grading="judge")],
                "baseline": sides[0],
                "candidate": sides[1],
                "judge": {"endpoint": f"http://127.0.0.1:{chat}/v1", "model": "small", "sampling": sampling},
                "embeddings": {"endpoint": f"http://127.0.0.1:{embed}/v1", "model": "small"},
                "pairwise": "all",
                "metrics": [*FIVE, "embedding_similarity", {"name": "tone", "rubric": "It is polite."}],
            }
        )

    usable = {judgment.task for judgment in data_of(run).folder.judgments if not judgment.error}
    assert usable == {*PROMPT_HASHES, "similarity"}
    assert run.verdict.metrics["embedding_similarity"].baseline > 0.999
