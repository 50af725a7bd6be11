"""Reads promptfoo's tests as cases. It runs none of their code."""

from evalkit.interop.cases.promptfoo.config import read_promptfoo

__all__ = ["read_promptfoo"]
