"""Ask an entailment model how well passages support claims."""

from functools import cached_property

from evalkit.errors import InputError
from evalkit.judging.local.models import Loaded, ModelSource
from evalkit.judging.local.premises import Premises

DEFAULT_MODEL = "cross-encoder/nli-deberta-v3-small"
# Change this with anything that changes a score: claims, premises or their combination.
_METHOD = "entailment 1"


class Entailment:
    """An entailment model, by its hub name or folder. It is loaded on first use."""

    def __init__(self, model: str | None = None) -> None:
        self._source = ModelSource(model or DEFAULT_MODEL)

    @cached_property
    def identity(self) -> dict[str, str]:
        return self._source.identity(_METHOD)

    def support(
        self, claims: list[str], passages: list[str], question: str = ""
    ) -> list[tuple[float, int | None]]:
        """For each claim, its support from 0 to 1 and the index of its best passage, if any has text."""
        premises = Premises(passages)
        return [
            max(
                ((self._entails(p.text, claim), p.passage) for p in premises.choose(claim)),
                default=(0.0, None),
            )
            for claim in claims
        ]

    def _entails(self, premise: str, claim: str) -> float:
        model = self._model
        import torch

        pair = model.tokenizer(
            premise, claim, truncation=True, max_length=model.most_tokens, return_tensors="pt"
        )
        with torch.inference_mode():
            return float(model.network(**pair).logits[0].softmax(0)[self._label])

    @cached_property
    def _model(self) -> Loaded:
        return self._source.load("AutoModelForSequenceClassification")

    @cached_property
    def _label(self) -> int:
        for index, label in self._model.network.config.id2label.items():
            if label.lower() == "entailment":
                return int(index)
        raise InputError(f"The model {self._source.name!r} has no label 'entailment'.")
