"""The review's script and styles, and the page that runs them without Python."""

from collections.abc import Sequence
from functools import cache
from importlib.resources import files

from evalkit.report import palette
from evalkit.report.markup import asset, script_json
from evalkit.report.page import offline_page
from evalkit.workflows.review.items import BlindItem
from evalkit.workflows.review.sheets import CHOICE

_FROM_THE_STEPPER = ("dom.js", "diff.js", "text.js", "live.js", "kept.js")


@cache
def script() -> str:
    """One ES module, whose files share a scope."""
    shared = [files("evalkit.report.stepper").joinpath("web", name) for name in _FROM_THE_STEPPER]
    own = [files("evalkit.workflows.review").joinpath("web", name) for name in ("review.js", "stores.js")]
    return "\n".join(file.read_text("utf-8") for file in shared + own)


@cache
def styles() -> str:
    own = files("evalkit.workflows.review").joinpath("web", "review.css").read_text("utf-8")
    return f".ekr{{{palette.css_variables()}}}\n{asset('stepper/web/text.css')}\n{own}"


def blind_page(name: str, items: Sequence[BlindItem], reviewer: str) -> str:
    data = script_json({"name": name, "items": items, "reviewer": reviewer, "choiceColumn": CHOICE})
    return offline_page(
        "Blind review",
        f"<main><h1>Which answer is better?</h1><style>{styles()}</style>"
        '<div class="ekr"><noscript>This page needs JavaScript. Open the file in a browser.</noscript></div>'
        f'<script type="application/json" id="review">{data}</script>'
        f'<script type="module">{script()}\nstartPage();</script></main>',
    )
