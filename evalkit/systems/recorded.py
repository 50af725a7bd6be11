"""Outputs that exist already: in a file, in memory, or in an earlier run.

`recorded: outputs.jsonl` reads a file of output records, and in Python also a list or a DataFrame. Repeats of
a case are numbered with `trial`. Outputs for unknown cases are refused. A case without an output is
`incomparable`, and is refused beforehand if the other side would be called in vain.

`{recorded: outputs/pr-417, side: candidate}` takes a side of an earlier run whose cases have the same inputs.
`run.outputs`, also saved as CSV, works with `side` too. Cases that have expectations are graded again.

Other tools' result files work with `select` and `columns`. A grade that only one side brings makes the case
`incomparable`, so beside a live system use `select: {scorer: none}`. Each side is read by itself: if a score
happens to be all 0 and 1 on one side, name it in `columns: {scores: NAME}`.
"""

import sys
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from evalkit.files.interop.results.model import ReadOptions, Results
from evalkit.files.interop.results.own_form import is_own_form
from evalkit.files.readers.record_files import each_output
from evalkit.files.store import RunFolder
from evalkit.files.store.on_disk import Spool, is_large
from evalkit.records.cases import Case
from evalkit.records.manifest import Component
from evalkit.records.outputs import Failure, Output, Side
from evalkit.records.parameters import Selection, SystemSpec
from evalkit.records.trials import Trial
from evalkit.systems import components
from evalkit.systems.base import SourceTree, System
from evalkit.util.encoding import digest, digest_of_list
from evalkit.util.errors import InputError, Problems
from evalkit.util.secrets.marks import without_keys
from evalkit.util.wording import listing


class Recorded(System):
    def __init__(self, spec: SystemSpec, tree: SourceTree) -> None:
        super().__init__(spec, tree)
        is_path = isinstance(spec.recorded, str | Path)
        self.label = str(spec.recorded) if is_path else "outputs in memory"
        source = tree.path(spec.recorded) if is_path else spec.recorded
        # For an earlier run: the input that each output answered.
        self._inputs: dict[str, str] | None = None
        # For another tool's file or a table: what it says of each output's case.
        self._results: Results | None = None
        self._is_try = False
        has_options = bool(spec.select or spec.columns)
        if is_path and RunFolder(source).holds_run:
            if has_options:
                raise InputError(
                    f"{self.label} is a run folder, which takes `side`, not `select` or `columns`"
                )
            self._index(self._from_run(RunFolder(source)), may_move=True)
        elif not has_options and is_own_form(source):
            if spec.side:
                raise InputError(f"side: {self.label} holds one system's outputs, and has no sides")
            problems = Problems()
            # Outputs that were given in memory may hold secrets that no file has.
            self._index(((output, False) for output in each_output(source, "recorded", problems)), is_path)
            problems.raise_if_any()
        else:
            self._index(self._from_results(source if isinstance(source, Results) else self._read(source)))
        in_order = (self._outputs[number] for number in self._numbers)
        # Without the flag that evalkit adds, so that a file has the hash that stored runs know it by.
        content = digest_of_list((replace(output, called_no_tool=False), rerun) for output, rerun in in_order)
        # Equal for two sides that are the same part of the same file. Outputs in memory have none.
        self.origin: object = None
        place = source.origin if isinstance(source, Results) else source.resolve() if is_path else None
        if place is not None:
            self.origin = place, self._results.name if self._results else spec.side, content
        self.components["recorded"] = Component(content, self.label)

    def _index(self, outputs: Iterable[tuple[Output, bool]], may_move: bool = False) -> None:
        """Each output comes with whether it is a re-run. With `may_move`, all but the first go to disk."""
        self._outputs, order = Spool(tuple[Output, bool]), []
        for number, (output, rerun) in enumerate(outputs):
            self._outputs.append((output, rerun), move=may_move and is_large(number))
            order.append((sys.intern(str(output.case_id)), rerun, output.trial, number))
        order.sort()
        # The outputs' numbers, and their case ids in the same order. A dict would take ten times the memory.
        self._numbers, self._ids = array("q", [row[-1] for row in order]), [row[0] for row in order]

    def _of_case(self, case_id: str) -> list[tuple[Output, bool]]:
        numbers = self._numbers[bisect_left(self._ids, case_id) : bisect_right(self._ids, case_id)]
        return [self._outputs[number] for number in numbers]

    def _read(self, source: Any) -> Results:
        from evalkit.files.interop.results.formats import read_results
        from evalkit.files.interop.results.selection import apply_grades, find_system, select_system

        select = self.spec.select or Selection()
        wanted = select.system or self.spec.side
        reading = ReadOptions(
            [wanted] if wanted else [], select.scorer, select.filter, self.spec.columns, True
        )
        results = read_results(source, reading)
        results = select_system(results, find_system(results, wanted, reading.option("system")), reading)
        apply_grades([results], self.spec.columns.get("scores", ()))
        if not self.spec.model and (select.system or results.format != "table"):
            self.spec.name = self.spec.name or results.name
        return results

    def _from_results(self, results: Results) -> list[tuple[Output, bool]]:
        self._results, self.label, self.notes = results, results.label, results.notes
        known = results.systems[results.name]
        self.components |= {name: components.of_text(text) for name, text in known.items() if text}
        return [(row.output, row.rerun) for row in results.rows]

    def _from_run(self, folder: RunFolder) -> Iterator[tuple[Output, bool]]:
        manifest, side = folder.manifest(), self.spec.side
        if side is None:
            raise InputError(
                f"side: is missing; say whether to take the baseline or the candidate of {folder}"
            )
        self._is_try = manifest.kind == "try"
        self.label = f"the {side} of run {manifest.run_id}"
        self.components |= manifest.system(side).components
        self.prices = self.prices or manifest.system(side).prices
        self._inputs = {case.id: _input_hash(case) for case in folder.cases_on_disk(manifest)}
        trials = folder.current_trials(on_disk=is_large(manifest.cases.count))
        return ((trials[slot].output, slot.rerun) for slot in trials if slot.side == side)

    def problem_with(self, case: Case) -> str | None:
        if self._inputs and case.id in self._inputs and self._inputs[case.id] != _input_hash(case):
            return f"input: differs from the one that {self.label} answered; capture this side again"
        return None

    def check_coverage(self, cases: Sequence[Case], most_missing: int) -> None:
        """Also settles which case each imported output answers."""
        if self._results:
            from evalkit.files.interop.results.pairing import match_to_cases

            match_to_cases(self._results, cases)
            self._index([(row.output, row.rerun) for row in self._results.rows])
        ids, answered = dict.fromkeys(case.id for case in cases), dict.fromkeys(self._ids)
        missing = [case_id for case_id in ids if case_id not in answered]
        # No allowance for errors covers these: whoever ran the try chose to leave them out.
        if missing and self._is_try:
            raise InputError(f"{self.label} is a try that left out {listing(missing, 10)}; try all the cases")
        # An earlier run may rightly hold more cases than this one asks about.
        unknown = [] if self._inputs else [case_id for case_id in answered if case_id not in ids]
        if unknown or len(missing) > most_missing:
            faults = [("outputs for unknown cases", unknown), ("no output for", missing)]
            detail = ", and ".join(f"{what} {listing(found, 10)}" for what, found in faults if found)
            raise InputError(f"{self.label} does not match the case set: it has {detail}")

    def outputs(self, case: Case) -> list[Output]:
        return [output for output, _ in self._of_case(case.id)]

    def trials(self, side: Side, case_id: str) -> list[Trial]:
        if found := self._of_case(case_id):
            return [Trial(side, output, rerun) for output, rerun in found]
        absent = Failure("missing", f"{self.label} has no output for this case")
        return [Trial(side, Output(case_id, error=absent))]


def _input_hash(case: Case) -> str:
    return digest(without_keys(case.input.without_expectations()))
