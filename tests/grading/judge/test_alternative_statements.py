from scripted_judge import asked, release
from support import case

import evalkit


def test_the_judge_gets_alternatives_as_one_statement(judge):
    expectations = {"requiredFacts": [["it is late", "it has shipped"]], "forbiddenClaims": ["a refund"]}
    cases = [case("a", expectations=expectations, grading="judge")]
    run = evalkit.evaluate(release(judge, {"a": "It has shipped."}, {"a": "Done."}, cases, pairwise=False))
    assert run.results.movement.tolist() == ["regressed"]
    assert asked(judge.requests[0])[1]["statements"] == [
        "At least one of these: it is late OR it has shipped",
        "a refund",
    ]
