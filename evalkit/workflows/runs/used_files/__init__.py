"""Tracks the files that the systems use, so that no run resumes after one was edited.

A folder also refuses to resume once a file that the calls used has changed. For Python, those are the files
and folders that it opens, and the files that its code names. For any other program, they are the project's
files (the nearest 20,000), apart from hidden files, logs, notebooks and evalkit's own. What the system writes
itself, such as a log or a cache, does not count, and neither does a key in `.env`. Outside Python, a file
that changes while the calls are running is taken for the system's own.
"""
