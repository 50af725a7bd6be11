"""Decides how each case moved, and so where a case becomes `regressed`."""
