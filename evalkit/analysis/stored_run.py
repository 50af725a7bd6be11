from evalkit.analysis.run_data import RunData as StoredRun

__all__ = ["StoredRun"]
