"""The offline gate: captures, grades and gates a release."""
