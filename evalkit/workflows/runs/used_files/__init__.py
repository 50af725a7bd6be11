"""Tracks the files that the systems use, so that no run resumes after one was edited."""
