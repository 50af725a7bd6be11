"""Uses the baseline's trials from earlier runs, so that they are paid for once.

Remembered trials never block a release alone. If a gate on scores, health, cost or `failing_cases` would hold
it, the run sets them aside, calls the baseline on every case and decides on that. They do not excuse a
high-risk case alone either: it gets a fresh baseline trial if the candidate fails it, gives a broken answer,
or only scores grade it.

Latency is compared only on cases that both sides answered in this run. `max_latency_increase` raises the
sample to 100 cases.
"""
