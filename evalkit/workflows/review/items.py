"""All that a reviewer is given of a case. Whatever is not listed here cannot reach a browser or a sheet.

Each case shows its conversation and variables, the reference, answers A and B, and the passages. The choices
are A, B, equal and both bad, with an optional note. Texts are cut to 30,000 characters, and lists to 60
messages or passages.

Names, case ids, models, grades, latency, the verdict and other people's votes are never sent. Both answers'
passages form one list, and an id that is cited in square brackets becomes a number in it, such as `[P1]`,
unless the reference names it. A citation such as `[2]` stays. An answer's own style can still give its side
away.
"""

import re
from collections.abc import Mapping, Sequence

from msgspec import Struct

from evalkit.records.cases import message_text
from evalkit.records.outputs import Output
from evalkit.report.stepper.details import Truncator
from evalkit.verdict.evidence.case_evidence import Evidence
from evalkit.verdict.people.votes import answer_text, compared_outputs

# A spreadsheet's cell holds 32,767 characters.
MOST_CHARACTERS, MOST_PARTS = 30_000, 60
_BRACKETED = re.compile(r"(?<=\[)[^\[\]\n]{1,500}(?=\])")


class BlindItem(Struct):
    id: str
    # Each message's role and text.
    question: list[tuple[str, str]]
    reference: str
    answers: list[str]
    # Each passage's label and text.
    passages: list[tuple[str, str]]


def blind_item(item_id: str, evidence: Evidence, candidate_first: bool) -> BlindItem:
    cut, given = Truncator(MOST_CHARACTERS, MOST_PARTS), evidence.case.input
    outputs = list(compared_outputs(evidence))
    if candidate_first:
        outputs.reverse()
    question = [("given", cut.text(given.vars))] if given.vars else []
    question += [(cut.text(m["role"]), cut.text(message_text(m))) for m in given.messages[-MOST_PARTS:]]
    if given.simulated_user:
        question.append(("user's goal", cut.text(given.simulated_user.goal)))
    reference, citations = cut.text(evidence.case.expectations.reference), _pooled_passages(outputs)
    passages = sorted(filter(None, citations), key=lambda text: (not citations[text], text))
    labels = {text: f"P{n}" for n, text in enumerate(cut.some(passages), start=1)}
    return BlindItem(
        item_id,
        question,
        reference,
        [cut.text(_relabelled(output, labels, reference)) or "(no answer)" for output in outputs],
        [
            (", ".join(dict.fromkeys([label, *filter(None, citations[text])])), cut.text(text))
            for text, label in labels.items()
        ],
    )


def _pooled_passages(outputs: Sequence[Output]) -> dict[str, list[str]]:
    """The passages of both answers together, since the length or number of one side's would reveal it.

    Each passage's text maps to a note for every citation of it. The note is empty for a relabelled citation.
    """
    citations: dict[str, list[str]] = {}
    for letter, output in zip("AB", outputs, strict=True):
        text = output.text or ""
        bracketed = {part.strip() for found in _BRACKETED.findall(text) for part in re.split("[,;]", found)}
        for position, passage in enumerate(output.contexts, start=1):
            notes, name = citations.setdefault(passage.text.strip(), []), passage.id or ""
            # A cited number is the passage's id if ids are numbers, and otherwise its position.
            number = name if name.isdigit() else str(position)
            if number in bracketed:
                notes.append(f"which {letter} cites as [{number}]")
            if name and not name.isdigit() and name in bracketed:
                notes.append("")
    return citations


def _relabelled(output: Output, labels: Mapping[str, str], reference: str) -> str:
    """An id such as `refunds#part-2` tells which index it is from. Numbers stay, as `x[1]` may be code."""
    named = {
        passage.id: labels.get(passage.text.strip(), passage.id)
        for passage in output.contexts
        # An id in the reference is part of the right answer, which the reviewer has to check.
        if passage.id and not passage.id.isdigit() and passage.id not in reference
    }

    def relabel(found: re.Match[str]) -> str:
        return re.sub(r"[^\s,;](?:[^,;]*[^\s,;])?", lambda part: named.get(part[0], part[0]), found[0])

    return _BRACKETED.sub(relabel, answer_text(output))
