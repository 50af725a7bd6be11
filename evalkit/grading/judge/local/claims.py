"""Find the statements in an answer that can be checked against a source."""

import unicodedata
from collections.abc import Iterator
from typing import Any

import regex

from evalkit.grading.matching.words import sentences

Node = dict[str, Any]

_SOURCE = (
    r"(?:the|these|your) (?:(?:provided|given|available|retrieved) )?"
    r"(?:documents?|passages?|context|sources?|information|texts?)(?: (?:provided|given|available))?"
)
# Words that tie a sentence to the conversation. No passage entails them.
_LEAD_IN = (
    r"(?i)^(?:(?:yes|no|sure|certainly|of course|however|additionally|also|furthermore|moreover|overall"
    r"|in (?:addition|summary|short|conclusion)|for (?:example|instance)|therefore|finally|unfortunately"
    r"|(?:hello|hi|thank(?:s| you)(?: for [\w ]+)?)(?!, \w+\W*$)"
    rf"|(?:based on|according to) {_SOURCE}), |(?:i'm |i am )?sorry,(?: but)? "
    r"|i(?:'m| am) (?:glad|happy|sorry) to (?:say|confirm|report|(?:tell|inform) you)(?: that)? "
    r"|(?:it(?:'s| is) (?:also )?(?:\w+ to note|worth noting)|(?:please )?note|keep in mind) that )+"
)
_CITATION = r" ?\[\^?\d+(?:, ?\d+)*\]"
_COURTESY = (
    r"(?i)(?:hello|hi|hey|good (?:morning|afternoon|evening))(?:,? \w+)?\W*$"
    r"|(?:sure|certainly|of course|ok|okay|sorry|goodbye|bye|good luck|take care|stay safe|no problem"
    r"|(?:that's a )?(?:great|good) question|have a (?:good|great|nice) \w+)\W*$"
    r"|thanks\b(?! to)|thank you|you(?:'re| are) (?:very )?welcome|(?:i )?hope (?:this|that|the|it)\b"
    r"|(?:i(?:'m| am|'d be) )?(?:glad|happy|sorry)(?: (?:to|i|you|for)\b|\W*$)|i apologi[sz]e"
    r"|(?:if you [^.]*)?(?:please )?(?:let me know|(?:feel free|don't hesitate) to (?:ask|reach out))"
)
_NO_ANSWER = (
    r"(?i)i(?: do not| don't) (?:know|have)|i have no\b|i(?:'m| am) (?:not sure|not able|unable)"
    r"|i (?:cannot|can not|can't|could not|couldn't|won't|will not|was unable)"
    r"|unable to answer|there is (?:no|not enough) (?:\w+ )?(?:information|mention)"
    rf"|{_SOURCE} (?:do|does)(?: not|n't) (?:\w+ly )?(?:say|mention|contain|specify|provide|state|include)"
)
# "I don't know, but it opened in 1990" makes a claim after all.
_TURN = r"(?i)(?:,? but|,? because|[,;] however,?|, (?:although|though|so|as)|[;:]| [—–-]) "
# "Here are the steps:" and "Yes." only announce what follows, unless nothing does.
_ANNOUNCEMENT = r"(?i).*[:：]|(?:yes|no)\W*"


def split_claims(text: str) -> list[str]:
    """The sentences, list items and table rows that state something, in plain text and each once."""
    import mistune

    parse = mistune.create_markdown(renderer=None, plugins=["table"])
    blocks: Any = parse(unicodedata.normalize("NFC", text))
    claims = [claim for line in _lines(blocks) for part in sentences(line) if (claim := _claim(part))]
    stated = [claim for claim in claims if not regex.fullmatch(_ANNOUNCEMENT, claim)]
    return list(dict.fromkeys(stated or claims))


def _lines(blocks: list[Node]) -> Iterator[str]:
    for block in blocks:
        match block["type"]:
            case "heading":
                yield regex.sub(r"(?<=\w)$", ":", _plain(block))
            case "paragraph" | "block_text":
                yield _plain(block)
            case "block_code" | "block_html":
                yield " ".join(block["raw"].split())
            case "table":
                head, body = block["children"]
                for row in body["children"]:
                    cells = zip(head["children"], row["children"], strict=False)
                    yield ", ".join(f"{_plain(name)}: {_plain(cell)}" for name, cell in cells)
            case _:
                yield from _lines(block.get("children", []))


def _plain(node: Node) -> str:
    if node["type"] in ("softbreak", "linebreak"):
        return "\n"
    if node["type"] == "inline_html" and regex.fullmatch(r"</?(?:br|b|i|em|strong) ?/?>", node["raw"]):
        return " "
    return str(node.get("raw") or "".join(map(_plain, node.get("children", []))))


def _claim(sentence: str) -> str:
    """What a sentence states, or nothing."""
    claim = regex.sub(_LEAD_IN, "", regex.sub(_CITATION, "", sentence).replace("’", "'"))
    if regex.match(_NO_ANSWER, claim) or (regex.match(_COURTESY, claim) and not regex.search(r"\d", claim)):
        _, *rest = regex.split(_TURN, claim, maxsplit=1)
        return _claim(rest[0]) if rest else ""
    if claim.endswith(("?", "？", "؟")) or not any(map(str.isalnum, claim)):
        return ""
    return claim
