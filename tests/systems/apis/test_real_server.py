"""llama.cpp speaks three of the APIs, and its replies were written by nobody here."""

from llama import llama_server
from support import case

import evalkit


def test_a_model_gives_the_same_answer_through_every_api_streamed_or_not(project):
    asked = case("a", question="What is the capital of France?", expectations={"requiredFacts": ["Paris"]})
    settings = {"model": "m", "system_prompt": "Be brief.", "sampling": {"temperature": 0, "max_tokens": 12}}
    settings["extra_body"] = {"cache_prompt": False}
    answers = set()
    with llama_server("Q8_0") as port:
        for api in ("openai-chat", "openai-responses", "anthropic"):
            side = {"endpoint": f"http://127.0.0.1:{port}/v1", "api": api, "retries": 0, **settings}
            run = evalkit.evaluate(cases=[asked], baseline=side, candidate=side | {"stream": True})
            outputs = run.outputs
            assert outputs.error.dropna().tolist() == [] and outputs.passed.all()
            answers |= set(zip(outputs.text, outputs.input_tokens, outputs.output_tokens, strict=True))
    assert len(answers) == 1
