"""The device's figures against a count of ExecuTorch's Python runtime and of eager PyTorch."""

import numpy as np
import pytest

from orchestrator.formats.token_distributions import log_softmax


def counted(model):
    samples, answers = np.load(model.with_name("samples.npz")), np.load(model.with_name("runtime.npy"))
    chosen, expected = answers.argmax(1), samples["output"].astype(float)
    return {
        "samples": len(answers),
        "agreement": np.mean(chosen == expected.argmax(1)),
        "accuracy": np.mean(chosen == samples["label"]),
        "reference_accuracy": np.mean(expected.argmax(1) == samples["label"]),
        "sqnr_db": pytest.approx(
            10 * np.log10((expected**2).sum() / ((answers - expected) ** 2).sum()), 1e-4
        ),
    }


def quality_of(measure, model, *args, samples=None, **options):
    (result,) = measure(model, "--samples", samples or model.with_name("samples.npz"), *args, **options)[
        "results"
    ]
    return result["quality"]


@pytest.mark.parametrize("name", ["sorter_int8", "sorter_in_batches", "masker"])
def test_the_figures_equal_an_independent_count(measure, zoo, name):
    quality, expected = quality_of(measure, zoo(name)), counted(zoo(name))
    assert expected["agreement"] < 1
    assert {key: quality[key] for key in expected} == expected
    for figure in ("agreement", "accuracy", "sqnr_db"):
        low, high = quality["ci95"][figure]
        assert low < quality[figure] < high


def test_so_they_do_on_the_phone(measure, zoo, guest):
    model = zoo("sorter_spoilt")
    quality, expected = quality_of(measure, model, "--device", "phone", env=guest.env), counted(model)
    assert {key: quality[key] for key in expected} == expected
    samples, answers = np.load(model.with_name("samples.npz")), np.load(model.with_name("runtime.npy"))
    noise = ((answers - samples["output"]) ** 2).sum(1) / (samples["output"] ** 2).sum(1)
    noise[answers.argmax(1) == samples["output"].argmax(1)] = 0
    assert quality["worst"] == np.argsort(-noise)[:10].tolist()


def test_without_labels_an_output_may_be_an_embedding(measure, zoo, tmp_path):
    model = zoo("sorter_spoilt")
    samples, answers = np.load(model.with_name("samples.npz")), np.load(model.with_name("runtime.npy"))
    expected = samples["output"]
    # Compressed, by columns, in NumPy's default width, and each sample with its batch's axis.
    np.savez_compressed(tmp_path / "s.npz", np.asfortranarray(samples["x"][:, None], float), output=expected)
    quality = quality_of(measure, model, samples="s.npz")
    lengths = np.linalg.norm(answers, axis=1) * np.linalg.norm(expected, axis=1)
    assert quality["cosine"] == pytest.approx(np.mean((answers * expected).sum(1) / lengths), 1e-5)
    assert quality["accuracy"] is None


def perplexity(ids, logits):
    picked = np.take_along_axis(log_softmax(logits[:, :-1]), np.maximum(ids[:, 1:, None], 0), 2)[..., 0]
    return np.exp(-picked[ids[:, 1:] >= 0].mean())


def test_perplexity_is_eager_pytorchs_however_the_model_is_called(measure, zoo):
    path = zoo("toy_passages").with_name("samples.npz")
    models = map(zoo, ("llm_static", "llm_padded", "llm_int32", "llm_no_cache", "llm_no_cache_static"))
    results = measure(*models, "--samples", path)["results"]
    expected = perplexity(*np.load(path).values())
    assert len(results) == 5
    for quality in (result["quality"] for result in results):
        assert quality["perplexity"] == pytest.approx(expected, 1e-3)
        assert (quality["tokens"], quality["agreement"], quality["kl_divergence"]) == (46 + 46 + 12, 1, 0)


def test_kl_divergence_from_a_compact_reference_is_close_to_the_whole(measure, zoo, tmp_path):
    model = zoo("guesser_spoilt")
    (ids, expected), answers = (
        np.load(model.with_name("samples.npz")).values(),
        np.load(model.with_name("runtime.npy")),
    )
    reference, own = log_softmax(expected[:, :-1]), log_softmax(answers[:, :-1])
    whole = (np.exp(reference) * (reference - own)).sum(-1).mean()
    np.savez(tmp_path / "ids.npz", input_ids=ids)
    against_base = measure("ab", zoo("guesser"), model, "--samples", "ids.npz", status=3)["results"][1]
    for quality in (quality_of(measure, model), against_base["quality"]):
        assert quality["kl_divergence"] == pytest.approx(whole, 0.03)
        assert quality["agreement"] == np.mean(own.argmax(-1) == reference.argmax(-1))
        assert quality["perplexity"] == pytest.approx(perplexity(ids, answers), 1e-4)


def test_a_sample_that_gives_nan_fails_the_run(measure, zoo, tmp_path):
    samples = dict(np.load(zoo("masker").with_name("samples.npz")))
    samples["x"][7] = np.nan
    np.savez(tmp_path / "s.npz", **samples)
    (result,) = measure(zoo("masker"), "--samples", "s.npz", status=1)["results"]
    assert "1 sample gave NaN or infinity, the first at index 7" in result["error"]
    assert (result["quality"]["worst"][0], result["quality"]["sqnr_db"]) == (7, None)


X, OUTPUT = np.zeros((5, 24), np.float32), np.zeros((5, 10), np.float32)


@pytest.mark.parametrize(
    ("arrays", "flags", "message"),
    [
        ({"x": X}, (), "nothing to hold the outputs"),
        ({"x": X[:0]}, (), "has no samples"),
        ({"x": X, "output": OUTPUT[:4]}, (), "x has 5, output has 4"),
        ({"x": X[:, :9], "output": OUTPUT}, (), "has shape [5, 9]"),
        ({"x": X, "output": OUTPUT[:, :3]}, (), "has shape [5, 3]"),
        ({"x": X, "label": np.full(5, 10)}, (), "classes run from 0 to 9"),
        ({"x": X, "label": np.array(list("abcde"))}, (), "not an array of class numbers"),
        ({"x": X, "label": OUTPUT}, (), "chooses 1 for each sample"),
        ({"x": X, "output": OUTPUT}, ("--budget", "accuracy=90%"), "the samples have no labels"),
        ({"x": X, "output": OUTPUT}, ("--best", "perplexity"), "not a language model"),
    ],
)
def test_bad_samples_are_refused_before_any_launch(orchestrate, zoo, tmp_path, arrays, flags, message):
    np.savez(tmp_path / "s.npz", **arrays)
    refused = orchestrate(zoo("sorter"), "--samples", "s.npz", *flags, "--out", "run", status=2)
    assert message in " ".join(refused.stderr.split())
    assert not (tmp_path / "run/cases").exists()


def test_quality_without_samples_and_samples_as_inputs_say_what_to_do(orchestrate, zoo, tmp_path):
    np.savez(tmp_path / "s.npz", X)
    for flags in (("--passes", "quality"), ("--budget", "agreement=99%"), ("--inputs", "s.npz")):
        assert "--samples" in orchestrate(zoo("sorter"), *flags, status=2).stderr
