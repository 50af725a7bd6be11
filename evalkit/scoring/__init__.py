"""Grades one output against one case's expectations."""
