"""The user's own Python: finding it, calling it, and telling when it has changed."""
