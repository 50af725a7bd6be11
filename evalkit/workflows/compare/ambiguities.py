"""Finds what result files leave unclear about their scores and risks."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from shlex import quote

from evalkit.files.interop.results.model import Results, Row
from evalkit.files.interop.results.risk_ratings import may_be_high
from evalkit.grading.metrics.definitions import metric_name
from evalkit.records.directions import direction_of
from evalkit.records.parameters import Metric
from evalkit.util.wording import listing
from evalkit.workflows.compare.other_readings import Ambiguity, with_high_risk, with_metric


def direction_ambiguity(name: str, is_gated: bool) -> Ambiguity:
    """A score that is gated is first read with higher as better."""
    higher, lower, neither = (quote(f"{name}={way}") for way in ("higher", "lower", "neither"))
    question = (
        f"{name} moved, and its name does not say whether that is good; add --better {higher} or"
        f" --better {lower}, or --better {neither} if it is no score"
    )
    others = [Metric(name, better="lower")] if is_gated else [Metric(name), Metric(name, better="lower")]
    return Ambiguity(question, [partial(with_metric, metric) for metric in others])


def flag_ambiguity(sides: Sequence[Results], column: str) -> Ambiguity:
    """For a column of yes and no, or pass and fail, beside the one that grades the answers."""
    grades = " ".join(f"--scorer {quote(name)}" for name in sides[0].rows[0].marks)
    question = (
        f"{column} also says pass or fail, and the verdict depends on whether each answer must pass it; add"
        f" {grades} --scorer {quote(column)} if so, or only {grades} to gate its mean"
    )
    if direction_of(column) == "lower" and column not in sides[0].higher_is_better:
        required = Metric(metric_name(column), threshold=0, better="lower")
    else:
        required = Metric(metric_name(column), threshold=1, better="higher")
    return Ambiguity(question, [partial(with_metric, required)])


def worded_score_ambiguities(sides: Sequence[Results], settled: Collection[str]) -> Iterator[Ambiguity]:
    found = [
        {(column, row.case.id, word) for row in results.rows for column, word in row.worded_scores.items()}
        for results in sides
    ]
    for column in sorted({column for column, _, _ in found[0] ^ found[1]} - set(settled)):
        words = sorted({word for name, _, word in found[0] | found[1] if name == column})
        question = (
            f"{column} differs between the sides, and holds words ({listing(words)}); write numbers, or pass"
            f" and fail, in their place. To leave it out, add --better {quote(f'{column}=neither')}"
        )
        yield Ambiguity(question, [])


def risk_ambiguities(sides: Sequence[Results], has_case_set: bool, is_answered: bool) -> Iterator[Ambiguity]:
    """For each column with values that may mean a high risk, and are not read so."""
    unclear: dict[str, list[Row]] = defaultdict(list)
    for row in (row for results in sides for row in results.rows):
        for column, value in row.ratings.items():
            # A case set's risks replace the file's, even where the file clearly says high.
            is_unclear = has_case_set if row.case.tier == "high" else not is_answered
            if is_unclear and may_be_high(value):
                unclear[column].append(row)
    for column, rows in unclear.items():
        values = sorted({row.ratings[column] for row in rows})
        example = quote(f"{values[0]}=high")
        if has_case_set:
            question = (
                f"{column} holds {listing(values)} for cases that got worse, and the case set does not call"
                f" them high-risk; give them `risk: high` there, or add --risk {quote(f'{values[0]}=medium')}"
            )
        else:
            question = (
                f"{column} holds {listing(values)}, and the verdict depends on which of them are high risks;"
                f" say so for each, as in --risk {example}. Values that you do not name are medium"
            )
        yield Ambiguity(question, [partial(with_high_risk, [row.output for row in rows])])
