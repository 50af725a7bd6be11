"""A judge whose verdicts can be worked out by hand: a claim is a sentence, and holds where it is repeated."""

import json

from support import case, completion

import evalkit


def sentences(text):
    return [part.strip() for part in text.split(".") if part.strip() and "cannot say" not in part]


def opinion(task, given):
    if task == "claims":
        return {"claims": sentences(given["text"])}
    if task == "compared_claims":
        claims = [{"claim": c, "in_reference": c in given["reference"]} for c in sentences(given["answer"])]
        return {"claims": claims, "in_answer": [c in given["answer"] for c in given["reference_claims"]]}
    if task == "support":
        holding = [[p["number"] for p in given["passages"] if c in p["text"]] for c in given["claims"]]
        return {
            "verdicts": [{"reason": "", "supported": bool(h), "passage": h[0] if h else 0} for h in holding],
            "useful": [any(p["number"] in h for h in holding) for p in given["passages"]],
        }
    if task == "questions":
        return {"questions": ["near", "near", "far"], "evasive": not sentences(given["answer"])}
    if task == "statements":
        keywords = [statement.split()[-1] for statement in given["statements"]]
        return {"verdicts": [{"reason": f"looked for {k}", "holds": k in given["answer"]} for k in keywords]}
    if task == "rubric":
        return {
            "reason": "by its manners",
            "score": given["scores"][-1 if "please" in given["answer"] else 0],
        }
    wrong = ["wrong" in given[place] for place in ("first", "second")]
    return choice(["tie", "first", "second", "both_fail"][2 * wrong[0] + wrong[1]], violated=wrong)


def choice(winner, serious=True, violated=(False, False)):
    lists = {
        f"violated_by_{place}": [1] * does for place, does in zip(("first", "second"), violated, strict=True)
    }
    return {"reason": "one is wrong", "winner": winner, "serious": serious, **lists}


def asked(request):
    """The task and the material of a request to the judge's endpoint."""
    body = request["body"]
    return body["response_format"]["json_schema"]["name"], json.loads(body["messages"][-1]["content"])


def reply(request):
    if request["path"].endswith("/embeddings"):
        vectors = [{"near": [3, 4], "far": [0, 1]}.get(text, [1, 0]) for text in request["body"]["input"]]
        return {"data": [{"index": n, "embedding": vector} for n, vector in enumerate(vectors)]}
    return completion(json.dumps(opinion(*asked(request))))


def judge_calls(server):
    return [request for request in server.requests if request["path"].endswith("/chat/completions")]


def release(server, baseline, candidate, cases=None, **parameters):
    """Parameters for recorded sides, each a dict from case id to a text or to an output's fields."""

    def side(outputs):
        fields = ({"text": one} if isinstance(one, str) else one for one in outputs.values())
        return {"recorded": [{"caseId": i, **one} for i, one in zip(outputs, fields, strict=True)]}

    return {
        "cases": cases or [case(case_id) for case_id in baseline],
        "baseline": side(baseline),
        "candidate": side(candidate),
        "judge": server.side("judge"),
        "embeddings": server.side("embedder"),
        **parameters,
    }


def disputed(judge, /, text="ok but wrong", out=None, **more):
    cases = [case("a", "high"), case("b")]
    return evalkit.evaluate(
        release(judge, {"a": "ok", "b": "ok"}, {"a": text, "b": "ok"}, cases, **more), out
    )
