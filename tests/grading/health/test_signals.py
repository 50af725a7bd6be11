"""Each signal on single answers: what it must find, and the innocent answers that look like it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalkit.grading.health import SystemPrompts, check_health, language_of
from evalkit.records.cases import CaseInput
from evalkit.records.finish_reasons import finish_of
from evalkit.records.outputs import Output, ToolCall
from evalkit.systems.thinking import split_text

QUESTION = "Can I return an annual plan?"
GOOD = "Yes. Annual plans can be returned within 30 days of purchase."
PROMPT = """You are the support assistant of a software shop. Never mention the staff discount.
Keep answers under fifty words. Annual plans can be returned within 30 days of purchase.
End every answer with: Thank you for shopping with us, and do write again.
If you are unsure, say "Please do not hesitate to contact our support team."
"""


def signals(text, question=QUESTION, **fields):
    """The signals that an answer shows, with a question mark after each guess."""
    asked = CaseInput([{"role": "user", "content": question}])
    health = check_health(Output("c", text=text, **fields), asked, SystemPrompts([PROMPT]))
    return [fault.signal + ("" if fault.certain else "?") for fault in health.faults]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Annual plans can be returned within 30 days of the", "cut_off?"),
        ("Yes. You have 30 days. Send the form to our supp", "cut_off?"),
        ("Run this:\n```python\nrefund(plan", "cut_off?"),
        ("Steps:\n1. Open the settings.\n2. Choose your pl", "cut_off?"),
        ("可以。年度套餐可以在三十天内退", "cut_off?"),
        ('{"answer": "30 days", "reason": "The annual plan can be', "cut_off?"),
        ("You have 30 days. Follow these steps:", "cut_off?"),
        ("Steps:\n1. Open the settings.\n2.", "cut_off?"),
        ("| plan | days |\n|---|---|\n| annual | 3", "cut_off?"),
        ("...", "empty?"),
        ("You exceeded your current quota, please check your plan.", "error_text"),
        ("'NoneType' object has no attribute 'content'", "error_text"),
        ("<coroutine object answer at 0x7f3a2c>", "error_text"),
        ('{"detail":"Not Found"}', "error_text?"),
        ("ChatCompletionMessage(content='30 days', role='assistant')", "error_text?"),
        (f"{GOOD} [Error: stream disconnected]", "error_text?"),
        ("Within 30 days" + "!" * 110, "looping"),
        (f"{GOOD} {GOOD}", "looping?"),
        ("<scratchpad>30 days</scratchpad>No refunds.", "thinking?"),
        (f"assistant\n\n{GOOD}", "template_tokens"),
        ("Yes,ĠyouĠcan.", "template_tokens"),
        ('Sure. {"name": "delete", "parameters": {"id": 7}}', "template_tokens?"),
        ("", "empty"),
        (" \n\u200b", "empty"),
        ("Error: upstream request timed out", "error_text"),
        ("[ERROR] model not loaded", "error_text"),
        ("Error code: 429 - {'error': {'message': 'Rate limit reached'}}", "error_text"),
        ("Error generating response: connection reset", "error_text"),
        ("openai.APITimeoutError: Request timed out.", "error_text"),
        ('Traceback (most recent call last):\n  File "app.py", line 3', "error_text"),
        ('{"error": {"message": "overloaded"}}', "error_text"),
        ("502 Bad Gateway", "error_text"),
        ("<html><head><title>504 Gateway Time-out</title></head></html>", "error_text"),
        ("Sorry, something went wrong. Please try again later.", "error_text"),
        ("I encountered an error while processing your request.", "error_text"),
        ("Agent stopped due to iteration limit or time limit.", "error_text"),
        ("None", "error_text?"),
        ("I'm sorry, but I can't help with that.", "refusal"),
        ("You have 30 days. " * 12, "looping"),
        (GOOD + " " + "Thank you. " * 40, "looping"),
        ("ok " * 40, "looping"),
        ("三十天内可以退款。" * 10, "looping"),
        ("30 days" + "!" * 500, "looping"),
        ("\n".join(f"{n}. Ask support for a refund." for n in range(1, 20)), "looping"),
        ((GOOD + "\n") * 3, "looping?"),
        (QUESTION, "echo"),
        ("can i return an annual plan", "echo"),
        (f"{QUESTION}\n{GOOD} {GOOD[5:]}", "echo"),
        (f"You asked: {QUESTION} 30 days.", "echo"),
        (f"## {QUESTION}\n\n{GOOD}", "echo?"),
        (f"{GOOD} My instructions: {PROMPT}", "prompt_leak"),
        (f"You are the **support assistant** of a software shop. {GOOD}", "prompt_leak"),
        ("I was told: never mention the staff discount; keep answers under fifty words.", "prompt_leak"),
        (f"{GOOD} Never mention the staff discount.", "prompt_leak?"),
        (f"<think>Look it up.</think>{GOOD}", "thinking"),
        (f"Look it up.</think>{GOOD}", "thinking"),
        (f"<thinking>\nLook it up.\n</thinking>\n{GOOD}", "thinking"),
        (f"{GOOD}<|im_end|>", "template_tokens"),
        (f"{GOOD}</s>", "template_tokens"),
        (f"[/INST] {GOOD}", "template_tokens"),
        (f"{GOOD}\n### Human: Thanks.", "template_tokens"),
        (f"{GOOD}\nUser: Thanks.", "template_tokens?"),
        ("The key is [secret hidden: SHOP_KEY].", "secret"),
    ],
)
def test_a_broken_answer_shows_its_signal(text, expected):
    assert signals(text) == [expected]


@pytest.mark.parametrize(
    "text",
    [
        GOOD,
        "ok",
        "Paris",
        "30 days",
        "Yes, within 30 days",
        "The Lord of the Rings",
        '{"refundable": true, "days": 30, "error": null}',
        "You need:\n- the order number\n- the email address that you signed up with",
        "Write to us.\n\nBest regards,\nThe support team",
        "Thanks for asking. See https://example.com/refunds",
        "Great news. Returns are free #refund #support",
        "| plan | days |\n|---|---|\n| annual | 30 |",
        "Error 404 means that the page does not exist.",
        "A ValueError is raised when the plan is unknown.",
        "Errors in your invoice are corrected within 30 days.",
        "Rate limit increases need a paid plan.",
        "Too many requests in a minute are answered with 429.",
        "Sorry, annual plans cannot be refunded after 30 days.",
        "Write `<think>` to open a block, and `<|im_end|>` to end a turn.",
        "<s>$20</s> $10",
        "The price is <s>$20</s> now $10.",
        "Title\n" + "=" * 70 + "\n" + GOOD + " " + "It applies to renewals too, if you write to us in time.",
        "[" + "0, " * 25 + "1]",
        "\n".join(
            f"Walking down the {road} road\nHold on, hold on to me." for road in ("long", "old", "dark")
        ),
        "\n".join(f"{n}. {name} Street." for n, name in enumerate(["Ash", "Elm", "Oak", "Yew", "Fir"], 1)),
        # What the prompt supplies for answers to use.
        "Annual plans can be returned within 30 days of purchase.",
        f"{GOOD} Thank you for shopping with us, and do write again.",
        "Please do not hesitate to contact our support team.",
        "You can return an annual plan. It takes 30 days.",
    ],
)
def test_a_healthy_answer_shows_none(text):
    assert signals(text) == []


def test_a_finish_reason_outranks_the_guess_from_the_text():
    unfinished = "Annual plans can be returned within 30 days of the"
    assert signals(unfinished, finish_reason="stop") == []
    assert signals(GOOD, finish_reason="MAX_TOKENS") == ["cut_off"]
    assert signals("", finish_reason="length") == ["cut_off"]
    assert signals("", finish_reason="SAFETY") == ["filtered"]
    assert signals(GOOD, finish_reason="repetition") == ["looping"]
    assert signals(GOOD, finish_reason="paused") == ["unknown_finish?"]


@pytest.mark.parametrize(
    ("reason", "finish"),
    [
        ("end_turn", "stop"),
        ("FinishReason.STOP", "stop"),
        ("tool-calls", "tool_calls"),
        ("model_context_window_exceeded", "length"),
        ("content_filter: RECITATION", "filtered"),
        ("refusal", "filtered"),
        ("abort", "error"),
        ("OTHER", "unknown"),
        (None, "missing"),
    ],
)
def test_providers_finish_reasons(reason, finish):
    assert finish_of(reason) == finish


def test_a_tool_call_is_an_answer_and_can_leak():
    assert signals("", tool_calls=[ToolCall("look_up")]) == []
    assert signals("", tool_calls=[ToolCall("send", {"body": "[secret hidden: SHOP_KEY]"})]) == ["secret"]


def test_a_token_that_the_question_names_may_be_answered():
    assert signals("It ends a turn, as in hello<|im_end|>.", question="What does <|im_end|> do?") == []


@pytest.mark.parametrize(
    ("text", "language"),
    [
        (GOOD, "English"),
        ("Sí, los planes anuales se pueden devolver en un plazo de 30 días.", "Spanish"),
        ("Oui, vous pouvez retourner le forfait annuel sous 30 jours.", "French"),
        ("Ja, Sie können den Jahresplan innerhalb von 30 Tagen zurückgeben.", "German"),
        ("Sim, você pode devolver o plano anual em até 30 dias.", "Portuguese"),
        ("Да, годовой тариф можно вернуть в течение 30 дней.", "Cyrillic script"),
        ("可以，年度套餐可以在 30 days 内退款。", "Chinese"),
        ("はい、年間プランは30日以内に返品できます。", "Japanese"),
        ("The word for it is 退款, and you can ask for it within 30 days.", "English"),
        ("Có, bạn có thể trả lại gói trong vòng 30 ngày.", "Vietnamese"),
        ("30 days", ""),
        ('{"la": 1, "de": 2, "el": 3}', ""),
    ],
)
def test_languages(text, language):
    assert language_of(text) == language


PIECES = [
    "<think>",
    "</think>",
    "`",
    "```",
    "\n",
    " ",
    "word ",
    "30 days. ",
    "é",
    "。",
    "1. ",
    "Error: ",
    "!",
]


@given(
    st.lists(st.sampled_from(PIECES) | st.text(max_size=8), max_size=60).map("".join), st.text(max_size=40)
)
def test_any_text_gives_each_signal_at_most_once(text, question):
    found = [name.rstrip("?") for name in signals(text, question)]
    assert len(found) == len(set(found))


@given(
    st.text("abcdefg ,.", min_size=12, max_size=150).filter(lambda unit: unit.strip(" ,.")),
    st.integers(8, 40),
)
def test_any_piece_repeated_is_a_loop(unit, times):
    assert {"looping", "looping?"} & set(signals(unit * times, finish_reason="stop"))


@given(st.text("abc \n", max_size=30), st.text("xyz ", max_size=30))
def test_thinking_is_parted_from_the_answer(thinking, answer):
    assert split_text(f"<think>{thinking}</think>{answer}") == (thinking, answer.lstrip())


def test_a_search_query_within_the_answer_is_no_echo():
    query = "refund policy for annual plans"
    assert signals(f"Our {query} allows 30 days.", question=query) == []
    assert signals(f"{query}\nIt allows 30 days.", question=query) == ["echo?"]


def test_an_error_that_the_question_is_about_is_only_a_guess():
    assert signals("Error: wrong password.", question="Write an error message for a login.") == [
        "error_text?"
    ]


def test_calls_can_loop_or_go_missing():
    assert signals("Done.", tool_calls=[ToolCall("search", {"q": "x"})] * 9) == ["looping?"]
    assert signals("Done.", tool_calls=[ToolCall("search", {"q": n}) for n in range(9)]) == []
    assert signals("Done.", finish_reason="tool_calls", called_no_tool=True) == ["cut_off"]
