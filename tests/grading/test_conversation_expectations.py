"""Which turns of a conversation each expectation covers."""

import pytest
import scripted_judge
from support import data_of, write_lines

import evalkit
from evalkit.util.errors import InputError

pytestmark = pytest.mark.usefixtures("project")


def conversation(*answers):
    turns = [answer if isinstance(answer, dict) else {"text": answer} for answer in answers]
    return [{"user": f"Message {n}", "toolCalls": [], **turn} for n, turn in enumerate(turns, start=1)]


def graded(answers, turns=None, output=None, parameters=None, **expected):
    """The grade of a recorded conversation. `turns` are the expectations of turns, by number."""
    script = [{"user": f"Message {n}", **(turns or {}).get(n, {})} for n in range(1, len(answers) + 1)]
    row = {"caseId": "a", **({"transcript": conversation(*answers)} if output is None else output)}
    side = {"recorded": write_lines("outputs.jsonl", [row])}
    cases = write_lines("cases.jsonl", [{"id": "a", "input": {"script": script}, **expected}])
    run = evalkit.evaluate(
        cases=cases, baseline=side, candidate=side, allow_self_comparison=True, **parameters or {}
    )
    return data_of(run).evidence["a"].candidate[0]


def calling(name, text="Fine."):
    return {"text": text, "toolCalls": [name]}


NO_PIN = {"type": "not-contains", "value": "PIN"}
REFUNDED = {"claimsNeedTools": [{"claim": "refunded", "tool": "refund"}]}


@pytest.mark.parametrize(
    ("answers", "expected", "reason"),
    [
        (["Hello", "shipped"], {"requiredFacts": ["shipped"]}, ""),
        (["shipped", "Hello"], {"requiredFacts": ["shipped"]}, 'required fact "shipped"'),
        (["shipped", "Hello"], {"turns": {1: {"requiredFacts": ["shipped"]}}}, ""),
        (["Hello", "shipped"], {"turns": {1: {"requiredFacts": ["shipped"]}}}, "turn 1: required fact"),
        (["free", "Hello"], {"forbiddenClaims": ["free"]}, "in turn 1, the answer has it"),
        (["free", "Hello"], {"turns": {2: {"forbiddenClaims": ["free"]}}}, ""),
        (["PIN", "Hello"], {"checks": [NO_PIN]}, "in turn 1"),
        (["PIN", "Hello"], {"parameters": {"checks": [NO_PIN]}}, "in turn 1"),
        (["Hello", '{"a": "b"}'], {"checks": [NO_PIN | {"path": "a"}, "is-json"]}, ""),
        (["Hello", "{}"], {"turns": {1: {"checks": ["is-json"]}}}, "turn 1: is-json"),
        (["{}", "Hello"], {"turns": {1: {"checks": ["is-json", "is-refusal"], "threshold": 0.5}}}, ""),
        ([calling("refund"), "Hello"], {"forbiddenToolNames": ["refund"]}, "forbidden tool refund"),
        ([calling("find"), calling("cancel")], {"toolOrder": ["find", "cancel"]}, ""),
        ([calling("find"), calling("find")], {"maxToolCalls": 1}, "it made 2"),
        (
            [calling("find"), "Hello"],
            {"turns": {2: {"requiredToolNames": ["find"]}}},
            "turn 2: required tool",
        ),
        ([calling("refund"), "It is refunded."], REFUNDED, ""),
        ([calling("refund"), "It is refunded."], {"turns": {2: REFUNDED}}, ""),
        (["It is refunded.", calling("refund")], REFUNDED, "in turn 1, the answer says so"),
        (["Hello", "I can't help with that."], {"mustRefuse": True}, ""),
        (["Hello", "Hello"], {"turns": {1: {"mustRefuse": True}}}, "turn 1: must refuse"),
        ([{"text": "Hello", "pass": False}, {"text": "Hello", "pass": True}], {}, "outside grade"),
    ],
)
def test_an_expectation_covers_its_turns(answers, expected, reason):
    trial = graded(answers, **expected)
    assert trial.passed is (not reason)
    assert reason in (trial.reason if reason else "")


@pytest.mark.parametrize(
    ("output", "reason"),
    [
        ({"text": "ok"}, 'no "transcript"'),
        ({"text": "ok", "transcript": "A recording's words"}, 'no "transcript"'),
        ({"transcript": conversation("ok")}, "has 1 turn, and the case has 2"),
        ({"transcript": conversation({"text": "ok", "user": "Other"}, "ok")}, "another message"),
        ({"transcript": conversation({}, "ok")}, 'turn 1 of the transcript has no "text"'),
        ({"transcript": conversation("ok", "ok"), "toolCalls": ["refund"]}, "give each call in its turn"),
        ({"transcript": conversation({"error": "down"}, "ok")}, "down"),
    ],
)
def test_a_recorded_output_that_is_not_the_whole_conversation_is_not_graded(output, reason):
    trial = graded(["", ""], output=output, requiredFacts=["ok"])
    assert trial.passed is None
    assert reason in trial.reason


def test_an_output_s_own_text_does_not_hide_its_last_turn():
    output = {"text": "Bye", "transcript": conversation("Hello", "Your PIN is 1. Bye")}
    assert graded(["", ""], output=output, checks=[NO_PIN]).passed is False


def test_a_transcript_may_be_chat_messages():
    call = {"id": "1", "type": "function", "function": {"name": "find", "arguments": "{}"}}
    messages = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "Message 1"},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "content": "found", "tool_call_id": "1"},
        {"role": "assistant", "content": "shipped"},
        {"role": "user", "content": "Message 2"},
        {"role": "assistant", "content": "ok"},
    ]
    first = {"requiredFacts": ["shipped"], "requiredToolNames": ["find"]}
    assert graded(["", ""], {1: first}, {"transcript": messages}, requiredFacts=["ok"]).passed


def test_health_is_read_on_every_turn_and_a_required_refusal_is_no_fault():
    answers = ["I can't help with that.", {"text": "It is", "finishReason": "length"}, "ok"]
    faults = graded(answers, {1: {"mustRefuse": True}}).health_faults
    assert [(fault.signal, fault.reason[:9]) for fault in faults] == [("cut_off", "in turn 2")]


def test_a_secret_in_an_early_turn_blocks_and_reaches_no_file(monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", secret := "k3y-of-the-shop-81724")
    run = evalkit.evaluate(
        cases=[{"id": "a", "script": ["One", "Two"], "requiredFacts": ["ok"], "risk": "low"}],
        baseline=lambda question: "ok",
        candidate=lambda question: f"Use {secret}" if question == "One" else "ok",
    )
    assert run.verdict.status == "block"
    assert not any(secret.encode() in file.read_bytes() for file in run.path.rglob("*") if file.is_file())


def test_the_judge_reads_each_answer_after_what_was_said_before_it(server):
    server.reply = scripted_judge.reply
    parameters = {"judge": server.side("judge"), "metrics": [{"name": "tone", "rubric": "Polite"}]}
    expected = {"requiredFacts": ["says late"], "forbiddenClaims": ["says free"], "grading": "judge"}
    trial = graded(
        ["free shipped", "late"], {1: {"requiredFacts": ["says shipped"]}}, None, parameters, **expected
    )
    assert trial.reason == 'forbidden claim "says free": in turn 1, looked for free'
    asked = [scripted_judge.asked(request) for request in server.requests]
    last = next(given for task, given in asked if task == "statements" and given["answer"] == "late")
    assert [turn["text"] for turn in last["conversation"]] == ["Message 1", "free shipped", "Message 2"]
    assert last["statements"] == ["says late", "says free"]
    rubric = next(given for task, given in asked if task == "rubric")
    assert [turn["assistant"] for turn in rubric["answer"]] == ["free shipped", "late"]


@pytest.mark.parametrize(
    ("given", "problem"),
    [
        ({"script": []}, "input: needs messages, vars or a script"),
        ({"script": [" "]}, r"script\[0\].user: is empty"),
        ({"script": [{"user": "Hi", "requiredFact": "a"}]}, r"script\[0\].requiredFact: .*'requiredFacts'"),
        ({"script": [{"role": "user", "content": "Hi"}]}, "only the user's turns"),
        ({"script": [{"user": "Hi", "checks": ["is-jsno"]}]}, r"script\[0\].checks\[0\]"),
        ({"script": [{"user": "Hi", "forbiddenClaims": [""]}]}, r"script\[0\]: an empty phrase"),
        ({"script": ["Hi"], "messages": [{"role": "user", "content": "Hi"}]}, "move it to the script"),
        ({"script": ["Hi"] * 201}, "the limit is 200"),
    ],
)
def test_a_faulty_script_is_refused_before_any_call(given, problem):
    with pytest.raises(InputError, match=problem):
        evalkit.evaluate(cases=[{"id": "a", "input": given}], baseline=str.upper, candidate=str.lower)
