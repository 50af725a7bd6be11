"""A judge that runs on the CPU with no server. Importing it does not import torch."""

from evalkit.judging.local.claims import split_claims
from evalkit.judging.local.embedding import Sentences
from evalkit.judging.local.entailment import Entailment

__all__ = ["Entailment", "Sentences", "split_claims"]
