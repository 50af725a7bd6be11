"""Reads promptfoo's tests as cases. It runs none of their code."""

from evalkit.files.interop.cases.promptfoo.config import first_prompt, read_promptfoo

__all__ = ["first_prompt", "read_promptfoo"]
