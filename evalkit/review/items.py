"""All that a reviewer is given of a case. Whatever is not listed here cannot reach a browser or a sheet."""

import re
from collections.abc import Sequence

from msgspec import Struct

from evalkit.comparison.evidence import Evidence
from evalkit.comparison.voted import answer_text, compared_outputs
from evalkit.records.cases import message_text
from evalkit.records.outputs import Output
from evalkit.views.stepper.details import Scissors

# A spreadsheet's cell holds 32,767 characters.
MOST_CHARACTERS, MOST_PARTS = 30_000, 60
_NUMBERED_CITATION = re.compile(r"\[(\d+(?:, ?\d+)*)\]")


class Item(Struct):
    id: str
    # Each message's role and text.
    question: list[tuple[str, str]]
    reference: str
    answers: list[str]
    # How the answers cite each passage, if they do, and its text.
    passages: list[tuple[str, str]]


def blind_item(item_id: str, one: Evidence, candidate_first: bool) -> Item:
    cut, given = Scissors(MOST_CHARACTERS, MOST_PARTS), one.case.input
    outputs = compared_outputs(one)[:: -1 if candidate_first else 1]
    question = [("given", cut.text(given.vars))] if given.vars else []
    question += [(cut.text(m["role"]), cut.text(message_text(m))) for m in given.messages[-MOST_PARTS:]]
    return Item(
        item_id,
        question,
        cut.text(one.case.expectations.reference),
        [cut.text(answer_text(output)) or "(no answer)" for output in outputs],
        [(cited, cut.text(text)) for cited, text in cut.some(_pooled_passages(outputs))],
    )


def _pooled_passages(outputs: Sequence[Output]) -> list[tuple[str, str]]:
    """One list for both answers, cited ones first. Apart, their ids, lengths or count would show the side."""
    citations: dict[str, list[str]] = {}
    for letter, output in zip("AB", outputs, strict=True):
        text = output.text or ""
        numbers = {n.strip() for found in _NUMBERED_CITATION.findall(text) for n in found.split(",")}
        ids = {passage.id for passage in output.contexts}
        for place, passage in enumerate(output.contexts, start=1):
            cited = citations.setdefault(passage.text.strip(), [])
            # A number is an id where passages are named by numbers, and a place where they are not.
            number = passage.id if (passage.id or "").isdigit() else str(place)
            if number in numbers and (number == passage.id or number not in ids):
                cited.append(f"{letter} cites this as [{number}]")
            elif passage.id and not passage.id.isdigit() and _mentions(text, passage.id):
                cited.append(f"{letter} cites this as {passage.id}")
    order = sorted(filter(None, citations), key=lambda text: (not citations[text], text))
    return [("; ".join(dict.fromkeys(citations[text])), text) for text in order]


def _mentions(text: str, name: str) -> bool:
    return name in text and bool(re.search(rf"(?<![\w#-]){re.escape(name)}(?![\w#-])", text))
