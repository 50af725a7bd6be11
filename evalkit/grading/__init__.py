"""Grades one output against one case: checks, health, metrics and the judge."""
