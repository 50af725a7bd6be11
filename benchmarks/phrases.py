"""How often required phrases agree with people on EVOUNA's answers, beside plain substrings.

Run it with EVALKIT_REFERENCE_DATA set.
"""

import json
import os
import time
from pathlib import Path

from evalkit.grading.matching.phrases import states


def has_substring(answer, aliases):
    return any(alias.casefold() in answer.casefold() for alias in aliases)


def main():
    source = Path(os.environ["EVALKIT_REFERENCE_DATA"], "evouna/nq.jsonl")
    rows = [json.loads(line) for line in source.read_bytes().splitlines()]
    wrong = sum(not row["correct"] for row in rows)
    for name, matcher in (("substrings", has_substring), ("phrases", states)):
        started = time.process_time()
        grades = [(matcher(row["text"], row["gold"]), row["correct"]) for row in rows]
        microseconds = (time.process_time() - started) / len(rows) * 1e6
        agreed = sum(passed == correct for passed, correct in grades)
        print(
            f"{name}: agree on {agreed / len(rows):.1%} of {len(rows):,} answers,"
            f" pass {grades.count((True, False)) / wrong:.1%} of {wrong:,} wrong ones,"
            f" {microseconds:.0f} µs an answer"
        )


if __name__ == "__main__":
    main()
