"""Finds set-ups in which a run would not test the change."""
