"""Find a model on the hub or in a folder, and load it without running any code that comes with it.

The default judge is MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli (370 MB). `model` may name any sequence
classifier with the label `entailment` or `supported`. The default embeddings model is
sentence-transformers/all-MiniLM-L6-v2 (90 MB). Another must pool by mean, maximum, first or last token and
have no Dense layer; its query prefixes are not added.

A name is downloaded from the Hugging Face hub on first use, without telemetry. After that it is read from the
hub's cache (`HF_HOME`) with no network; keep that folder between CI jobs. Weights must be safetensors, and
code that comes with a model is never run.

The evaluator's hash holds the method's version, and the model's name or its folder's content. A name does not
pin a revision. To pin one, or for a machine with no network, use a folder:
`hf download NAME --revision COMMIT --local-dir FOLDER`.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from evalkit.util.encoding import digest, file_digest
from evalkit.util.errors import InputError

_MODEL_FILES = ["*.json", "*.txt", "*.model", "model*.safetensors"]
# Models that read more exist, but are slow on it, and many tokenizers state no limit.
_MOST_TOKENS = 512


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
        if self.folder is None and (folder.is_absolute() or name.startswith(".")):
            raise InputError(f"The model {name!r} is not a folder. Give a model's folder, or its hub name.")

    def identity(self, method: str) -> dict[str, str]:
        """A folder is identified by its content, not its path."""
        if self.folder is None:
            return {"model": self.name, "method": method}
        paths = [path for kind in [*_MODEL_FILES, "*/config.json"] for path in self.folder.glob(kind)]
        content = {path.relative_to(self.folder).as_posix(): file_digest(path) for path in paths}
        return {"model": f"folder {digest(content)}", "method": method}

    def load(self, auto_class: str) -> Loaded:
        try:
            with _quiet_libraries():
                return _read(self.folder, auto_class) if self.folder else self._from_hub(auto_class)
        except Exception as error:  # The hub, the tokenizers and safetensors share no error class.
            reason = str(error).strip().partition("\n")[0].rstrip(".")
            raise InputError(
                f"Cannot load the model {self.name!r}: {reason}. Give a hub name (its first use needs the "
                "network), or a folder with config.json, the tokenizer's files and model.safetensors."
            ) from error

    def _from_hub(self, auto_class: str) -> Loaded:
        from huggingface_hub import snapshot_download

        fetch = partial(snapshot_download, self.name, allow_patterns=_MODEL_FILES)
        # The cache first: that needs no network, and a new upload cannot change the judge under a baseline.
        with suppress(OSError, ValueError):
            return _read(Path(fetch(local_files_only=True)), auto_class)
        return _read(Path(fetch()), auto_class)


def _read(folder: Path, auto_class: str) -> Loaded:
    import transformers

    safely = {"local_files_only": True, "trust_remote_code": False}
    network, loading = getattr(transformers, auto_class).from_pretrained(
        folder, use_safetensors=True, output_loading_info=True, **safely
    )
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder, **safely)
    # transformers makes up what is missing, with random weights or an empty vocabulary.
    if missing := sorted(key for key in loading["missing_keys"] if not key.startswith("pooler.")):
        raise ValueError(f"it has no weights for {missing[0]}")
    if len(tokenizer) <= 2 * len(tokenizer.all_special_tokens):
        raise ValueError("its tokenizer has no vocabulary")
    return Loaded(folder, tokenizer, network.float().eval(), min(tokenizer.model_max_length, _MOST_TOKENS))


@contextmanager
def _quiet_libraries() -> Iterator[None]:
    """No telemetry from here on, and no warnings or progress bars meanwhile."""
    from huggingface_hub import constants
    from transformers.utils import logging

    # The environment variable would come too late if the user's own code has imported the hub client.
    constants.HF_HUB_DISABLE_TELEMETRY = True
    verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()
