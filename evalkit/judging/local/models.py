"""Find a model on the hub or in a folder, and load it without running any code that comes with it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from evalkit.errors import InputError
from evalkit.records.encoding import digest, file_digest

_MODEL_FILES = ["*.json", "*.txt", "*.model", "model*.safetensors"]


class Loaded(NamedTuple):
    folder: Path
    tokenizer: Any
    network: Any
    most_tokens: int


class ModelSource:
    """A hub name or a folder. Nothing is read until it is asked for."""

    def __init__(self, name: str) -> None:
        if not (find_spec("torch") and find_spec("transformers")):
            raise InputError(
                'Local models need the extra "local". In the evalkit checkout, run: pip install ".[local]"'
            )
        self.name = name
        folder = Path(name).expanduser()
        self.folder = folder.resolve() if folder.is_dir() else None

    def identity(self, method: str) -> dict[str, str]:
        """A folder is known by its content, wherever it lies."""
        if self.folder is None:
            return {"model": self.name, "method": method}
        paths = [path for kind in [*_MODEL_FILES, "*/config.json"] for path in self.folder.glob(kind)]
        content = {path.relative_to(self.folder).as_posix(): file_digest(path) for path in paths}
        return {"model": f"folder {digest(content)}", "method": method}

    def load(self, auto_class: str) -> Loaded:
        os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
        import transformers

        safely = {"local_files_only": True, "trust_remote_code": False}
        try:
            with _quietly():
                folder = self.folder or self._fetch()
                tokenizer = transformers.AutoTokenizer.from_pretrained(folder, **safely)
                network = getattr(transformers, auto_class).from_pretrained(
                    folder, use_safetensors=True, **safely
                )
        except Exception as error:  # The hub, the tokenizers and safetensors share no error class.
            reason = str(error).strip().partition("\n")[0]
            raise InputError(f"Cannot load the model {self.name!r}: {reason}") from error
        return Loaded(folder, tokenizer, network.float().eval(), min(tokenizer.model_max_length, 512))

    def _fetch(self) -> Path:
        from huggingface_hub import snapshot_download

        return Path(snapshot_download(self.name, allow_patterns=_MODEL_FILES))


@contextmanager
def _quietly() -> Iterator[None]:
    from transformers.utils import logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    yield
