"""A checkpoint's samples, through its own processor and against eager PyTorch."""

import json

import pytest

from orchestrator.runfolder import RunFolder
from tests.support.command import QUICK
from tests.support.report_page import card, paints, show, text


@pytest.fixture
def folder(zoo):
    return zoo("hub_classifiers").parent


@pytest.mark.parametrize(("kind", "samples"), [("image", "pictures"), ("audio", "sounds")])
def test_a_folder_for_each_class(measure, folder, kind, samples):
    (result,) = measure(f"hf:{folder / kind}", "--samples", folder / samples)["results"]
    quality = result["quality"]
    assert (quality["samples"], quality["reference"], quality["agreement"]) == (24, "eager", 1)
    assert quality["accuracy"] == quality["reference_accuracy"] == 0.75
    assert "first_difference" not in quality


def test_a_sweep_on_sentences_is_plotted_and_its_embeddings_can_be_quantized(
    orchestrate, measure, folder, page, tmp_path
):
    given = (f"hf:{folder / 'text'}", "--samples", folder / "texts.csv")
    told = orchestrate(*given, "--precision", "fp32,int8", *QUICK, "--out", "run")
    assert told.stderr.count("in PyTorch on") <= 1
    exact, rounded = json.loads((tmp_path / "run/result.json").read_text())["results"]
    assert (exact["quality"]["accuracy"], exact["quality"]["by_module"]) == (0.75, None)
    assert len(rounded["quality"]["by_module"]) == 8
    assert "first_difference" not in rounded["quality"]
    show(page, RunFolder.open(tmp_path / "run"))
    assert "100 % at" in text(card(page, "Quality against latency"))
    assert paints(page, "agreement against latency", "accent")

    (small,) = measure(
        *given, "--precision", "int8", "--keep", "*.word_embeddings=int8", "--passes", "trace,quality"
    )["results"]
    assert small["model_bytes"] < rounded["model_bytes"] / 2
    times = {one["module"]: one["ms"] for one in small["quality"]["by_module"]}
    assert times["bert.embeddings.word_embeddings"] > 0
    assert small["quality"]["sqnr_db"] > 20


def test_a_language_model_on_text(measure, zoo, tmp_path):
    (tmp_path / "story.txt").write_text("Once upon a time, in a small village\r\nby the sea, " * 12)
    spec = f"hf:{zoo('hub_language_model').with_name('llama')}"
    results = measure(spec, "--samples", "story.txt", "--precision", "fp32,8da4w")["results"]
    exact, rounded = (result["quality"] for result in results)
    assert exact["perplexity"] == pytest.approx(exact["reference_perplexity"], 1e-3)
    assert (exact["agreement"], exact["kl_divergence"]) == (1, 0)
    alone = [one["kl_divergence"] for one in rounded["by_module"]]
    assert alone == sorted(alone, reverse=True)
    assert sum(alone) == pytest.approx(rounded["kl_divergence"], 0.5)
    assert "first_difference" not in exact | rounded
