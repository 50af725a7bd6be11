"""The functions that judge live traffic: `shadow` and `canary`."""

from collections.abc import Callable
from pathlib import Path

from evalkit.analysis.run_data import RunData
from evalkit.api.keywords import Checks, GateLimits, Judge, Metrics, Rules, Settings, System, with_keywords
from evalkit.api.run import Run
from evalkit.files.readers.parameter_files import ParameterSource
from evalkit.workflows.rollout.canary import job as canary_job
from evalkit.workflows.rollout.settings import RolloutParameters
from evalkit.workflows.rollout.shadow import job as shadow_job


def shadow(
    parameters: ParameterSource | None = None,
    out: str | Path | None = None,
    *,
    baseline: System | None = None,
    candidate: System | None = None,
    shadow: Settings | None = None,
    release: str | Path | None = None,
    served_as: str | None = None,
    publish_text: bool | None = None,
    id_attribute: str | None = None,
    allow_self_comparison: bool | None = None,
    concurrency: int | None = None,
    max_spend: float | None = None,
    checks: Checks | None = None,
    metrics: Metrics | None = None,
    judge: Judge | None = None,
    embeddings: Judge | None = None,
    gates: GateLimits | None = None,
    redact: Rules | None = None,
    seed: int | None = None,
    reuse: bool = False,
) -> Run:
    """Compare the sides on the same live requests, as `evalkit shadow` does, without rendering the page.

    Args:
        parameters: A YAML file, or a dict with the same keys. A keyword replaces the whole of its key.
        out: The run's folder; by default a new one under outputs/.
        baseline: Production's log, as `{"recorded": ...}`.
        candidate: The shadow's log, or a system to replay production's requests on.
        shadow: The stage's own settings, such as `{"mirror_percent": 10}`.
        release: The folder of the offline run that this stage follows.
        served_as: The candidate's model name in live traffic, if it differs from the one that was gated.
        publish_text: Whether reports may show live text; by default False.
        id_attribute: The span attribute that holds the request id, if it is not the usual one.
        allow_self_comparison, concurrency, max_spend, checks, metrics, judge, embeddings, gates, redact,
            seed, reuse: As for `evaluate`.

    Returns:
        The stage's run.

    Example:
        >>> served = [{"caseId": f"request-{n}", "text": "Hello", "latencyMs": 90} for n in range(200)]
        >>> failed = [{"caseId": f"request-{n}", "error": "timeout"} for n in range(200)]
        >>> evalkit.shadow(baseline={"recorded": served}, candidate={"recorded": failed}).verdict.status
        'block'
    """
    return Run(shadow_job.shadow(with_keywords(parameters, locals(), RolloutParameters), out, reuse=reuse))


def canary(
    parameters: ParameterSource | None = None,
    out: str | Path | None = None,
    watch: bool = False,
    on_look: Callable[[Run], None] | None = None,
    *,
    baseline: System | None = None,
    candidate: System | None = None,
    canary: Settings | None = None,
    release: str | Path | None = None,
    served_as: str | None = None,
    publish_text: bool | None = None,
    id_attribute: str | None = None,
    gates: GateLimits | None = None,
    redact: Rules | None = None,
    seed: int | None = None,
) -> Run:
    """Compare a canary's traffic with the baseline's, as `evalkit canary` does, without rendering the page.

    Args:
        parameters: A YAML file, or a dict with the same keys. A keyword replaces the whole of its key.
        out: The run's folder. Give the same one again to continue a canary.
        watch: Whether to keep looking until it is decided or its time runs out.
        on_look: With `watch`, called with the run after each look that decides nothing.
        baseline, candidate: Each side's log, as `{"recorded": ...}`, unless `canary` names metrics.
        canary: The stage's own settings, such as its triggers or a Prometheus server.
        release, served_as, publish_text, id_attribute: As for `shadow`.
        gates, redact, seed: As for `evaluate`.

    Returns:
        The stage's run. "block" means roll back, "pass" promote, and "review" keep watching.

    Example:
        >>> served = [{"caseId": f"old-{n}", "text": "Hello", "latencyMs": 90} for n in range(500)]
        >>> failed = [{"caseId": f"new-{n}", "error": "timeout"} for n in range(500)]
        >>> evalkit.canary(baseline={"recorded": served}, candidate={"recorded": failed}).verdict.status
        'block'
    """
    source = with_keywords(parameters, locals(), RolloutParameters)

    def after_look(data: RunData) -> None:
        if on_look:
            on_look(Run(data))

    return Run(canary_job.canary(source, out, watch, after_look))
