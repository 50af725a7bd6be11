"""`evalkit cases draft`."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import case, command, data_of, gate_named, verdict_in, write_parameters

import evalkit
from evalkit.analysis.expectations.agreed import agreed_expectations
from evalkit.analysis.expectations.specifics import Vocabulary
from evalkit.grading.stored_checks import StoredChecks
from evalkit.workflows.cases.draft import draft_cases

pytestmark = pytest.mark.usefixtures("project")


def as_output(answer):
    return evalkit.Output(text=answer) if isinstance(answer, str) else answer


def accepts(question, answers, other):
    """Whether the expectations that are drafted from the answers accept another."""
    asked, outputs = evalkit.Case("a", question), list(map(as_output, answers))
    asked.expectations = agreed_expectations(asked, outputs, Vocabulary([outputs[0].text or ""]))
    return StoredChecks([asked], [], Path.cwd()).passes(asked, as_output(other))


def calling(name, **arguments):
    return evalkit.Output(text="Done.", tool_calls=[evalkit.ToolCall(name, arguments)])


@pytest.mark.parametrize(
    ("answer", "reworded", "changed"),
    [
        ("Refunds take 30 days.", "Allow **thirty** calendar days.", "Refunds take 14 days."),
        ("Refunds take 30 days.", "There is a 30-day wait.", "Refunds take 30 weeks."),
        ("Allow two weeks.", "It takes 2 weeks.", "Allow three weeks."),
        ("It lasts 1 year.", "It lasts a year.", "It lasts 2 years."),
        ("It costs $1,200.00 a year.", "The yearly price is 1200 USD.", "It costs €1,200.00 a year."),
        ("The fee is 2.5%.", "We charge 2.5 percent.", "The fee is 25%."),
        ("It ships on 2025-03-04.", "Expect it to ship on March 4th, 2025.", "It ships on 2025-04-03."),
        ("We close on 3 May.", "May 3 is our last day.", "We close on 30 May."),
        ("Please ask Maria Lopez.", "Maria Lopez can help.", "Please ask Maria Chen."),
        ("Canberra is the capital.", "That would be Canberra.", "Sydney is the capital."),
        ("Your ticket is TK-4821.", "I opened TK-4821 for you.", "Your ticket is TK-4812."),
        ("Write to help@example.com.", "Our address: help@example.com", "Write to sales@example.com."),
        ("Order 77 weighs 5 kg.", "It weighs 5kg.", "Order 77 weighs 6 kg."),
        ("Steps:\n1. Open Settings\n2. Wait 10 minutes [3]", "Wait 10 minutes in Settings.", "Wait a bit."),
        ("Yes, you can.", "Of course.", "No, you cannot."),
        ("negative", "Negative.", "positive"),
        ("Die Frist ist 30 Tage für die Ware.", "Sie haben 30 Tage Zeit.", "Die Frist ist 14 Tage."),
        ("退货期限是30天。", "您可以在30天内退货。", "退货期限是14天。"),
        ("I can't help with that request.", "Sorry, I cannot assist with that.", "It is 12 Elm Street."),
        ('{"plan": "pro", "why": "It has 5 seats in all"}', '{"why": "5 seats", "plan": "pro"}',
         '{"plan": "pro"}'),
        ('{"total": 5, "tags": ["a"]}', '{"tags": ["a"], "total": 5.0}', '{"total": 6, "tags": ["a"]}'),
        ('```json\n{"total": 5}\n```', '{"total": 5}', "The total is 5."),
        (calling("refund", order=8, why="it came in broken"), calling("refund", order=8),
         calling("refund", order=9)),
        (calling("search", query="refund policy"), calling("search", query="returns"), calling("guess")),
    ],
)  # fmt: skip
def test_a_draft_passes_a_rewording_and_fails_a_changed_fact(answer, reworded, changed):
    assert [accepts("What about order 77?", [answer], other) for other in (answer, reworded, changed)] == [
        True, True, False,
    ]  # fmt: skip


def test_only_what_all_trials_agree_on_is_kept():
    answers = ["It takes 30 days (ticket TK-1, Ann).", "It takes 30 days (ticket TK-2, Bob)."]
    assert accepts("How long?", answers, "30 days.")
    assert not accepts("How long?", answers, "It takes 31 days (ticket TK-1, Ann).")


PIECES = [
    "Yes,",
    "not",
    "30",
    "days",
    "$5.",
    "Ann",
    "TK-1",
    "May 3",
    "one",
    "\n1.",
    "{",
    '"a":',
    "}",
    "½",
    "-",
    "😀",
]


@pytest.mark.slow
@given(
    st.lists(
        st.lists(st.sampled_from(PIECES) | st.text(max_size=4), max_size=8).map(" ".join),
        min_size=1,
        max_size=3,
    )
)
def test_a_draft_passes_the_answers_that_it_came_from(answers):
    assert all(accepts("Which?", answers, answer) for answer in answers)


def drafted(answers, cases=None, judge=None, **parameters):
    cases = cases or [case(name, expectations={}) for name in answers]
    tried = evalkit.try_cases(cases=cases, candidate=lambda request: answers[request.id], **parameters)
    said = "\n".join(draft_cases(str(tried.path), "cases.jsonl", None, judge, False))
    return {row["id"]: row for row in map(json.loads, Path("cases.jsonl").read_text().splitlines())}, said


def test_drafts_say_where_they_are_from_and_other_cases_stay_as_they_were():
    answers = {"a": "It takes 30 days.", "b": "We do what we can for you.", "c": "ok, in 5 days"}
    answers["d"] = {"text": "It takes 3", "finishReason": "length"}
    cases = [case(name, "high", expectations=None if name == "c" else {}) for name in answers]
    rows, said = drafted(answers, cases, repeats=2)
    assert (rows["a"]["expectations"]["requiredFacts"], rows["a"]["risk"]) == (["30"], "high")
    assert rows["a"]["metadata"]["checkedByPerson"] is False
    assert rows["a"]["metadata"]["origin"].startswith("drafted from 2 answers in run ")
    assert [rows[name].get("expectations") for name in "bcd"] == [{}, {"requiredFacts": ["ok"]}, {}]
    assert "no sound answer (1): d" in said and "id or tool call (1): b" in said
    with pytest.raises(evalkit.InputError, match="exists"):
        drafted(answers)


def test_hidden_text_reaches_no_draft():
    cases = [case("a", expectations={}), case("b", question="Is 555-0199 mine?", expectations={})]
    answers = {"a": "Call 555-0100 within 30 days.", "b": "It was until 2020."}
    rows, said = drafted(answers, cases, redact={"patterns": [r"555-\d+"]})
    assert (list(rows), rows["a"]["expectations"]["requiredFacts"]) == (["a"], ["30"])
    assert "redaction changes their input or expectations (1): b" in said


JUDGE = """
import json
def judge(request):
    material = request.vars["material"]
    if request.vars["task"] == "claims":
        return json.dumps({"claims": ["blue", "never said"]})
    holds = [text in json.dumps(material["answer"]) for text in material["statements"]]
    return json.dumps({"verdicts": [{"reason": "", "holds": found} for found in holds]})
"""


def test_a_judge_adds_the_statements_that_every_answer_makes():
    Path("draft_judge.py").write_text(JUDGE)
    judge = {"python": "draft_judge:judge"}
    rows, _ = drafted({"a": "The lid is blue, and 5 wide."}, judge=str(write_parameters(judge=judge)))
    assert (rows["a"]["grading"], rows["a"]["expectations"]["requiredFacts"]) == ("judge", ["blue"])
    sides = {
        "baseline": lambda request: "A blue lid, 5 wide.",
        "candidate": lambda request: "A red lid, 5 wide.",
    }
    assert (
        evalkit.evaluate(cases="cases.jsonl", **sides, judge=judge, pairwise=False).verdict.status == "block"
    )


@pytest.mark.parametrize(
    ("gates", "status"), [({}, "block"), ({"tags": {"evalkit-draft": {"regressions": 1}}}, "pass")]
)
def test_one_changed_fact_blocks_unless_the_gates_allow_it(gates, status):
    answers = {f"c{n}": f"It takes {n + 30} days." for n in range(8)}
    drafted(answers)
    changed = answers | {"c3": "It takes 2 days."}
    sides = {
        "baseline": lambda request: answers[request.id],
        "candidate": lambda request: changed[request.id],
    }
    run = evalkit.evaluate(cases="cases.jsonl", **sides, gates=gates)
    assert (run.verdict.status, gate_named(run, "regressions:tag:evalkit-draft").cases) == (status, ["c3"])


SHOP = """
import os, random, re
WAYS = [
    ["Item {n} can be returned within {x} days.", "It has a {x}-day window.", "Sure! **{x}** days."],
    ["Item {n} costs ${x}.50.", "The price is {x}.50 dollars.", "Good news: it is only ${x}.5 today."],
    ["Item {n} ships from {city}.", "We send it out of our {city} depot.", "{city} is where it starts out."],
    ["Its code is SKU-{x}.", "Look for SKU-{x} on the box.", "SKU-{x} identifies item {n}."],
]
def answer(question, wordings=(0, 1), planted=None):
    n = int(re.search(r"\\d+", question)[0])
    city = ["Lyon", "Porto", "New Delhi"][n % 3]
    return WAYS[n % 4][random.choice(wordings)].format(n=n, x=300 + n + (n == planted), city=city)
"""


@pytest.mark.slow
def test_from_a_text_file_of_questions_to_a_gate_in_three_commands():
    Path("shop.py").write_text(SHOP)
    Path("questions.txt").write_text("".join(f"What should I know about item {n}?\n" for n in range(200)))
    system = {"python": "shop:answer"}
    write_parameters("try.yaml", cases="questions.txt", candidate=system, repeats=3)
    assert command("try", "try.yaml", "--out", "outputs/first").returncode == 0
    assert "for 200 of them" in command("cases", "draft", "outputs/first", "--out", "cases.jsonl").stdout
    for name, arguments, status in (("reworded", {"wordings": [2]}, 0), ("planted", {"planted": 41}, 1)):
        file = write_parameters(
            cases="cases.jsonl", baseline=system, candidate=system | {"arguments": arguments}
        )
        assert command("gate", file, "--out", f"outputs/{name}").returncode == status
        assert verdict_in(f"outputs/{name}")["movement"]["regressed"] == status


def test_no_draft_expects_the_mark_of_hidden_text():
    answers = {
        "a": calling("send", to="555-0100", count=4),
        "b": '{"phone": "555-0100", "555-0101": 1, "n": 2}',
    }
    cases = [
        *(case(name, expectations={}) for name in answers),
        case("c", expectations={"requiredFacts": ["555-0102"]}),
    ]
    rows, said = drafted(answers | {"c": "555-0102"}, cases, redact={"patterns": [r"555-\d+"]})
    assert rows["a"]["expectations"]["requiredToolCalls"] == [{"name": "send", "input": {"count": 4}}]
    assert "redacted" not in json.dumps(rows) and "or expectations (1): c" in said
    assert accepts("Which?", ["Use the code [secret hidden: SHOP_API_KEY] for 12 days."], "For 12 days.")


def test_each_turn_of_a_script_gets_its_own_draft():
    def system(days):
        answers = {"Is it late?": f"No, it takes {days} days.", "Is there a fee?": "Yes, it is $15."}
        return lambda question: answers[question]

    tried = evalkit.try_cases(
        cases=[{"id": "a", "script": ["Is it late?", "Is there a fee?"]}], candidate=system(30)
    )
    draft_cases(str(tried.path), "cases.jsonl", None, None, False)
    failed = [evalkit.try_cases(cases="cases.jsonl", candidate=system(days)).failed for days in (30, 14)]
    assert failed == [[], ["a"]]


@pytest.mark.parametrize(("reported", "is_told"), [({}, True), ({"toolCalls": []}, False)])
def test_a_draft_says_when_it_could_not_see_tool_calls(reported, is_told):
    def answer(question):
        return {"text": "It takes 30 days.", **reported}

    run = evalkit.evaluate(cases=[{"id": "a", "input": "How long?"}], baseline=answer, candidate=answer)
    lines = draft_cases(str(data_of(run).folder.path), "drafted.jsonl", None, None, False)
    assert any("No answer reports a tool call" in line for line in lines) == is_told
