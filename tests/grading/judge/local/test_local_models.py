"""The real default models, on a few short texts."""

import json
import subprocess
import sys

import numpy as np
import pytest

from evalkit.grading.judge.local import Entailment, Sentences
from evalkit.grading.judge.local.deberta import skip_needless_work
from evalkit.util.errors import InputError

pytest.importorskip("transformers", reason='needs the extra "local"')

PASSAGES = [
    "The museum opened in 1987. It has 14 rooms. Dogs are not allowed inside. The café is on the roof.",
    "Tickets are refunded within 30 days of purchase, provided that the receipt is shown. We ship to Canada.",
]


@pytest.fixture(scope="module")
def judge():
    return Entailment()


@pytest.fixture(scope="module")
def embedder():
    return Sentences()


@pytest.fixture
def folder(embedder, tmp_path):
    """The sentence model as a folder of the user's."""
    embedder.embed(["downloaded"])
    for path in embedder._model.folder.iterdir():
        if path.is_file():
            (tmp_path / path.name).symlink_to(path)
    return tmp_path


@pytest.mark.parametrize(
    ("true", "false", "passage"),
    [
        ("The museum has 14 rooms.", "The museum has 15 rooms.", 0),
        ("The museum has fourteen rooms.", "The museum has forty rooms.", 0),
        ("The café is on the roof.", "The café is not on the roof.", 0),
        ("You cannot bring a dog inside.", "Dogs are allowed inside.", 0),
        ("Tickets are refunded within 30 days.", "Tickets are refunded within 14 days.", 1),
        ("A ticket refund needs the receipt.", "Tickets are refunded in cash.", 1),
    ],
)
def test_a_claim_is_supported_and_its_alteration_is_not(judge, true, false, passage):
    (support, best), (false_support, _) = judge.support([true, false], PASSAGES)
    assert false_support < 0.5 <= support
    assert best == passage


def test_a_bare_answer_is_read_with_its_question(judge):
    yes, no = (judge.support([word], PASSAGES, "Do you ship to Canada?")[0][0] for word in ("Yes.", "No."))
    assert no < 0.5 <= yes
    claims = ["The capital of France is Paris.", "The capital of France is Lyon."]
    (right, _), (wrong, _) = judge.support(claims, ["Paris"], "What is the capital of France?")
    assert wrong < 0.5 <= right


@pytest.mark.parametrize("passages", [[], [""], [" \n"]])
def test_no_passage_supports_nothing(judge, passages):
    assert judge.support(["Yes"], passages, "Is it free?") == [(0.0, None)]


def test_the_end_of_a_long_passage_is_read(judge):
    passage = "Visitors enjoy the garden in spring. " * 2000 + "The vault is guarded by geese."
    assert judge.support(["Geese guard the vault."], [passage])[0][0] > 0.5


def test_a_pair_too_long_for_the_model_is_read_to_its_end(judge, monkeypatch):
    monkeypatch.setattr(judge, "_model", judge._model._replace(most_tokens=40))
    filler = "the garden is green and " * 8
    assert judge.support(["Geese guard the vault."], [filler + "geese guard the vault."])[0][0] > 0.5
    assert judge.support([filler + "geese guard the vault."], ["The garden is green."])[0][0] < 0.5


def test_embeddings_follow_meaning(embedder):
    texts = ["How do I get my money back?", "What is the refund procedure?", "Owls hunt at night.", ""]
    vectors = np.array(embedder.embed(texts))
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(1, abs=1e-5)
    assert vectors[0] @ vectors[1] > 0.4 > vectors[0] @ vectors[2]


def test_the_end_of_a_long_text_is_embedded(embedder):
    start = "The garden is green. " * 60
    owls, taxes, topic = np.array(
        embedder.embed([start + "Owls hunt mice. " * 30, start + "Taxes rose. " * 40, "owls"])
    )
    assert owls @ topic > taxes @ topic + 0.1


def test_a_folder_is_known_by_its_content_and_pools_as_it_says(embedder, folder):
    by_mean = Sentences(str(folder))
    before = by_mean.identity
    assert str(folder) not in str(before)
    assert by_mean.embed(["owls"]) == embedder.embed(["owls"])
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling/config.json").write_text(json.dumps({"pooling_mode_cls_token": True}))
    by_first_token = Sentences(str(folder))
    assert by_first_token.identity != before
    assert by_first_token.embed(["owls"]) != embedder.embed(["owls"])


@pytest.mark.parametrize("missing", [["model.safetensors"], ["config.json"], ["tokenizer.json", "vocab.txt"]])
def test_an_incomplete_folder_is_refused(folder, missing):
    for name in missing:
        (folder / name).unlink()
    with pytest.raises(InputError, match="Cannot load the model"):
        Sentences(str(folder)).embed(["owls"])


def test_a_sentence_model_is_no_judge(folder):
    with pytest.raises(InputError, match="no weights for classifier"):
        Entailment(str(folder)).support(["Owls hunt."], ["Owls hunt."])


def test_code_in_a_folder_is_not_run(tmp_path):
    (tmp_path / "custom.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    config = {"model_type": "custom", "auto_map": {"AutoConfig": "custom.A", "AutoModel": "custom.B"}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(InputError, match="custom code"):
        Sentences(str(tmp_path)).embed(["owls"])
    assert not (tmp_path / "ran").exists()


def test_a_missing_folder_or_extra_is_named(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="is not a folder"):
        Entailment(str(tmp_path / "absent"))
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(InputError, match=r'pip install "\.\[local\]"'):
        Entailment()


def test_a_cached_model_loads_late_silently_and_without_the_network(embedder):
    embedder.embed(["downloaded"])
    script = """
import os, sys
from evalkit.grading.judge.local import Sentences
sys.addaudithook(lambda event, _: event in ("socket.getaddrinfo", "socket.connect") and os._exit(9))
model = Sentences()
assert model.identity and "torch" not in sys.modules
print(len(model.embed(["owls"])[0]))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "384\n", "")


@pytest.mark.parametrize("tokens", [2, 9, 40])
def test_the_shortcuts_for_deberta_leave_its_scores_as_they_are(tokens):
    """With 8 buckets, the longer texts reach the distances that share a bucket, and those past the last."""
    import torch
    from transformers import DebertaV2Config, DebertaV2ForSequenceClassification

    torch.manual_seed(0)
    size = {"vocab_size": 50, "hidden_size": 16, "intermediate_size": 32, "pooler_hidden_size": 16}
    config = DebertaV2Config(
        num_hidden_layers=2, num_attention_heads=2, relative_attention=True, share_att_key=True,
        pos_att_type=["p2c", "c2p"], position_buckets=8, max_relative_positions=20, initializer_range=0.5,
        **size,
    )  # fmt: skip
    network, text = DebertaV2ForSequenceClassification(config).eval(), torch.randint(50, (1, tokens))
    with torch.inference_mode():
        expected = network(text).logits
        skip_needless_work(network)
        # If transformers renames what is replaced, it will project the distances again.
        projected = []
        query = network.base_model.encoder.layer[0].attention.self.query_proj
        query.register_forward_hook(lambda *_: projected.append(1))
        assert torch.allclose(network(text).logits, expected, atol=1e-5)
    assert len(projected) == 1
