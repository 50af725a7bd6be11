"""The run folder. Nothing outside this package knows its files.

File:
    verdict.json: The `status`, `gates`, `movement` counts, `metrics` with intervals, `calls` (retries
        included), `spend` and `notes`.
    report.html, release.ipynb: One page that works offline, and the executed notebook.
    summary.md, junit.xml: For the pull request, and for CI's test view. In JUnit a case fails only if it
        counts against a release that did not pass. Other failing cases are skipped, with the reason.
    results.parquet: One row for each case, with no input or output text.
    manifest.json: The format's version, run id, time, git commit and evalkit's version; hashes of the cases,
        each side's components, the evaluator and the gates.
    cases-*.jsonl, manifests.jsonl: Every version of the case set and of the manifest.
    trials.jsonl, grades.jsonl, decisions.jsonl: Every output, grade and decision. Only forgotten trials are
        ever removed.
    judgments.jsonl, preferences.json: Every reply of the judge, and its comparisons of pairs.
    votes.jsonl, unblindings.jsonl: Every blind vote, and who has seen the sides.
    blame.json, blame-*.jsonl: What `evalkit blame` found, and its trials.
    stages.jsonl, traffic.json: A release's later stages; in a stage's own folder, what it measured.
    target/, noise.json: The comparison with the `target`, and a copy of the noise run's values.
    audit.json, promoted.json: What `evalkit audit` found, and the mark that `evalkit promote` leaves.
    memory.json: What lets later runs remember its trials.
    files.jsonl, state.json: Hashes of the files that the calls used and of what they left in a function's
        variables, for resuming.
    comparison.cache, causes.cache: In a large run, what lets a decision avoid reading every output. They are
        ignored once a stored file or evalkit changes, and may be deleted.

The first four rows and `blame.json` are redacted, and fit to publish. `manifest.json` holds prompts and the
rules, so it is fit to publish only without `redact`. The other files, `blame.json` and a redacted run's
manifest have the mode 0600, so another account cannot open a run until its owner hands over a copy.

A folder opens on another machine, and opening it runs none of its code. The format's version is 1, and a
newer one is refused.
"""

from evalkit.files.store.folder import RunFolder

__all__ = ["RunFolder"]
