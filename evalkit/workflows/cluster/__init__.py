"""Does the heavy work of a run on Dask workers. Limits, retries and the run folder stay in this process."""
