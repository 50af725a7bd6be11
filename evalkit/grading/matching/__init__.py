"""Finds phrases and numbers in an answer as a reader would."""
