"""What the layers share about the quality pass: its names, and which figures its samples can give."""

import math
from collections.abc import Mapping
from typing import Any

PASS = "quality"  # also the key of its part of a job
ROLE = "samples."  # starts the role of each of its files
DIAGNOSIS = "diagnosis.json"
FIRST_DIFFERENCE = "first_difference"  # a note
MOST_DECIBELS = 150.0  # float32 resolves no more, so equal outputs get this

_WITHOUT_REFERENCE = "there are no reference outputs"


def decibels(noise: float) -> float:
    """The SQNR of a noise that is given over its signal."""
    level = -10 * math.log10(noise) if noise else math.inf
    return min(max(level, -MOST_DECIBELS), MOST_DECIBELS)


def absences(job: Mapping[str, Any]) -> dict[str, str]:
    """By the metric's name, why this job gives no such figure."""
    kind = job["kind"]
    if kind == "tokens":
        absent = dict.fromkeys(("sqnr_db", "cosine"), "a language model is judged by its distributions")
        absent["accuracy"] = "a language model has its perplexity instead"
    else:
        absent = dict.fromkeys(("perplexity", "kl_divergence"), "it is not a language model")
        if not job.get("labels"):
            absent["accuracy"] = "the samples have no labels"
        if job["decision"] is None:
            absent["agreement"] = "its output chooses no class"
        if kind in ("classes", "elements"):
            absent["cosine"] = "its output is no embedding"
    if not job["source"]:
        return dict.fromkeys(("agreement", "sqnr_db", "cosine", "kl_divergence"), _WITHOUT_REFERENCE) | absent
    return absent
