"""Ask an entailment model how well passages support claims."""

from functools import cached_property, lru_cache

from evalkit.grading.judge.local.contradictions import flips_negation, has_new_number
from evalkit.grading.judge.local.deberta import skip_needless_work
from evalkit.grading.judge.local.models import Loaded, ModelSource
from evalkit.grading.judge.local.premises import Premises
from evalkit.grading.matching.words import stems
from evalkit.util.errors import InputError

DEFAULT_MODEL = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
# Change this with anything in this package that changes a score.
_METHOD = "entailment 2"
_ENTAILED_LABELS = ("entailment", "entailed", "supported", "supports")
_FRAGMENT_WORDS = 3


class Entailment:
    """An entailment model, by its hub name or folder. It is loaded on first use."""

    def __init__(self, model: str | None = None) -> None:
        self._source = ModelSource(model or DEFAULT_MODEL)
        # Answers to one question often share sentences, on both sides and in re-runs.
        self._probability = lru_cache(maxsize=4096)(self._entails)

    @cached_property
    def identity(self) -> dict[str, str]:
        return self._source.identity(_METHOD)

    def support(
        self, claims: list[str], passages: list[str], question: str = ""
    ) -> list[tuple[float, int | None]]:
        """For each claim, its support from 0 to 1 and the index of its best passage, if any has text."""
        premises = Premises(_in_context(passages, question))
        return [self._support(claim, premises, question) for claim in _in_context(claims, question)]

    def _support(self, claim: str, premises: Premises, question: str) -> tuple[float, int | None]:
        premise = premises.choose(claim)
        if premise is None:
            return 0.0, None
        if has_new_number(claim, f"{premise.text}\n{question}") or flips_negation(claim, premise.text):
            return 0.0, premise.passage
        return self._probability(premise.text, claim), premise.passage

    def _entails(self, premise: str, claim: str) -> float:
        """A pair too long for the model is halved: all of the claim must follow from some of the premise."""
        model = self._model
        import torch

        # One pair at a time: padding in a batch would let a score depend on the other claims.
        pair = model.tokenizer(premise, claim, return_tensors="pt", verbose=False)
        if pair["input_ids"].shape[1] <= model.most_tokens:
            with torch.inference_mode():
                return float(model.network(**pair).logits[0].float().softmax(0)[self._label])
        if len(claim) > len(premise):
            return min(self._entails(premise, half) for half in _halves(claim))
        return max(self._entails(half, claim) for half in _halves(premise))

    @cached_property
    def _model(self) -> Loaded:
        model = self._source.load("AutoModelForSequenceClassification")
        import torch

        # Three times as fast where the processor has this type, and far slower where it has not.
        if hasattr(torch.cpu, "get_capabilities") and torch.cpu.get_capabilities().get("avx512_bf16"):
            model.network.bfloat16()
        skip_needless_work(model.network)
        return model

    @cached_property
    def _label(self) -> int:
        labels = self._model.network.config.id2label
        for index, label in labels.items():
            if label.lower() in _ENTAILED_LABELS and len(labels) > 1:
                return int(index)
        raise InputError(
            f"The model {self._source.name!r} is no entailment model: its labels are "
            f"{', '.join(labels.values())}. Choose one with the label 'entailment', such as {DEFAULT_MODEL}."
        )


def _in_context(texts: list[str], question: str) -> list[str]:
    """A lone fragment such as "Paris" or "Yes" states something only as the answer to its question."""
    if question and len(texts) == 1 and 0 < len(stems(texts[0])) <= _FRAGMENT_WORDS:
        fragment = texts[0].strip().rstrip(".")
        return [f'The answer to the question "{question}" is "{fragment}".']
    return texts


def _halves(text: str) -> tuple[str, str]:
    """Two overlapping halves, so that no short phrase is lost at the cut."""
    length = len(text) * 3 // 5
    return text[:length], text[len(text) - length :]
