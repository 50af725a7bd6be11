"""Tells a change in the system from a change in how it is graded."""
