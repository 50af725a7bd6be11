"""Changes one required fact in a case file, and leaves the rest of the file as it is written."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from msgspec.structs import replace

from evalkit.files.interop.cases.appending import locked, replacing, valid_cases
from evalkit.records.cases import Case, alternatives
from evalkit.util.encoding import digest, to_json
from evalkit.util.errors import InputError
from evalkit.util.project import display_path
from evalkit.util.wording import quoted

# How many places that hold the phrase are tried, counting from the case's first line.
_MOST_PLACES = 6


def set_wording(path: Path, case_id: str, fact: str, wording: str, is_accepted: bool) -> None:
    """Adds `wording` to the alternatives of the required fact that has the phrase `fact`, or removes it."""
    with locked(path):
        cases, places = valid_cases(path)
        case = next((case for case in cases if case.id == case_id), None)
        changed = case and with_wording(case, fact, wording, is_accepted)
        if not (case and changed):
            if not is_accepted:
                return
            raise InputError(f"{display_path(path)} has no case {case_id} that requires {quoted(fact)}")
        wanted = _content([changed if other is case else other for other in cases])
        if wanted == _content(cases):
            return
        text = path.read_bytes().decode(errors="surrogateescape")
        line = re.search(r":(\d+)$", places[case_id])
        if line:
            start = sum(len(row) + 1 for row in text.split("\n")[: int(line[1]) - 1])
        else:
            start = max(0, text.find(to_json(case_id)))
        edits = _additions(text, start, fact, wording) if is_accepted else _removals(text, start, wording)
        for edited in edits:
            # Reading the result back shows whether the edit hit the right place, in any format.
            with suppress(InputError), replacing(path, edited.encode(errors="surrogateescape")) as draft:
                if _content(valid_cases(draft)[0]) == wanted:
                    return
                raise InputError("another part of the file changed")
    raise InputError(
        f"{places[case_id]}: the wording {quoted(wording)} cannot be changed in this file; "
        "edit the case by hand, or make JSON Lines of the file with `evalkit cases import`"
    )


def with_wording(case: Case, fact: str, wording: str, is_accepted: bool = True) -> Case | None:
    """None if the case does not require the phrase `fact`."""
    facts = list(case.expectations.required_facts)
    place = next((place for place, known in enumerate(facts) if fact in alternatives(known)), None)
    if place is None:
        return None
    facts[place] = [way for way in alternatives(facts[place]) if way != wording] + [wording] * is_accepted
    return replace(case, expectations=replace(case.expectations, required_facts=facts))


def _content(cases: list[Case]) -> str:
    """The same whether a lone phrase is in a list or not, and in any order of alternatives."""

    def plain(case: Case) -> Case:
        facts = [sorted(alternatives(fact)) for fact in case.expectations.required_facts]
        return replace(case, expectations=replace(case.expectations, required_facts=[*facts]))

    return digest(list(map(plain, cases)))


def _spellings(phrase: str) -> re.Pattern[str]:
    """The phrase as a whole value of JSON or YAML."""
    quotes = to_json(phrase), json.dumps(phrase), "'" + phrase.replace("'", "''") + "'"
    bare = rf"(?:(?<=[-:,] )|(?<=[\[,])){re.escape(phrase)}(?= *[,\]#}}\r\n]|\Z)"
    return re.compile("|".join([*map(re.escape, quotes), bare]))


def _additions(text: str, start: int, fact: str, wording: str) -> Iterator[str]:
    old, new = to_json(fact), to_json(wording)
    line_end = "\r\n" if "\r\n" in text else "\n"
    for found in islice(_spellings(fact).finditer(text, start), _MOST_PLACES):
        before, after = text[: found.start()], text[found.end() :]
        # The fact may be an item of the list, one of its alternatives, or written in place of the list.
        for value in (f"[{old}, {new}]", f"{old}, {new}", f"[[{old}, {new}]]"):
            yield before + value + after
        indent = before[before.rfind("\n") + 1 :].removesuffix("- ").replace("-", " ")
        yield f"{before}{new}{line_end}{indent}- {found[0]}{after}"


def _removals(text: str, start: int, wording: str) -> Iterator[str]:
    for found in islice(_spellings(wording).finditer(text, start), _MOST_PLACES):
        before, after = text[: found.start()], text[found.end() :]
        yield before.rstrip().removesuffix(",") + after
        yield before + re.sub(r"\A\s*(?:, *|- )", "", after)
