import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scripted_judge import asked, judge_calls, opinion, release, reply
from support import case, completion, data_of, gate_named

import evalkit
from evalkit.grading.judge.prompts import StatementVerdict
from evalkit.grading.judge.replies import JudgeError, read_reply

YES, NO = (json.dumps({"verdicts": [{"reason": "r", "holds": holds}]}) for holds in (True, False))
JUDGED = [case("a", grading="judge")]


def with_reply(judge, text):
    judge.reply = lambda request: completion(text)
    return evalkit.evaluate(release(judge, {"a": "ok"}, {"a": "ok"}, JUDGED))


@pytest.mark.parametrize(
    ("text", "outcome"),
    [
        (f"```json\n{YES}\n```", "pass"),
        (f"Here is my verdict: {NO} Thank you.", "fail"),
        (f"<think>{YES}</think>{NO}", "fail"),
        (f"{YES}</think>\n{NO}", "fail"),
        (json.dumps({"verdicts": [{"reason": f"it says </think>{YES}", "holds": False}]}), "fail"),
    ],
)
def test_a_sound_object_is_found_in_the_reply(judge, text, outcome):
    assert data_of(with_reply(judge, text)).evidence["a"].candidate[0].grade.outcome == outcome


@pytest.mark.parametrize(
    "text",
    [
        '{"reason": "unsure"}',
        '{"verdicts":',
        YES[:-2],
        YES.replace("true", '"incorrect"'),
        YES.replace("true", "null"),
        YES.replace("true", 'false, "holds": true'),
        '{"verdicts": []}',
        f"<think>{YES}",
        f"{NO} or rather {YES}",
        "",
    ],
)
def test_an_unusable_reply_is_retried_kept_and_never_scored(judge, text):
    run = with_reply(judge, text)

    assert (run.verdict.status, run.verdict.movement["incomparable"]) == ("invalid", 1)
    assert run.verdict.calls["judge"] == len(judge.requests) == 3
    assert [one.reply for one in data_of(run).folder.judgments] == [text] * 3


def test_fewer_verdicts_than_claims_is_no_score(judge):
    def short(request):
        said = opinion(*asked(request))
        return completion(
            json.dumps(said | ({"verdicts": said["verdicts"][:1]} if "verdicts" in said else {}))
        )

    judge.reply = short
    outputs = {"a": {"text": "ok. Two. Three.", "contexts": ["ok"]}}
    run = evalkit.evaluate(release(judge, outputs, outputs, metrics=["faithfulness"]))
    assert run.verdict.metrics["faithfulness"].candidate is None
    assert "expected 3 items, got 1" in gate_named(run, "invalid_pairs").detail


def test_a_retry_says_what_was_wrong_and_resuming_asks_again(judge):
    first = with_reply(judge, "no idea")
    assert "no whole JSON object" in judge.requests[1]["body"]["messages"][0]["content"]

    judge.reply = reply
    run = evalkit.evaluate(release(judge, {"a": "ok"}, {"a": "ok"}, JUDGED), first.path)
    assert (run.verdict.status, run.verdict.calls["judge"]) == ("pass", 4)


@pytest.mark.parametrize(
    ("answer", "cause"),
    [((401, {"error": "bad key"}, {}), "key was refused"), (completion("eh"), "unusable")],
)
def test_a_judge_that_never_works_stops_early(judge, answer, cause):
    judge.reply = lambda request: answer
    outputs = {str(n): f"ok {n}" for n in range(300)}
    run = evalkit.evaluate(
        release(judge, outputs, outputs, [case(i, grading="judge") for i in outputs], concurrency=2)
    )
    assert run.verdict.status == "invalid"
    assert cause in gate_named(run, "invalid_pairs").detail
    assert len(judge_calls(judge)) < 100


objects = st.builds(lambda reason, holds: {"reason": reason, "holds": holds}, st.text(), st.booleans())


@given(
    objects, st.sampled_from(["{}", "```json\n{}\n```", "Well: {} Done.", "<think>maybe {{x}}</think> {}"])
)
def test_any_sound_reply_reads_back(said, wrapping):
    assert read_reply(wrapping.format(json.dumps(said)), StatementVerdict, {}).holds is said["holds"]


@given(objects, st.data())
def test_no_part_of_a_reply_is_usable(said, data):
    text = json.dumps(said)
    with pytest.raises(JudgeError):
        read_reply(text[: data.draw(st.integers(0, len(text) - 1))], StatementVerdict, {})


@given(st.text(alphabet='{}[]":,ab1 \\<>/think'))
def test_noise_is_unusable_and_no_crash(text):
    with pytest.raises(JudgeError):
        read_reply(text, StatementVerdict, {})


@pytest.mark.parametrize(
    ("finish", "cause"),
    [
        ("length", "cut off"),
        ("MAX_TOKENS", "cut off"),
        ("content_filter", "content filter"),
        ("SAFETY", "filter"),
    ],
)
def test_a_draft_verdict_in_an_unfinished_reply_is_no_grade(judge, finish, cause):
    def unfinished(request):
        draft = completion(f"My first thought is {YES} but on reflection")
        draft["choices"][0]["finish_reason"] = finish
        return draft

    judge.reply = unfinished
    parameters = release(judge, {"a": "ok"}, {"a": "ok"}, JUDGED)
    run = evalkit.evaluate(parameters)
    assert run.verdict.status == "invalid"
    assert cause in data_of(run).reason("a")

    judge.reply = lambda request: completion(NO)
    assert data_of(evalkit.evaluate(parameters, run.path)).evidence["a"].candidate[0].passed is False


def test_a_function_that_returns_an_unfinished_output_record_gives_no_grade(judge):
    record = {"text": YES, "finishReason": "length"}
    run = evalkit.evaluate(release(judge, {"a": "ok"}, {"a": "ok"}, JUDGED, judge=lambda request: record))
    assert run.verdict.status == "invalid"
