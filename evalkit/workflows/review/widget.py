"""The live review. Cases travel in messages, so the widget's state and the saved notebook hold none."""

from typing import TYPE_CHECKING, Any

import anywidget

from evalkit.report.markup import Block, tag, with_code
from evalkit.report.stepper.widget import reply_to
from evalkit.util.encoding import encode
from evalkit.workflows.review import page

if TYPE_CHECKING:
    from evalkit.workflows.review.blind_review import BlindReview

_WITHOUT_A_KERNEL = (
    "The review appears here when this notebook runs in JupyterLab. "
    "`evalkit review DIR --page FILE` writes one that needs only a browser."
)


class Ballot(anywidget.AnyWidget):
    _esm = page.script()
    _css = page.styles()

    def __init__(self, review: "BlindReview") -> None:
        super().__init__()
        self._review = review
        self.on_msg(self._answer)

    def __repr__(self) -> str:
        return "<Blind review>"

    def _repr_mimebundle_(self, **kwargs: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        data, metadata = super()._repr_mimebundle_(**kwargs) or ({}, {})
        return data | {"text/html": Block.of(tag("p", with_code(_WITHOUT_A_KERNEL))).html}, metadata

    def _answer(self, _widget: object, request: dict[str, Any], _buffers: object) -> None:
        review = self._review
        reply, value = reply_to(
            request,
            {
                "ping": lambda _: None,
                "open": lambda _: {"name": review.name, "items": review.items(), "reviewer": review.reviewer},
                "resume": review.resume,
                "vote": lambda answer: review.vote(**answer),
            },
        )
        self.send(reply, [encode(value)])
