"""The planner as a widget."""

from typing import Any

from evalkit.analysis.noise import NoiseStudy
from evalkit.analysis.noise.planning import Plan
from evalkit.report.markup import Block, tag, with_code
from evalkit.util.errors import InputError


class Planner:
    """Text boxes for the arguments of `NoiseStudy.plan`, with its answer under them."""

    def __init__(self, study: NoiseStudy, plan: Plan | None = None) -> None:
        import ipywidgets as widgets

        self._study = study
        plan = plan or study.plan("3 points")
        drop = f"{plan.drop * 100:g}%" if study.main_metric == "pass_rate" else f"{plan.drop:g}"
        # A slider's own box would read "1,000" as 1.
        look = {"continuous_update": False, "layout": {"width": "16em"}}
        self.drop = widgets.Text(drop, description="Drop", **look)
        self.power = widgets.Text(f"{plan.power:.0%}", description="Power", **look)
        self.cases = widgets.Text(f"{len(study.cases):,}", description="Cases", **look)
        self.answer = widgets.HTML()
        boxes = [self.drop, self.power, self.cases]
        self.widget = widgets.VBox([widgets.HBox(boxes, layout={"flex_flow": "wrap"}), self.answer])
        for box in boxes:
            box.observe(self._show_answer, "value")
        self._show_answer()

    def _show_answer(self, _change: object = None) -> None:
        try:
            plan = self._study.plan(self.drop.value, self.power.value, cases=self.cases.value.strip() or None)
            first, *rest = plan.sentences
        except InputError as error:
            first, rest = str(error), []
        self.answer.value = Block.of(
            tag("p", tag("strong", with_code(first))), tag("p", with_code(" ".join(rest)))
        ).html

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        """Where widgets are dropped, as on a page, nothing is left: the cell before it has the plan."""
        static = Block.of()
        return dict(self.widget._repr_mimebundle_(**options)) | {
            "text/html": static.html,
            "text/plain": static.text,
        }
