"""Finds cases that were pasted under other ids, so that they count as one."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from evalkit.records.results import CaseResult
from evalkit.util.encoding import encode
from evalkit.verdict.evidence.case_evidence import Evidence


def copied_regressions(results: Sequence[CaseResult], evidence: Mapping[str, Evidence]) -> dict[str, str]:
    """For each case that is a copy of another and regressed with it, the id of the first.

    Cases with the same input and expectations that did not all regress are not copies: something else, such
    as their ids, tells them apart.
    """
    alike: dict[bytes, list[str]] = defaultdict(list)
    for result in results:
        if result.movement != "regressed":
            continue
        case = evidence[result.case_id].case
        if case.input.messages or case.input.vars:
            alike[encode((case.input, case.expectations, case.risk))].append(case.id)
    copies = [ids for ids in alike.values() if len(ids) > 1]
    if not copies:
        return {}
    others = {encode(evidence[r.case_id].case.input) for r in results if r.movement != "regressed"}
    true_copies = (ids for ids in copies if encode(evidence[ids[0]].case.input) not in others)
    return {case_id: ids[0] for ids in true_copies for case_id in ids[1:]}
