"""The stages after the offline gate: shadow traffic, then a canary."""
