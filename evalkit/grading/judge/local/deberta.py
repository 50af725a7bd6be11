"""Makes a DeBERTa v2 or v3 classifier quicker on one short text at a time. Its scores stay the same."""

import math
from typing import Any


def skip_needless_work(network: Any) -> None:
    """Any other kind of model is left as it is."""
    config = network.config
    is_known = (
        config.model_type == "deberta-v2"
        and config.relative_attention
        and getattr(config, "share_att_key", False)
        and set(config.pos_att_type or ()) == {"c2p", "p2c"}
    )
    if not is_known:
        return
    import torch

    encoder = network.base_model.encoder
    with torch.inference_mode():
        distances = encoder.get_rel_embedding().unsqueeze(0)
        for layer in encoder.layer:
            layer.attention.self.disentangled_attention_bias = _DistanceScores(
                layer.attention.self, distances
            )
    # The classifier reads only the first token, so the last layer need not finish the others.
    if len(encoder.layer) > 1:
        encoder.layer[-1].attention.register_forward_hook(
            lambda _module, _inputs, result: (result[0][:, :1], *result[1:])
        )


class _DistanceScores:
    """The part of attention that depends on the distance between two tokens.

    transformers projects the embeddings of all distances anew for each text, which takes longer than a short
    text itself. Here they are projected once, and only the distances that the text has are scored.
    """

    def __init__(self, attention: Any, distances: Any) -> None:
        heads, self._zero = attention.num_attention_heads, attention.pos_ebd_size
        self._as_queries = attention.transpose_for_scores(attention.query_proj(distances), heads)
        self._as_keys = attention.transpose_for_scores(attention.key_proj(distances), heads)

    def __call__(self, queries: Any, keys: Any, distances: Any, _embeddings: Any, scale_factor: int) -> Any:
        def scores(tokens: Any, projected: Any, signed: Any) -> Any:
            rows = (signed + self._zero).clamp(0, 2 * self._zero - 1)
            first, last = int(rows.min()), int(rows.max())
            by_distance = tokens @ projected[:, first : last + 1].mT
            return by_distance.gather(-1, (rows - first).expand(len(tokens), -1, -1))

        both = scores(queries, self._as_keys, distances) + scores(keys, self._as_queries, -distances).mT
        return both / math.sqrt(queries.shape[-1] * scale_factor)
