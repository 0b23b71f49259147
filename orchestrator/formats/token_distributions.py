"""A language model's next-token distributions, in the kilobyte a token that KL divergence needs.

The likeliest tokens are kept whole. The rest are stood for by tokens drawn evenly from their
probability, so that a change among them counts too. The runner writes and reads the same form.
"""

import numpy as np

from orchestrator.formats.arrays import Array

TOKEN_IDS, LOG_PROBABILITIES = "reference_ids", "reference_logprobs"
LIKELIEST, DRAWN = 64, 64
NO_TOKEN = -1  # pads a passage's `input_ids`


def log_softmax(logits: Array) -> Array:
    shifted = logits.astype(np.float64) - logits.max(axis=-1, keepdims=True)
    normalised: Array = shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))
    return normalised


def compact(logits: Array) -> tuple[Array, Array]:
    """From [tokens, vocabulary]: int32 ids, the likeliest first, and their float32 log-probabilities."""
    ids, logs = zip(*map(_compact_row, logits), strict=True)
    return np.array(ids, np.int32), np.array(logs, np.float32)


def _compact_row(logits: Array) -> tuple[Array, Array]:
    logs = log_softmax(logits)
    if len(logs) <= LIKELIEST + DRAWN:
        ids = np.argsort(-logs, kind="stable")
        return ids, logs[ids]
    top = np.sort(np.argpartition(-logs, LIKELIEST)[:LIKELIEST])
    rest = np.exp(logs)
    rest[top] = 0
    mass = rest.cumsum()
    drawn = mass.searchsorted((np.arange(DRAWN) + 0.5) / DRAWN * mass[-1])
    ids = np.concatenate([top[np.argsort(-logs[top], kind="stable")], drawn])
    return ids, logs[ids]
