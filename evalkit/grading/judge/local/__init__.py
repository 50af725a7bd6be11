"""A judge that runs on the CPU with no server. Importing it does not import torch.

An entailment model scores `faithfulness`, `context_recall` and the factual metrics, in English only.

1. **Claims** are the answer's sentences, list items, table rows and code blocks. Questions, greetings, "I
   don't know", headings and lines that end in a colon are left out. An answer with no claims has no score.
2. **Evidence** for a claim is up to four sentences from anywhere in the passages, however long those are.
   Each is the one that adds the most of the claim's words, with rare words counting more. A source of up to
   four sentences is read whole.
3. **Two rules** give 0. The claim has a number that is in neither the evidence nor the question; or the same
   words stand around a "not" in one text and without it in the other. Numbers match by value ("1.5 million",
   "1,500,000"), and round estimates ("over 300") are left to the model.
4. **Support** is otherwise the model's probability that the evidence entails the claim. From 0.5 it reads as
   supported. Faithfulness is the mean support. A lone fragment, such as "Yes" or "Paris", is read as the
   answer to the question.

Nothing is cut off to fit a model: a text that is too long is read in parts. The method has these limits:

- It is strict, so compare a candidate with its baseline, and do not expect 1.
- Evidence is found by shared words, so a paraphrase with none can be missed in a long source.
- It does no arithmetic: a correct sum or converted unit in digits counts as unsupported.
- Sentences are taken out of their context. "It" can be tied to the wrong thing, and a qualification in
  another sentence can be missed. A sentence that is half right is one claim, not two.
"""

from evalkit.grading.judge.local.claims import split_claims
from evalkit.grading.judge.local.embedding import Sentences
from evalkit.grading.judge.local.entailment import Entailment

__all__ = ["Entailment", "Sentences", "split_claims"]
