"""Language models that see, hear or carry adapters."""

import json
import shutil

import pytest
from PIL import Image

from orchestrator.plan.request import Request
from tests.report.test_schema import check
from tests.support.generating import GENERATE, ONCE, eager, eager_prompt, results
from tests.support.synthetic_launches import codes


def its_source(model):
    picture = model.with_name("picture.png")
    return f"--image={picture}" if picture.exists() else f"--inputs={model.with_name('sound.npz')}"


def cases(model, **settings):
    return Request([str(model)], settings).plan([]).cases


@pytest.mark.parametrize(
    ("name", "encoder", "tokens", "convention"),
    [
        ("vlm_executorch", "vision_encoder", 6, "executorch"),
        ("vlm_optimum", "vision_encoder", 6, "optimum"),
        ("alm_optimum", "audio_encoder", 6, "optimum"),
        ("whisper_optimum", "encoder", 0, "optimum"),
    ],
)
def test_the_tokens_are_eager_pytorchs_and_the_first_includes_the_encoder(
    orchestrate, zoo, tmp_path, name, encoder, tokens, convention
):
    model = zoo(name)
    done = orchestrate(model, *ONCE, *eager_prompt(model), its_source(model), "--out=run")
    check(json.loads(done.stdout))
    [result] = results(done)
    generation, part = result["generation"], result["generation"]["encoder"]
    assert generation["token_ids"] == eager(model)["token_ids"]
    assert (part["method"], part["tokens"], generation["convention"]) == (encoder, tokens, convention)
    assert 0 < part["ms"]["median"] < generation["ttft_ms"]["median"]
    assert not {"generated_inputs", "shorter_chunks"} & set(codes(result))
    [launch] = (tmp_path / "run").rglob("generate-000/result.json")
    runs = json.loads(launch.read_text())["generation"]["runs"]
    assert all(run["ttft_ns"] >= run["encoder_ns"] + run["prefill_ns"] for run in runs)


def test_every_default_pass_runs_on_the_encoder_and_the_decoder(orchestrate, zoo, tmp_path):
    said = orchestrate(
        zoo("vlm_optimum"), "--launches=1", "--iterations=2", "--threads=1", "--out=run"
    ).stdout
    encoder, decoder = json.loads((tmp_path / "run/result.json").read_text())["results"]
    assert (encoder["method"], decoder["method"]) == ("vision_encoder", "text_decoder")
    generation = decoder["generation"]
    assert generation["prompt_tokens"] + len(generation["token_ids"]) + 6 == generation["context_tokens"]
    assert decoder["prefill"]["profile"] and decoder["memory"]["peak_heap_bytes"] > 0
    assert "includes vision_encoder" in said and "--image" in said


def test_ab_judges_the_first_token_with_the_encoder_and_the_prefill_without(orchestrate, zoo):
    done = orchestrate("ab", zoo("vlm_optimum"), zoo("vlm_executorch"), *GENERATE, "--json", status=(0, 3))
    comparisons = {one["metric"]: one for one in json.loads(done.stdout)["comparisons"]}
    assert all(comparisons[name]["ci95"] for name in ("ttft", "prefill_rate", "decode_rate"))
    for generation in (one["generation"] for one in results(done)):
        assert 0 < generation["encoder"]["ms"]["median"] < generation["ttft_ms"]["median"]


def test_the_picture_goes_where_the_prompt_marks_it(zoo):
    for marked in ((4, 5, 95, 6), (4, 5, *[95] * 6, 6)):
        job = cases(zoo("vlm_optimum"), prompt_ids=marked)[-1].job
        assert (job["prompt_ids"], job["encoder_at"]) == ([4, 5, 6], 2)


def test_the_defaults_are_one_clip_and_the_decoders_start_token(zoo):
    assert cases(zoo("alm_optimum"))[-1].job["encoder_inputs"] == [{"shape": [1, 6, 8]}]
    encoder, decoder = cases(zoo("whisper_optimum"))
    assert (encoder.method, decoder.job["prompt_ids"]) == ("encoder", [7])


def test_a_photo_is_turned_upright_and_stays_out_of_the_run_folder(zoo, tmp_path):
    model = zoo("vlm_executorch")
    turned, tags = Image.open(model.with_name("picture.png")).rotate(90).convert("RGBA"), Image.Exif()
    tags[0x0112] = 6  # to be shown a quarter turn to the right
    turned.save(tmp_path / "turned.png", exif=tags)
    plain, photo = (
        cases(model, image=str(path)) for path in (model.with_name("picture.png"), tmp_path / "turned.png")
    )
    assert {case.files["input.0"].sha256 for case in (*plain, *photo)} == {plain[0].files["input.0"].sha256}
    assert not any(case.attachments for case in photo)


@pytest.mark.parametrize(
    ("name", "flags", "said"),
    [
        ("vlm_optimum", ("--image=notes.txt",), "Cannot read the picture"),
        ("llm_optimum", ("--image=picture.png",), "is for a model that generates from a `vision_encoder`"),
        ("vlm_optimum", ("--prompt-tokens=42",), "of which the encoder fills 6"),
        ("vlm_optimum", ("--prompt-ids=95,3,95",), "several places"),
    ],
)
def test_what_does_not_fit_is_refused(orchestrate, zoo, tmp_path, name, flags, said):
    (tmp_path / "notes.txt").write_text("no picture")
    shutil.copy(zoo("vlm_optimum").with_name("picture.png"), tmp_path)
    assert said in " ".join(orchestrate(zoo(name), *flags, status=2).stderr.split())


def test_each_adapter_generates_and_ab_gives_its_cost(orchestrate, zoo):
    model = zoo("llm_adapters")
    assert [case.method for case in cases(model) if case.language] == ["base_forward", "lora_forward"]
    flags = ("--new-method=lora_forward", *GENERATE, *eager_prompt(model), "--json")
    document = json.loads(orchestrate("ab", model, *flags, status=(0, 3)).stdout)
    base, new = document["results"]
    assert (base["method"], new["method"]) == ("base_forward", "lora_forward")
    assert base["generation"]["token_ids"] != new["generation"]["token_ids"] == eager(model)["token_ids"]
    assert next(one for one in document["comparisons"] if one["metric"] == "decode_rate")["ratio"] > 0
