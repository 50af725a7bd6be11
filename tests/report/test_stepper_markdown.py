"""An answer's markdown, as the tree that the stepper draws."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalkit.report.stepper.markdown import NotRendered, markdown_tree, may_be_markdown

ELEMENTS = "p div span blockquote em strong s ul ol li hr code pre table thead tbody tr th td"
PIECES = [
    *"*_`#|>[]()!\\\n -~", "\n\n", "\n- ", "\n```", "\n|-|-|\n", "    ", "word", "語", "<!--", "-->",
    "<a href=x>", "[a]: b", "[a](b 'c')", "&amp;", "https://a.example/_b_",
]  # fmt: skip


def shown(nodes):
    for node in nodes:
        if isinstance(node, list):
            assert node[0].partition(".")[0] in ELEMENTS.split()
            yield from shown(node[1:])
        elif isinstance(node, str):
            yield node


@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
def test_rendering_loses_no_letter_and_makes_only_harmless_elements(text):
    try:
        tree = markdown_tree(f"**a**\n\n{text}")
    except NotRendered:
        return
    letters = "".join(shown(tree)).replace("Image: ", "")
    assert re.sub(r"[\W_]", "", letters) == re.sub(r"[\W_]", "", f"a{text}")


@pytest.mark.parametrize(
    "text",
    [
        "2*3*4",
        "a*b*c",
        "x**2 + y**2",
        "https://a.example/_b_/",
        "<!-- c -->",
        "&#8203;",
        "[1]: x",
        "snake_case_name",
    ],
)
def test_what_only_looks_like_markdown_stays_as_it_is(text):
    assert "".join(shown(markdown_tree(f"**Note**\n\n{text}"))) == f"Note\n{text}\n"


def test_only_a_text_with_markdown_s_signs_is_worth_parsing():
    assert all(map(may_be_markdown, ["a _b_", "a\n## b", "a\n2) b", "[a](b)", "~~a~~"]))
    assert not may_be_markdown("See order_7 [refunds#annual], ~5 days - or 6.")


def test_plain_text_needs_no_tree_and_a_long_one_gets_none():
    assert markdown_tree("Order #7 costs 5 * 2.\n\nThat is all.") == []
    with pytest.raises(NotRendered, match="too long"):
        markdown_tree("*a* " * 6000)
