"""Tool arguments at any depth, words in any script, and lists with quoted commas."""

from pathlib import Path

import pytest
import yaml
from graded_answers import passing
from support import case

import evalkit

pytestmark = pytest.mark.usefixtures("project")


@pytest.mark.parametrize(
    "nest",
    [lambda inner: inner, lambda inner: {"order": inner}, lambda inner: {"rows": [[{"items": [inner]}]]}],
    ids=["top", "object", "lists"],
)
def test_the_rules_for_arguments_hold_at_any_depth(nest):
    wanted = {"name": "caf\u00e9", "count": 1, "sizes": [1, 2], "options": {}}
    changes = [{"extra": 0}, {"count": 1.0}, {"name": "cafe\u0301"}, {"options": {"fast": True}}]
    changes += [{"count": True}, {"count": 2}, {"sizes": [2, 1]}, {"sizes": [1, 2, 3]}, {"options": None}]
    expected = {"requiredToolCalls": [{"name": "order", "input": nest(wanted)}]}
    cases = [case(str(n), expectations=expected) for n in range(len(changes))]
    outputs = [
        {"caseId": str(n), "toolCalls": [{"name": "order", "input": nest(wanted | change)}]}
        for n, change in enumerate(changes)
    ]
    run = evalkit.evaluate(
        {"cases": cases, "baseline": {"recorded": outputs}, "candidate": {"recorded": outputs}}
    )
    assert run.results.sort_values("case_id").candidate_pass.tolist() == [True] * 4 + [False] * 5


def test_words_are_counted_in_scripts_without_spaces():
    long = [
        "年度套餐可以在购买后三十天内申请全额退款。",
        "年間プランは購入後に返金できます。",
        "คุณสามารถขอคืนเงินได้ภายในสามสิบวันหลังจากซื้อ",
    ]
    short = ["是的，可以。", "สวัสดีครับ", "Oui, c’est très bien.", "환불이 가능합니다", "用 iPhone 吧"]
    expected = {"checks": [{"type": "word-count", "value": {"max": 5}}]}
    assert passing([(expected, answer) for answer in long + short]) == [False] * 3 + [True] * 5


def test_a_quoted_comma_stays_in_its_item_in_promptfoos_yaml():
    assertion = {"type": "not-contains-any", "value": '"2,500",gone'}
    tests = [{"vars": {"q": answer}, "assert": [assertion]} for answer in ("2,500", "gone", "2 or 500")]
    Path("promptfooconfig.yaml").write_text(yaml.safe_dump({"prompts": ["{{q}}"], "tests": tests}))
    sides = dict.fromkeys(("baseline", "candidate"), lambda request: request.question)
    run = evalkit.evaluate({"cases": "promptfooconfig.yaml", **sides})
    assert run.results.candidate_pass.tolist() == [False, False, True]
