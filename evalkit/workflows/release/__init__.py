"""Captures, grades and gates a release, and writes its reports."""
