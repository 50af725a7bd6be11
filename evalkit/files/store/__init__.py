"""The run folder. Nothing outside this package knows its files."""

from evalkit.files.store.folder import RunFolder

__all__ = ["RunFolder"]
