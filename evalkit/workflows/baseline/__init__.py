"""Finds and rebuilds the baseline: from git, or from an approval."""
