import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evalkit.workflows.blame.prompt_edits import PromptEdits

WRAPPED = "If the passages do not hold the answer to the question, then say so, and\noffer to open a ticket."


@pytest.mark.parametrize(
    ("before", "after", "edits"),
    [
        ("Help. Be kind.", "Help. Be brief. Be kind.", [("", "Be brief.")]),
        ("Hi.\nUse 5 tips.", "Hi.\nSign.\nUse 9 tips.", [("", "Sign."), ("Use 5 tips.", "Use 9 tips.")]),
        ("Help.\nCite it.", "Help.\nNever guess.", [("Cite it.", ""), ("", "Never guess.")]),
        ("Help.", f"Help.\n\n{WRAPPED}", [("", WRAPPED)]),
        ("be kind", "be kind\nsign off\nnever guess", [("", "sign off"), ("", "never guess")]),
        ("Rules:\n- one", "Rules:\n- one\n- two\n- three", [("", "- two"), ("", "- three")]),
    ],
)  # fmt: skip
def test_edits_are_lines_paragraphs_or_the_sentences_of_one_line(before, after, edits):
    assert PromptEdits(before, after).edits == edits


LINES = st.lists(
    st.sampled_from(["Be kind.", "Be very kind.", "Cite it.", "- Sign off", "# Rules", ""]), unique=True
)


@settings(max_examples=30)
@given(LINES, LINES, st.randoms())
def test_a_mix_has_the_lines_of_the_chosen_edits_and_no_others(before, after, dice):
    prompt = PromptEdits("\n".join(["Help.", *before]), "\n".join(["Help.", *after]))
    names = sorted({edit.text for edit in prompt.edits})
    chosen = {name for name in names if dice.random() < 0.5}

    lines = prompt.text_with(chosen).splitlines()

    expected = (line.after if line.text in chosen else line.before for line in prompt.lines)
    assert list(filter(None, lines)) == list(filter(None, expected))
    assert prompt.text_with([]) == prompt.before
    assert prompt.text_with(names) == (prompt.after if names else prompt.before)
