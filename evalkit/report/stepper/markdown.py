"""Reads an answer's markdown into a tree, from which the browser builds elements.

No HTML is made, so an answer's own HTML stays text. Links and images become their label and address, in
sight and not clickable, since a model chooses the address. Only markdown's own signs may disappear.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import mistune

# A text, or a list of an element's name and classes (as `h` in dom.js takes them) and its content.
Node = str | list[Any]
Token = dict[str, Any]

# Some versions of mistune take quadratic time on an answer that loops.
MOST_CHARACTERS = 20_000
_MAY_BE_MARKDOWN = re.compile(r"[*`|]|~~|\b_|\]\(|^ *(?:[-+>=#]|\d+[.)])", re.MULTILINE)
_SIGNS = re.compile(r"[\s*_`#|~>:+=!\\\[\]-]+")
_NUMBER = re.compile(r"(\d+)[.)]")
_LINK = r"(?P<image>!)?\[(?P<label>[^\[\]\n]{,500})\](?P<address>\((?:[^()\n]|\([^()\n]*\)){,2000}\))"
# Markdown would turn 2*3*4 into 234, and drop the underscores in an address.
_LITERAL = r"(?<=[0-9A-Za-z)])\*\*?(?=[0-9(])|(?<=[0-9A-Za-z)])\*(?=[A-Za-z])|https?://[^\s*`<>]+"
_ELEMENTS = {
    "paragraph": "p",
    "block_text": "div",
    "heading": "p.heading",
    "block_quote": "blockquote",
    "emphasis": "em",
    "strong": "strong",
    "strikethrough": "s",
    "list_item": "li",
    "table_body": "tbody",
    "table_row": "tr",
}
_WOULD_HIDE = "rendering would hide a part of it"
_LINES = ("paragraph", "block_text", "heading")


class NotRendered(Exception):
    """Says why a text is shown only raw."""


def may_be_markdown(text: str) -> bool:
    return bool(_MAY_BE_MARKDOWN.search(text))


def markdown_tree(text: str) -> list[Node]:
    """Empty if rendering would change nothing."""
    if len(text) > MOST_CHARACTERS:
        raise NotRendered("it is too long to render")
    try:
        tokens: Any = _parser()(text)
        tree = _Reader(text).whole(tokens)
    except RecursionError:
        raise NotRendered("it is nested too deeply to render") from None
    is_plain = all(node[0] == "p" and all(isinstance(part, str) for part in node) for node in tree)
    return [] if is_plain else tree


@cache
def _parser() -> "mistune.Markdown":
    import mistune

    parser = mistune.create_markdown(renderer=None, plugins=["table", "strikethrough"])
    for rules in (parser.block.rules, parser.block.list_rules, parser.block.block_quote_rules):
        # A link's definition would vanish, and HTML is no more than text here.
        rules[:] = [rule for rule in rules if rule not in ("ref_link", "raw_html")]
    inline = parser.inline
    inline.rules[:] = [rule for rule in inline.rules if not re.search("link|email|html", rule)]
    for name, pattern in (("shown_link", _LINK), ("literal", _LITERAL)):
        inline.register(name, pattern, _keep_match, before="emphasis")
    return parser


def _keep_match(_parser: object, found: re.Match[str], state: "mistune.InlineState") -> int:
    state.append_token({"type": found.lastgroup, "found": found})
    return found.end()


class _Reader:
    """Turns tokens into nodes, and checks on the way that they show all of the text, in its order."""

    def __init__(self, text: str) -> None:
        self._wanted, self._at = _SIGNS.sub("", text), 0

    def whole(self, tokens: list[Token]) -> list[Node]:
        tree = list(self._nodes(tokens))
        if self._at < len(self._wanted):
            raise NotRendered(_WOULD_HIDE)
        return tree

    def _shown(self, text: str) -> str:
        bare = _SIGNS.sub("", text)
        if not self._wanted.startswith(bare, self._at):
            raise NotRendered(_WOULD_HIDE)
        self._at += len(bare)
        return text

    def _nodes(self, tokens: list[Token]) -> Iterator[Node]:
        for token in tokens:
            yield from self._node(token, token["type"], token.get("attrs") or {})

    def _node(self, token: Token, kind: str, about: dict[str, Any]) -> Iterator[Node]:
        # A block ends with a line break, so that its last word and the next one's first stay two words.
        content = self._nodes(token.get("children", []))
        if kind in _ELEMENTS:
            yield [_ELEMENTS[kind], *content, *(["\n"] if kind in _LINES else [])]
        elif kind in ("text", "literal"):
            yield self._shown(token["raw"] if kind == "text" else token["found"][0])
        elif kind in ("softbreak", "linebreak"):
            yield "\n"
        elif kind == "thematic_break":
            yield ["hr"]
        elif kind == "codespan":
            yield ["code", self._shown(token["raw"])]
        elif kind == "block_code":
            if language := about.get("info"):
                yield ["p.language", self._shown(language) + "\n"]
            yield ["pre", self._shown(token["raw"].removesuffix("\n") + "\n")]
        elif kind == "block_html":
            yield ["p", self._shown(token["raw"])]
        elif kind == "shown_link":
            image, label, address = token["found"].group("image", "label", "address")
            yield ["span.quiet", "Image: " if image else ""]
            yield self._shown(label) + " "
            yield ["span.quiet", self._shown(address)]
        elif kind == "list":
            yield ["ol", *map(self._numbered, token["children"])] if about["ordered"] else ["ul", *content]
        elif kind == "table":
            yield ["div.wide", ["table", *content]]
        elif kind == "table_head":
            yield ["thead", ["tr", *content]]
        elif kind == "table_cell":
            yield [f"{'th' if about['head'] else 'td'}.{about['align'] or ''}", *content, "\n"]

    def _numbered(self, item: Token) -> Node:
        """With the number that the answer gave it, which markdown would replace with a count."""
        number = _NUMBER.match(self._wanted, self._at)
        if not number:
            raise NotRendered(_WOULD_HIDE)
        self._at = number.end()
        return ["li", {"value": int(number[1][:9])}, *self._nodes(item["children"])]
