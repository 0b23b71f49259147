"""The figures that the quality pass left for each sample. Importing this module imports NumPy."""

import numpy as np

from orchestrator.catalogue.samples import PASS, absences
from orchestrator.formats.arrays import Array
from orchestrator.runfolder import CaseFolder, DamagedFile, Launch
from orchestrator.statistics.pooled import Pooled

SCORES = "scores.bin"
Scores = dict[str, Array]  # by column, an entry for each sample

_NEED_FINITE = ("sqnr_db", "cosine", "kl_divergence", "perplexity")


def read_scores(folder: CaseFolder) -> Scores | None:
    launch = next((one for one in folder.launches(PASS) if one.ok), None)
    return scores_of(launch, folder.case.job[PASS]["samples"]) if launch else None


def scores_of(launch: Launch, samples: int) -> Scores:
    path, columns = launch.path / SCORES, launch.result["columns"]
    try:
        table = np.fromfile(path, "<f8").reshape(samples, len(columns))
    except (FileNotFoundError, ValueError) as error:
        raise DamagedFile(path, error) from error
    return dict(zip(columns, table.T, strict=True))


def pooled_figures(folder: CaseFolder, scores: Scores) -> dict[str, Pooled]:
    """Those that apply, by their keys in a result's `quality`."""
    job = folder.case.job[PASS]
    found = {"agreement": Pooled(scores["agreeing"], scores["compared"], "share")}
    if job["kind"] == "tokens":
        found["kl_divergence"] = Pooled(scores["divergence"], scores["compared"], "mean")
        found["perplexity"] = Pooled(scores["surprise"], scores["compared"], "perplexity")
    else:
        numbers = range(len(job["outputs"]))
        noises = (Pooled(scores[f"error.{one}"], scores[f"signal.{one}"], "noise") for one in numbers)
        found["sqnr_db"] = max(noises, key=lambda noise: noise.ratio)
        found["cosine"] = Pooled(scores["cosine"], np.ones_like(scores["cosine"]), "cosine")
        found["accuracy"] = Pooled(scores["correct"], scores["labelled"], "share")
        if job["source"]:
            found["reference_accuracy"] = Pooled(scores["reference_correct"], scores["labelled"], "share")
    absent = [*absences(job), *(_NEED_FINITE if scores["non_finite"].any() else ())]
    return {
        name: one
        for name, one in found.items()
        if name not in absent and (one.wholes.any() or one.scale == "noise")
    }
