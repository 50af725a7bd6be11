"""Stands in for a judge model in the demo's history. It goes by the words of an answer."""

from collections.abc import Mapping
from random import Random
from typing import Any, Protocol

from evalkit.demo.retrieval import terms

_CLEAR_LEAD = 0.1


class Request(Protocol):
    @property
    def vars(self) -> Mapping[str, Any]: ...
    @property
    def trial_id(self) -> str: ...


def compare(request: Request) -> dict[str, Any]:
    """Prefers the answer with more of the expected words. Like a model, it wavers when they are close."""
    material, random = request.vars["material"], Random(request.trial_id)
    if request.vars["task"] == "statements":
        # Words alone cannot tell a rewording from a wrong answer, so it vouches for none.
        return {
            "verdicts": [{"reason": "The words are missing.", "holds": False} for _ in material["statements"]]
        }
    required = [item["text"] for item in material["expectations"] if item["text"].startswith("required:")]
    wanted = set(terms(" ".join([material["reference"] or "", *required]).replace("required:", "")))
    first, second = (len(wanted & set(terms(str(material[place])))) for place in ("first", "second"))
    lead = (first - second) / max(len(wanted), 1) + random.gauss(0, _CLEAR_LEAD / 2)
    return {
        "reason": f"The first has {first} of the {len(wanted)} expected words, and the second {second}.",
        "violated_by_first": [],
        "violated_by_second": [],
        "winner": "tie" if abs(lead) < _CLEAR_LEAD else "first" if lead > 0 else "second",
        "serious": False,
    }
