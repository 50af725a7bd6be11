"""Reads and writes files: users' input, run folders, and other tools' formats."""
