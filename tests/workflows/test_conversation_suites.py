"""Conversations in case files, stored runs and the commands around a release."""

import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import command, data_of, gate_named, write_lines, write_parameters

import evalkit
from evalkit.records.conversations import with_totals
from evalkit.records.outputs import Exchange
from evalkit.workflows.release.dry_run import estimate

pytestmark = [pytest.mark.usefixtures("project"), pytest.mark.slow]


def order(fact="shipped"):
    return {
        "id": "a",
        "script": [{"user": "Where?", "requiredFacts": [fact]}, "Thanks"],
        "requiredFacts": ["Bye"],
    }


def old(question):
    return "It has shipped." if question == "Where?" else "Bye"


def new(question):
    return "It has left us." if question == "Where?" else "Bye"


def test_a_turn_s_expectation_can_be_corrected_without_a_call_and_easing_it_needs_a_review():
    sides = {"baseline": old, "candidate": new, "confirm": False, "out": "outputs/one"}
    first = evalkit.evaluate(cases=[order()], **sides)
    assert list(first.results.movement) == ["regressed"]
    second = evalkit.evaluate(cases=[order(["shipped", "left us"])], reuse=True, **sides)
    assert (list(second.results.movement), second.verdict.calls) == (["preserved_pass"], first.verdict.calls)
    assert "turn 1 of a expects less" in gate_named(second, "gates_frozen").detail


def test_answers_that_differ_only_in_an_earlier_turn_are_other_outputs():
    [result] = data_of(
        evalkit.evaluate(cases=[order()], baseline=old, candidate=new, confirm=False)
    ).case_results
    assert result.baseline_output_hash != result.candidate_output_hash


def test_a_dry_run_counts_every_turn():
    cases = [order(), {"id": "b", "script": ["Hello"], "simulatedUser": {"goal": "Cancel", "maxTurns": 4}}]
    source = {"cases": cases, "baseline": old, "candidate": new, "simulated_user": old, "confirm": False}
    assert [(cost.model, cost.calls) for cost in estimate(source)] == [
        ("baseline", 6),
        ("candidate", 6),
        ("simulated user", 6),
    ]


@pytest.mark.parametrize(
    ("table", "turns"),
    [
        ("script,must contain\nWhere? | Thanks; bye,Bye\n", ["Where?", "Thanks; bye"]),
        ('script,must contain\n"Where?\nThanks, bye",Bye\n', ["Where?", "Thanks, bye"]),
        ('script,must contain\n"[{""user"": ""Where?""}, ""Thanks""]",Bye\n', ["Where?", "Thanks"]),
        ("question,script,must contain\nThanks,Latin,Bye\n", []),
    ],
)
def test_a_spreadsheet_can_hold_a_script(table, turns):
    Path("cases.csv").write_text(table)
    [case] = data_of(evalkit.evaluate(cases="cases.csv", baseline=old, candidate=new)).cases
    assert [turn.user for turn in case.input.script] == turns


def test_a_script_survives_import_and_is_reported_as_lost_by_an_export():
    write_lines("given.jsonl", [order()])
    assert command("cases", "import", "given.jsonl", "--out", "cases.jsonl").returncode == 0
    stored = json.loads(Path("cases.jsonl").read_text())["input"]["script"]
    assert stored == [{"user": "Where?", "requiredFacts": ["shipped"]}, {"user": "Thanks"}]
    exported = command("cases", "export", "cases.jsonl", "--to", "promptfoo", "--out", "promptfoo.yaml")
    assert "Not carried over: `script`" in exported.stdout + exported.stderr
    assert "Where?" in Path("promptfoo.yaml").read_text()


def test_try_prints_the_whole_conversation(server):
    tried = command("try", write_parameters(cases=[order()], candidate=server.side("m")))
    assert "> Where? ok > Thanks ok" in " ".join(tried.stdout.split())


@settings(derandomize=True, max_examples=50, database=None)
@given(st.lists(st.tuples(st.none() | st.integers(0, 999), st.lists(st.sampled_from("ab"))), min_size=1))
def test_totals_keep_every_call_in_order_and_never_take_an_unknown_cost_as_0(turns):
    transcript = [
        Exchange(text="", cost=cost, tool_calls=list(map(evalkit.ToolCall, names))) for cost, names in turns
    ]
    output, costs = with_totals(evalkit.Output(transcript=transcript)), [cost for cost, _ in turns]
    assert [call.name for call in output.tool_calls] == [name for _, names in turns for name in names]
    assert output.cost == (None if None in costs else sum(costs))
    assert with_totals(output) == output
