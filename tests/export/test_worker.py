"""Each form of spec, backend and precision, exported for real."""

import json
import re
import shutil

import numpy as np
import pytest
from tokenizers import Tokenizer

from orchestrator.formats.language_model import recognise
from orchestrator.formats.pte import check_program, read_program
from tests.support.export_fixtures import checkpoints, metadata, report

pytestmark = pytest.mark.xdist_group("export_worker")

NETS = """
import torch
from safetensors.torch import load_file
from torch import nn

def linear():
    return nn.Linear(8, 4), torch.randn(2, 8)

class Stateful(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", load_file("text/model.safetensors")["embeddings.LayerNorm.weight"])

    def forward(self, x, count, *, offset):
        x.add_(1)
        self.total.add_(1)
        return {"sum": x * count + self.total, "best": offset.argmax()}

def stateful():
    return Stateful(), (torch.randn(16), 3), {"offset": torch.randn(5)}

class Branching(nn.Module):
    def forward(self, x):
        return x if x.sum() > 0 else -x

def branching():
    return Branching(), (torch.randn(2),)

def bad_shape():
    return nn.Linear(8, 4), (torch.randn(2, 7),)

def no_inputs():
    return nn.ReLU()

class Cached(nn.Module):
    def __init__(self):
        super().__init__()
        self.project = nn.Linear(8, 8)
        self.register_buffer("keys", torch.zeros(4, 8))

    def forward(self, x, position):
        earlier = self.keys.sum(0)
        self.keys.index_copy_(0, position, self.project(x))
        return self.keys - earlier

def cached():
    return Cached(), (torch.randn(1, 8), torch.tensor([2]))

def vocoder():
    features = nn.Linear(4, 1)(torch.randn(1, 2, 4)).expand(1, 2, 8)
    return nn.utils.weight_norm(nn.Conv1d(2, 2, 3)), features

def wide():
    return nn.Linear(64, 8), torch.randn(2, 64)

class Refused(nn.Linear):
    def forward(self, x):
        return torch.add(super().forward(x).erf(), x, alpha=2)

def refused():
    return nn.Sequential(Refused(8, 8)), torch.randn(2, 8)

class Attending(nn.Module):
    def __init__(self):
        super().__init__()
        self.positions = nn.Parameter(torch.randn(1, 2, 9, 8))

    def forward(self, x):
        x = x + nn.functional.interpolate(self.positions, x.shape[2:], mode="bicubic")
        return nn.functional.scaled_dot_product_attention(x, x * 2.0, x + 1.0, is_causal=True)

def attending(shape=(1, 2, 9, 8)):
    return Attending(), torch.randn(shape)
"""
RUN_HERE = [
    "nets.py:stateful portable fp32",
    "package.nets:linear xnnpack fp16",
    "rows.pt2 xnnpack fp32",
    "hf:image xnnpack int8",
    "hf:text xnnpack int8",
    "nets.py:cached xnnpack int8",
    "nets.py:vocoder portable fp32",
]
# With the least SQNR of their first logits.
LANGUAGE_MODELS = {"hf:llama xnnpack fp32": 80, "hf:gpt2 xnnpack int8": 20, "hf:llama xnnpack 8da4w": 5}
# With the class and the input that each must get.
HUB_KINDS = {
    "hf:backbone xnnpack fp32": ("Dinov2Model", [1, 3, 28, 28]),
    "hf:detector xnnpack fp32": ("DetrForObjectDetection", [1, 3, 24, 32]),
    "hf:wav2vec2 xnnpack fp32 1x2000": ("Wav2Vec2ForCTC", [1, 2000]),
    "hf:whisper xnnpack fp32": ("WhisperForConditionalGeneration", [1, 80, 100]),
    "hf:t5 xnnpack fp32 1x9": ("T5ForConditionalGeneration", [1, 9]),
    "hf:headless portable fp32 1x3x16x16": ("ResNetForImageClassification", [1, 3, 16, 16]),
}
ATTENDING = "nets.py:attending xnnpack fp32 1x2x5x8"
CALIBRATED = "nets.py:wide xnnpack int8 - samples.npz"
FOUR_BITS = "nets.py:wide xnnpack 8da4w"
REFUSED = "nets.py:refused xnnpack fp32"
OTHER_PLATFORMS = {
    "nets.py:linear vulkan fp16": "VulkanBackend",
    "nets.py:linear coreml fp16": "CoreMLBackend",
}
FAILURES = {
    "nets.py:branching xnnpack fp32": r"torch.export failed at .*nets.py:24: .*data-dependent",
    "nets.py:bad_shape xnnpack fp32": "eager PyTorch failed: .*cannot be multiplied",
    "nets.py:no_inputs xnnpack fp32": r"no_inputs\(\) returned ReLU",
    "nets.py:linaer xnnpack fp32": "Did you mean `linear`",
    "absent.nets:linear xnnpack fp32": "No module named 'absent'",
    "nets.py:linear xnnpack 8da4w": "a multiple of 32",
    "hf:bloom xnnpack fp32": "a bloom model needs more than causal attention",
    "hf:capped xnnpack fp32": "a gemma2 model needs more than causal attention",
    "hf:backbone xnnpack fp32 3x28": "Its usual one is 1x3x28x28",
    "nets.py:linear xnnpack fp32 4x8": r"linear\(\) takes no `shape`",
    "nets.py:linear xnnpack int8 - samples.npz": "`input` in .* has shape 6x64.* takes float32 2x8",
    "hf:llama xnnpack fp16": "in fp32, int8 or 8da4w",
}


@pytest.fixture(scope="module")
def exports(exports_of, zoo):
    llama = zoo("hub_language_model").with_name("llama")
    capped = json.loads((llama / "config.json").read_text()) | {"model_type": "gemma2"}
    kinds = ("backbone", "detector", "wav2vec2", "whisper", "t5", "headless")
    return exports_of(
        {
            "nets.py": NETS,
            "package/nets.py": NETS,
            "rows.pt2": zoo("doubled_rows").with_suffix(".pt2"),
            "samples.npz": zoo("hub_kinds").with_name("samples.npz"),
            **checkpoints("hub_folders", "image", "text"),
            **checkpoints("hub_language_model", "llama", "gpt2", "bloom"),
            **checkpoints("hub_kinds", *kinds),
            "capped": llama,
            "capped/config.json": json.dumps(capped),
        }
    )


def sqnr(output, work):
    expected = np.load(work / "model.outputs.npz")["arr_0"]
    return 10 * np.log10((expected**2).sum() / max(((output - expected) ** 2).sum(), 1e-30))


@pytest.mark.parametrize("case", RUN_HERE)
def test_the_export_gives_eager_pytorchs_outputs(case, exports, orchestrate):
    assert "error" not in report(exports[case])
    flags = ("--passes", "timing", "--launches", 1, "--iterations", 3, "--json")
    [result] = json.loads(orchestrate(exports[case] / "model.pte", *flags).stdout)["results"]
    _, backend, precision = case.split()
    export, correctness = result["export"], result["correctness"]
    assert (export["backend"], export["quantization"] or export["dtype"]) == (backend, precision)
    assert (export["delegated_share"] > 0) == (backend == "xnnpack")
    assert (correctness["status"], correctness["inputs"]) == ("passed", "export")
    assert (correctness["max_abs_error"] > 1e-5) == (precision != "fp32")


def results_of(orchestrate, work, *flags, **options):
    flags = ("--passes=timing,generate", "--launches=2", "--iterations=2", "--warmup=1", "--json", *flags)
    return json.loads(orchestrate(work / "model.pte", *flags, **options).stdout)["results"]


@pytest.mark.parametrize("case", HUB_KINDS)
def test_a_checkpoint_is_its_own_class_at_its_processors_size(case, exports, orchestrate):
    export = metadata(exports[case])
    assert (export["architecture"], export["input_shapes"][0]) == HUB_KINDS[case]
    assert bool(export["missing_weights"]) == ("headless" in case)
    if "xnnpack" in case:
        assert export["recipe"]["constants_folded"] and export["delegated_share"] > 0.75
        assert not [name for name in export["undelegated"] if re.search("where|any|upsample|expand", name)]
    results = results_of(orchestrate, exports[case])
    assert {result["correctness"]["status"] for result in results} == {"passed"}
    assert ("missing_weights" in [one["code"] for one in results[0]["warnings"]]) == ("headless" in case)
    if "audio_seconds" in export:
        speech, seconds = results[0]["speech"], 1 if "whisper" in case else 10
        assert speech["real_time_factor"]["median"] == pytest.approx(
            results[0]["latency_ms"]["median"] / 1000 / seconds
        )


@pytest.mark.parametrize("case", ["hf:whisper xnnpack fp32", "hf:t5 xnnpack fp32 1x9"])
def test_a_decoder_generates_from_its_encoders_output_in_every_pass(case, exports, orchestrate):
    flags = ("--passes=timing,generate,trace,memory", "--generate-tokens=12", "--out=run")
    encoder, decoder = results_of(orchestrate, exports[case], *flags)
    eager = metadata(exports[case])["generation"]["token_ids"]
    assert (encoder["method"], encoder.get("generation"), decoder["method"]) == ("encoder", None, "decoder")
    assert decoder["generation"]["token_ids"] == eager[:12] and decoder["correctness"]["sqnr_db"] > 80
    assert decoder["profile"]["by_module"] and decoder["memory"]["peak_heap_bytes"] > 0
    assert ("real-time factor" in orchestrate("report", "run").stdout) == ("whisper" in case)


def test_a_functions_attention_and_constants_leave_nothing_to_cpu_kernels(exports, orchestrate):
    export = metadata(exports[ATTENDING])
    assert (export["input_shapes"], export["undelegated"], export["delegate_calls"]) == (
        [[1, 2, 5, 8]],
        {},
        1,
    )
    assert results_of(orchestrate, exports[ATTENDING])[0]["correctness"]["status"] == "passed"


def test_every_calibration_sample_counts_and_the_first_is_the_input(exports, run_job):
    work = exports[CALIBRATED]
    samples = np.load(work.parent / "samples.npz")["input"]
    assert metadata(work)["calibration_samples"] == 3
    assert np.array_equal(np.load(work / "model.inputs.npz")["arr_0"], samples[:2])
    small, large = (run_job(work / "model.pte", tensors=[samples[:2] * scale]).output() for scale in (1, 6))
    assert large.std() > 5 * small.std()  # ranges that were set by the first sample alone would clip it


def test_only_the_export_command_wants_an_etrecord(exports):
    assert metadata(exports[REFUSED]) and not (exports[REFUSED] / "model.etrecord").exists()


def profile_without_the_etrecord(orchestrate, work, folder):
    for name in ("model.pte", "model.origins.json"):
        shutil.copy(work / name, folder)
    done = orchestrate("model.pte", "--passes=trace", "--iterations=3", "--json")
    return json.loads(done.stdout)["results"][0]["profile"]


def test_each_fallback_has_its_operator_module_and_reason(exports, orchestrate, tmp_path):
    causes = profile_without_the_etrecord(orchestrate, exports[REFUSED], tmp_path)["fallback_causes"]
    assert {(cause["torch_op"], cause["module"], *cause["refusals"]) for cause in causes} == {
        ("erf", "0", "XNNPACK has no such operator"),
        ("add", "0", "Add node doesn't support alpha != 1"),
    }


def test_a_hub_models_modules_are_named_as_in_its_checkpoint(exports, orchestrate, tmp_path):
    profile = profile_without_the_etrecord(orchestrate, exports["hf:text xnnpack int8"], tmp_path)
    assert "encoder.layer.0.attention.self.query" in {row["module"] for row in profile["by_module"]}


def test_transformers_are_quantized_dynamically(exports):
    schemes = [
        metadata(exports[f"hf:{name} xnnpack int8"])["quantization_scheme"] for name in ("image", "text")
    ]
    assert schemes == ["static", "dynamic"]


@pytest.mark.parametrize(("case", "least_sqnr"), LANGUAGE_MODELS.items())
def test_a_language_model_generates_as_eager_pytorch_does(case, least_sqnr, exports, run_job):
    model, eager = exports[case] / "model.pte", metadata(exports[case])["generation"]
    found = recognise(read_program(model))
    assert (found.context_tokens, found.chunk_tokens) == (48, 47) and found.kv_cache_bytes > 0
    job = {"pass": "generate", "language_model": found.job(), "prompt_ids": eager["prompt_ids"]}
    ran = run_job(model, generate_tokens=len(eager["token_ids"]), iterations=1, **job)
    exact = case.endswith("fp32")
    assert least_sqnr < sqnr(ran.output(), exports[case]) < (np.inf if exact else 60)
    assert not exact or (
        ran.result["generation"]["token_ids"] == eager["token_ids"] and len(eager["token_ids"]) > 8
    )


def test_the_tokenizer_is_stored_where_the_checkpoint_has_one(exports):
    llama, gpt2 = exports["hf:llama xnnpack fp32"], exports["hf:gpt2 xnnpack int8"]
    tokenizer = Tokenizer.from_file(str(llama / "model.tokenizer.json"))
    assert tokenizer.decode(metadata(llama)["generation"]["prompt_ids"]).startswith("Once upon a time")
    assert not metadata(gpt2)["tokenizer"] and not (gpt2 / "model.tokenizer.json").exists()


def test_any_module_with_linear_layers_takes_four_bits(exports, run_job):
    work = exports[FOUR_BITS]
    assert metadata(work)["quantization"] == "8da4w"
    ran = run_job(work / "model.pte", tensors=np.load(work / "model.inputs.npz").values())
    assert 15 < sqnr(ran.output(), work) < 35


@pytest.mark.parametrize(
    ("case", "names"),
    [
        ("nets.py:stateful portable fp32", ["x", "offset"]),
        ("package.nets:linear xnnpack fp16", ["input"]),
        ("nets.py:cached xnnpack int8", ["x", "position"]),
        ("rows.pt2 xnnpack fp32", ["rows"]),
        ("hf:text xnnpack int8", ["input_ids", "attention_mask"]),
    ],
)
def test_the_tensor_arguments_are_named_in_order(case, names, exports):
    assert metadata(exports[case])["input_names"] == names


@pytest.mark.parametrize(("case", "backend"), OTHER_PLATFORMS.items())
def test_backends_of_other_platforms(case, backend, exports):
    assert "error" not in report(exports[case])
    assert check_program(exports[case] / "model.pte").backends == (backend,)


def test_the_files_that_a_model_came_from_are_noted(exports):
    def files(case):
        return report(exports[case])["read"]["files"].keys()

    assert {"nets.py", "text/model.safetensors"} <= files(RUN_HERE[0])
    assert "package/nets.py" in files(RUN_HERE[1])
    assert files("hf:text xnnpack int8") == {"text/config.json", "text/model.safetensors"}


@pytest.mark.parametrize(("case", "cause"), FAILURES.items())
def test_a_failure_names_its_real_cause(case, cause, exports):
    assert re.search(cause, " ".join(report(exports[case]).values()))
