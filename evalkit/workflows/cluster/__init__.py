"""Does the heavy work of a run on Dask workers. Limits, retries and the run folder stay in this process.

The workers run `python` and `command` systems, local and Python judges, checks and metrics. The process that
you started calls endpoints and services, so their keys stay there. It also holds conversations, and imports
your function to identify it. `concurrency`, `rate_limit` and retries hold for the whole cluster. Latency and
`timeout` are measured on the worker. A run may be resumed with or without a cluster.

- If a worker dies, its calls are made again on another, so a call with side effects may act twice. A case
  that kills every worker that takes it is `incomparable`.
- If the scheduler cannot be reached in 10 s, nothing is called. If it is lost, or has no worker for 60 s, the
  run stops as `invalid`, and can be resumed.
- Runs that share a worker take turns on it, since a process has one working folder and one set of modules.
- Workers see your cases and code, and whoever can reach a scheduler can run code on its workers. Keep it on a
  private network, or use Dask's TLS settings with a `tls://` address. `cluster: local` listens on loopback,
  where other users of the machine can reach it.
"""
