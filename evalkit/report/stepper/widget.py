"""The widget, and Python's answers to what the browser asks."""

import math
from collections.abc import Callable
from typing import Any, Protocol

import anywidget
import msgspec
import traitlets

from evalkit.analysis.run_data import AnyRun, RunData, data_of
from evalkit.records.decisions import Decision
from evalkit.report.stepper import assets
from evalkit.report.stepper.details import Details, holds_text
from evalkit.report.stepper.fallback import fallback_html
from evalkit.report.stepper.overview import Subjects, overview
from evalkit.util.encoding import encode
from evalkit.util.errors import InputError
from evalkit.util.wording import counted

MOST_BYTES_PER_LIVE_CASE = 8_000_000


class Reviewer(Protocol):
    """Both methods update the stepper's run in place."""

    def decide(self, *decisions: Decision) -> None: ...

    def reload(self) -> None: ...


def reply_to(
    request: dict[str, Any], handlers: dict[str, Callable[[Any], Any]]
) -> tuple[dict[str, Any], Any]:
    """Every request gets a reply, so that the browser never has to guess what happened to it."""
    reply = {"id": request["id"]}
    try:
        return reply, handlers[request["kind"]](request.get("about"))
    except InputError as error:
        return reply | {"error": str(error), "refused": True}, None
    except Exception as error:
        return reply | {"error": f"{type(error).__name__}: {error}"}, None


class Stepper(anywidget.AnyWidget):
    """Steps through a run's cases, worst first. With a reviewer, it records decisions."""

    _esm = assets.script()
    _css = assets.styles()
    # Goes up whenever the verdict may have changed.
    revision = traitlets.Int(0).tag(sync=True)
    # By which the outputs that follow this stepper find it in the browser.
    _name = traitlets.Unicode().tag(sync=True)
    _narrowing = traitlets.Dict().tag(sync=True)

    def __init__(self, run: AnyRun, reviewer: Reviewer | None = None) -> None:
        super().__init__()
        self._name = self.model_id
        self._source, self._reviewer = run, reviewer
        self._verdict_was_missing = False
        self._refresh()
        self.on_msg(self._answer)

    @property
    def _run(self) -> RunData:
        return data_of(self._source)

    def narrow(self, case_ids: list[str] | None, label: str = "") -> None:
        """Show only these cases, under this label; None shows them all again."""
        self._narrowing = {} if case_ids is None else {"caseIds": list(map(str, case_ids)), "label": label}

    def __repr__(self) -> str:
        return f"<Stepper through {counted(len(self._run.case_results), 'case')}: {self._run.verdict.status}>"

    def _repr_mimebundle_(self, **kwargs: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        data, metadata = super()._repr_mimebundle_(**kwargs) or ({}, {})
        return data | {"text/html": fallback_html(self._run, self._narrowing)}, metadata

    def _refresh(self) -> None:
        self._verdict, self._details = self._run.verdict, Details(self._run, most_markdown=math.inf)
        self._results = {result.case_id: result for result in self._run.case_results}

    def _answer(self, _widget: object, request: dict[str, Any], _buffers: object) -> None:
        handlers: dict[str, Callable[[Any], Any]] = {
            "ping": self._ping,
            "overview": self._overview,
            "case": self._case,
            "search": self._search,
            "decide": self._decide,
        }
        reply, value = reply_to(request, handlers)
        changed = self._run.verdict is not self._verdict
        if changed:
            self._refresh()
        revision = self.revision + 1 if changed else self.revision
        self.send(reply | {"revision": revision}, [encode(value)])
        # Last, so that a slow or failing observer cannot hold back the reply.
        self.revision = revision

    def _ping(self, _: None) -> None:
        """Also reloads the run if another reviewer has recorded a decision."""
        if self._reviewer is None:
            return
        run, stored = self._run, self._run.folder.verdict()
        # While someone records a decision the folder has no verdict for a moment. That is not a change.
        momentary = stored is None and not self._verdict_was_missing
        self._verdict_was_missing = stored is None
        seen = run.verdict.created_at, len(run.all_decisions)
        present = stored.created_at if stored else "", sum(1 for _ in run.folder.decisions)
        if present != seen and not momentary:
            self._reviewer.reload()

    def _overview(self, _: None) -> dict[str, Any]:
        rows = list(map(Subjects(self._run).row, self._run.worst_first))
        return overview(self._run) | {"rows": rows, "readOnly": self._reviewer is None}

    def _case(self, case_id: str) -> msgspec.Raw:
        return msgspec.Raw(self._details.fitting(self._results[case_id], MOST_BYTES_PER_LIVE_CASE))

    def _search(self, wanted: str) -> list[str]:
        return [case_id for case_id, evidence in self._run.evidence.items() if holds_text(evidence, wanted)]

    def _decide(self, batch: dict[str, Any]) -> None:
        if self._reviewer is None:
            raise InputError("this stepper is read-only")
        shared = batch["shared"]
        drafts = [msgspec.convert(shared | subject, Decision) for subject in batch["subjects"]]
        try:
            self._reviewer.decide(*drafts)
        except InputError:
            # A colleague's newer decision may be the reason, and the screen must then show it.
            self._ping(None)
            raise
