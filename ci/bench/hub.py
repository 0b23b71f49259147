"""Models from the Hub, each from its name to a passed output check, against eager PyTorch on one thread.

It needs the `timm` extra, and takes a few minutes for each model that is not in the cache.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
import torch
import transformers
from common import ORCHESTRATE, median_ratio, report

MODELS = (
    "microsoft/resnet-50",
    "timm/resnet18.a1_in1k",
    "google/vit-base-patch16-224",
    "facebook/dinov2-small",
    "facebook/detr-resnet-50",
    "sentence-transformers/all-MiniLM-L6-v2",
    "openai/whisper-tiny",
    "facebook/wav2vec2-base-960h",
    "google-t5/t5-small",
)
CORE = max(os.sched_getaffinity(0))
INFERENCES = 3


def run(*words):
    with tempfile.TemporaryDirectory() as out:
        command = [*ORCHESTRATE, *map(str, words), "--threads=1", f"--cpus={CORE}", f"--out={out}", "--json"]
        done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        if not done.stdout:
            sys.exit(f"`orchestrate {words[0]}` exited with {done.returncode}")
        model = json.loads(Path(out, "plan.json").read_text())["cases"][0]["files"]["model"]["path"]
    return json.loads(done.stdout)["results"], Path(model)


def eager_timer(name, result, file):
    """The checkpoint as transformers runs it by default, with its own choice of attention."""
    export = result["export"]
    model = getattr(transformers, export["architecture"]).from_pretrained(name).eval()
    arrays = map(torch.from_numpy, np.load(file.with_suffix(".inputs.npz")).values())
    inputs = dict(zip(export["input_names"], arrays, strict=True))
    if result["method"] == "forward":
        return lambda: timed(lambda: model(**inputs))
    if result["method"] == "encoder":
        return lambda: timed(lambda: model.get_encoder()(**inputs))
    hidden, token = model.get_encoder()(**inputs), torch.tensor([export["generation"]["prompt_ids"][:1]])

    def decode():
        cache = transformers.EncoderDecoderCache(transformers.DynamicCache(), transformers.DynamicCache())
        return timed(
            lambda: model(encoder_outputs=hidden, decoder_input_ids=token, past_key_values=cache), 63
        )

    return decode


def timed(call, count=INFERENCES):
    call()
    times = []
    for _ in range(count):
        start = time.perf_counter()
        call()
        times.append((time.perf_counter() - start) * 1000)
    return median(times)


def own_timer(result, file, seen):
    decodes = result["method"] == "decoder"
    flags = (f"--method={result['method']}", "--launches=1", f"--iterations={INFERENCES}", "--warmup=0")

    def measure():
        [one], _ = run(file, *flags, "--passes=generate" if decodes else "--passes=timing")
        seen.append(one["generation"]["between_tokens_ms"]["p50"] if decodes else one["latency_ms"]["median"])
        return seen[-1]

    return measure


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=MODELS)
    parser.add_argument("--rounds", type=int, default=5)
    args, met = parser.parse_args(), []
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    for name in args.models:
        results, file = run(f"hf:{name}", "--passes=timing,generate,trace", "--launches=1", "--time-budget=1")
        os.sched_setaffinity(0, [CORE])
        for result in results:
            export, check, times = result["export"], result["correctness"], []
            ratio = median_ratio(own_timer(result, file, times), eager_timer(name, result, file), args.rounds)
            print(
                f"{result['label']}: {export['architecture']} on {export['input_shapes'][0]}, "
                f"{median(times):.4g} ms, output check {check['status']} at {check['sqnr_db']:.0f} dB"
            )
            met += [
                check["status"] == "passed",
                report("  delegated", 100 * result["profile"]["delegated_share"], at_least=80, unit="%"),
                report("  against eager PyTorch", ratio, at_most=1.25),
            ]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
