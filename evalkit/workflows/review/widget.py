"""The live review. Cases travel in messages, so the widget's state and the saved notebook hold none."""

from collections.abc import Callable, Mapping
from typing import Any

import anywidget

from evalkit.report.markup import Block, tag, with_code
from evalkit.report.stepper.widget import reply_to
from evalkit.util.encoding import encode
from evalkit.workflows.review import page

_WITHOUT_A_KERNEL = (
    "The review appears here when this notebook runs in JupyterLab. "
    "`evalkit review DIR --page FILE` writes one that needs only a browser."
)


class ReviewWidget(anywidget.AnyWidget):
    """`handlers` answer the requests that the script sends, by name."""

    _esm = page.script()
    _css = page.styles()

    def __init__(self, handlers: Mapping[str, Callable[[Any], Any]]) -> None:
        super().__init__()
        self._handlers = {"ping": lambda _: None, **handlers}
        self.on_msg(self._answer)

    def __repr__(self) -> str:
        return "<Blind review>"

    def _repr_mimebundle_(self, **kwargs: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        data, metadata = super()._repr_mimebundle_(**kwargs) or ({}, {})
        return data | {"text/html": Block.of(tag("p", with_code(_WITHOUT_A_KERNEL))).html}, metadata

    def _answer(self, _widget: object, request: dict[str, Any], _buffers: object) -> None:
        reply, value = reply_to(request, self._handlers)
        self.send(reply, [encode(value)])
