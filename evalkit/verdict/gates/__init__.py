"""The gates. Each passes, blocks or asks for a review.

A gate that lacks its data gives `review`, never `pass`. A gate on a mean that passes says what it could not
have seen, as in "a drop under 3.1 points would be missed".

Gate:
    high_risk_regressions: Blocks above its limit, counting high-risk and must-pass cases. Any such case that
        is suspect, incomparable, or regressed within the limit gives `review`.
    medium_risk_regressions: Blocks above its limit. It gives `review` if suspect cases would exceed it.
    pass_rate: Blocks when the pass rate has fallen broadly, whatever the cases' risk.
    large_loss: Gives `review` when the candidate loses a quarter of the cases that worked, or over half of a
        tag or suite, whatever it fixed. That takes three cases, or over half of a smaller run. It is left out
        where another gate shows the loss.
    health, health:NAME: Blocks or gives `review` when more answers are broken, or when they take several
        times the time, cost or length.
    failing_cases: Blocks when the cases that fail on both sides fail more checks than before, beyond chance.
        It gives `review` if that is much of a small suite.
    cases_graded: Without a judge, gives `review` if nothing grades most cases, or any high-risk case.
    metric:NAME: Blocks when a score's mean gets worse by more than its margin and its noise.
    judge_regressions: Gives `review` when the judge sees a regression in a high-risk case and the checks do
        not.
    judge_ungraded: Gives `review` when the candidate loses too many of the cases that only the judge
        compares.
    judge_preference: Gives `review` when the candidate loses more pairs than it wins, beyond chance.
    test_plan: Gives `review` if nothing tests the change, or only metrics on which the baseline always scores
        0.
    blind_review: Gives `review` until `min_reviewed_cases` have a vote, and blocks if people prefer the
        baseline.
    judge_agreement: Gives `review` if the judge agrees too little with those votes.
    improvement_floor: Blocks unless `must_fix` and `min_fixed` are met. It gives `review` while a fix may be
        luck.
    min_pass_rate: Blocks when the candidate's pass rate is below it, whatever the baseline's.
    min_pass_rate:tag:NAME, regressions:tag:NAME: Blocks when that tag is over its limits. A suite has the
        same, with `suite` for `tag`.
    cost, latency: Blocks when the candidate is over a budget that you set.
    read_dropped_cases: If it is on, gives `review` until every case whose score dropped has a decision.
    gates_frozen: Gives `review` if gates, expectations, checks or risks were loosened after the outputs were
        captured.
    cases_kept: With `--gates-from`, gives `review` if the cases, checks or gates ask less than at that
        revision, or the sides are set up to hide a change.
    sides_differ: Gives `review` if both sides are the same system.
    baseline_works: Gives `review` if the baseline passes under a fifth of the cases, no high-risk case, or
        far less than when it was approved or in the last passing run.
    sides_in_order: Gives `review` if the candidate is from an older git revision than the baseline, and their
        files differ.
    approval_stands: Gives `review` if the approved run's folder is present and its verdict has become worse,
        as after a withdrawn waiver or a canary's rollback.
    answers_fresh: Gives `review` if the candidate replayed its answers from a cache.
    baseline_files: Gives `review` if the files that a baseline from git had may have hidden a regression.
    results_complete: Gives `review` if another tool's result file is cut short, or omits what was asserted.
    stopped_early: Gives `review` if `fail_fast` left cases uncalled. It cannot be waived.
    invalid_pairs: Gives `invalid` above its limit of incomparable cases, or if the run stopped early.
    protects_something: Gives `invalid` if there are no cases, or the baseline passes none.
    no_release: Is always `invalid`, in the folder of a target or a bridge, which judges no release.
"""
