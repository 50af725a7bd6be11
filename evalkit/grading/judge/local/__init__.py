"""A judge that runs on the CPU with no server. Importing it does not import torch."""

from evalkit.grading.judge.local.claims import split_claims
from evalkit.grading.judge.local.embedding import Sentences
from evalkit.grading.judge.local.entailment import Entailment

__all__ = ["Entailment", "Sentences", "split_claims"]
