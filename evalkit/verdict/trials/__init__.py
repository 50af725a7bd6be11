"""Chooses the calls to make next: first trials, then re-runs until each case is settled."""
