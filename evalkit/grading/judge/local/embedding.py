"""Embed texts with a sentence model."""

import json
from functools import cached_property
from pathlib import Path
from typing import Any

from evalkit.grading.judge.local.models import Loaded, ModelSource
from evalkit.util.errors import InputError

DEFAULT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
# Change this with anything that changes the vectors.
_METHOD = "embedding 1"
_POOLINGS = {
    "mean": lambda states: states.mean(0),
    "cls": lambda states: states[0],
    "max": lambda states: states.amax(0),
    "lasttoken": lambda states: states[-1],
}


class Sentences:
    """A sentence model, by its hub name or folder. It is loaded on first use."""

    def __init__(self, model: str | None = None) -> None:
        self._source = ModelSource(model or DEFAULT_MODEL)

    @cached_property
    def identity(self) -> dict[str, str]:
        return self._source.identity(_METHOD)

    def embed(self, texts: list[str]) -> list[list[float]]:
        """A vector of length 1 for each text. A long text is read in pieces, weighted by their length."""
        return [self._embed(text) for text in texts]

    def _embed(self, text: str) -> list[float]:
        model = self._model
        import torch

        longest = _settings(model.folder / "sentence_bert_config.json").get("max_seq_length")
        pieces = model.tokenizer(
            text, truncation=True, max_length=longest or model.most_tokens, return_overflowing_tokens=True
        )["input_ids"]
        with torch.inference_mode():
            states = (model.network(torch.tensor([piece])).last_hidden_state[0] for piece in pieces)
            total = sum(len(piece) * self._pooling(piece) for piece in states)
            return list(torch.nn.functional.normalize(total, dim=0).tolist())

    @cached_property
    def _model(self) -> Loaded:
        return self._source.load("AutoModel")

    @cached_property
    def _pooling(self) -> Any:
        """The pooling that the model was trained with: the mean, if it names none."""
        if any(self._model.folder.glob("*_Dense")):
            raise InputError(
                f"The model {self._source.name!r} has a Dense layer after its pooling, which is unsupported. "
                f"Choose one without, such as {DEFAULT_MODEL}."
            )
        settings = _settings(self._model.folder / "1_Pooling" / "config.json")
        switched_on = [key.split("_")[2] for key in settings if "_mode_" in key and settings[key]]
        name = "+".join(switched_on) or str(settings.get("pooling_mode", "mean"))
        if name not in _POOLINGS:
            raise InputError(
                f"The model {self._source.name!r} pools by {name!r}. "
                f"Choose a model that pools by one of: {', '.join(_POOLINGS)}."
            )
        return _POOLINGS[name]


def _settings(path: Path) -> dict[str, Any]:
    return dict(json.loads(path.read_bytes())) if path.is_file() else {}
