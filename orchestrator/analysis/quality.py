"""How right the model is on the user's samples, and which modules spoil it."""

import math
from typing import cast

import numpy as np

from orchestrator.analysis.draft import Draft
from orchestrator.catalogue.result.quality import Quality, WorstSample
from orchestrator.catalogue.samples import PASS, absences
from orchestrator.catalogue.warnings import Warn
from orchestrator.catalogue.wording import plural, sentence
from orchestrator.readings.quality import Scores, pooled_figures, read_scores
from orchestrator.statistics.pooled import Pooled

_FIGURES = ("agreement", "accuracy", "reference_accuracy", "sqnr_db", "cosine", "kl_divergence", "perplexity")
_OF_A_SAMPLE = ("agreement", "sqnr_db", "kl_divergence", "perplexity", "accuracy")
_MOST_WORST = 10


def analyse(draft: Draft) -> None:
    draft.result["quality"] = None
    if (scores := read_scores(draft.folder)) is None:
        draft.unmeasured(PASS, "no launch ran the samples")
        draft.fail("The quality could not be measured, since no launch ran the samples.")
        return
    job, pooled = draft.folder.case.job[PASS], pooled_figures(draft.folder, scores)
    worst, surprise = _worst(scores, pooled), job.get("reference_surprise")
    quality = {
        "samples": job["samples"],
        "tokens": job.get("predicted"),
        "identity": job["identity"],
        "kind": job["kind"],
        "reference": job["source"],
        **{name: pooled[name].value if name in pooled else None for name in _FIGURES},
        "reference_perplexity": None if surprise is None else math.exp(surprise / job["predicted"]),
        "ci95": {name: _interval(pooled.get(name)) for name in _FIGURES},
        "worst": worst,
        "worst_figures": [_sample(index, pooled) for index in worst],
        "names": job.get("names"),
        "by_module": None,
        "advice": None,
    }
    draft.result["quality"] = cast(Quality, quality)
    _explain_gaps(draft, scores, pooled)
    if overlap := job.get("overlap"):
        draft.warn(Warn.SAMPLES_OVERLAP_CALIBRATION, overlap, "Measure on samples that did not calibrate it.")
    if cut := job.get("truncated"):
        draft.result["caveats"].append(sentence(cut))


def _interval(figure: Pooled | None) -> list[float] | None:
    bounds = figure and figure.interval()
    return list(bounds) if bounds else None


def _sample(index: int, pooled: dict[str, Pooled]) -> WorstSample:
    figures = {name: pooled[name].of_sample(index) if name in pooled else None for name in _OF_A_SAMPLE}
    return cast(WorstSample, {"index": index, **figures})


def _worst(scores: Scores, pooled: dict[str, Pooled]) -> list[int]:
    """By the first of these that tells two apart. A sample with no fault at all is not among them."""
    faults = [scores["non_finite"]]
    by_reference = ("kl_divergence", "agreement", "sqnr_db")
    for name in [name for name in by_reference if name in pooled] or pooled:
        parts, wholes = pooled[name].parts, pooled[name].wholes
        bad = wholes - parts if pooled[name].scale == "share" else parts
        with np.errstate(divide="ignore", invalid="ignore"):
            faults.append(np.nan_to_num(bad / wholes))
    table = np.array(faults)
    order = np.lexsort(-table[::-1])[:_MOST_WORST]
    return [int(index) for index in order if table[:, index].any()]


def _explain_gaps(draft: Draft, scores: Scores, pooled: dict[str, Pooled]) -> None:
    reasons, otherwise = absences(draft.folder.case.job[PASS]), "the samples have no labels"
    if spoilt := np.flatnonzero(scores["non_finite"]).tolist():
        otherwise = f"{plural(len(spoilt), 'sample')} gave NaN or infinity, the first at index {spoilt[0]}"
        draft.fail(f"{sentence(otherwise)} Check those samples, and the model's precision.")
    elif not pooled:
        draft.fail(f"The quality could not be measured: {otherwise}.")
    for name in _FIGURES:
        if name not in pooled:
            like = ("accuracy", "sqnr_db") if name == "reference_accuracy" else (name,)
            draft.unmeasured(
                f"{PASS}.{name}", next((reasons[one] for one in like if one in reasons), otherwise)
            )
