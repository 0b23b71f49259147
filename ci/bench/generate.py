"""Language models: a real one from its Hub name to a report, its rates beside those of ExecuTorch's own LLM
runner, and how well `ab` finds 3% more decode work.

The first export takes about eight processor minutes. The verdicts' targets count in hundreds of trials.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

from common import ORCHESTRATE, report
from tokenizers import Tokenizer

from tests.support.zoo import model_path

HUB_MODEL = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"
STORY = "Once upon a time, in a small village by the sea, there lived an old fisherman and his wife. "
PROMPT_TOKENS, GENERATED_TOKENS = 128, 64
RATES = ("prefill", "decode")
FIGURES = ("ttft", "prefill_rate", "decode_rate")


def orchestrate(*words):
    with tempfile.TemporaryDirectory() as out:
        command = [*ORCHESTRATE, *map(str, words), "--out", out, "--json"]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode not in (0, 3) or not Path(out, "report.html").is_file():
            sys.exit(f"orchestrate exited with {done.returncode}:\n{done.stderr}{done.stdout[:3000]}")
    return json.loads(done.stdout)


def default_run(model):
    start = time.monotonic()
    [result] = orchestrate(model)["results"]
    generation, correctness = result["generation"], result["correctness"]
    print(
        f"{model.stat().st_size / 1e6:.0f} MB, to a report with no flag in {time.monotonic() - start:.0f} s"
    )
    for name in ("ttft_ms", "prefill_tokens_per_s", "decode_tokens_per_s", "load_ms", "peak_rss_bytes"):
        print(f"  {name}: {generation[name]['median']:.4g}, within {generation[name]['ci95']}")
    for name in ("between_tokens_ms", "kv_cache_bytes", "decode_bytes_per_s"):
        print(f"  {name}: {generation[name]}")
    print(f"  output check: {correctness['status']}, at {correctness['sqnr_db']:.1f} dB")
    return [report("the loop's own cost", 100 * generation["loop_share"], at_most=1, unit="%")]


def cpus_for(threads):
    """Both runners get the same ones: those of a shared machine differ in speed from moment to moment."""
    return ",".join(map(str, sorted(os.sched_getaffinity(0))[-threads:]))


@contextmanager
def stock_runner(model, threads, blas, prompt):
    """Yields a function that generates once, and returns the two rates as that runner reckons them."""
    script = Path(__file__).with_name("stock_llm_runner.py")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(
        ["taskset", "-c", cpus_for(threads), sys.executable, script, model, str(threads), blas, prompt],
        text=True,
        **pipes,
    ) as stock:

        def generate():
            print(GENERATED_TOKENS, file=stock.stdin, flush=True)
            stats = json.loads(stock.stdout.readline())
            assert (stats["prompt_tokens"], stats["generated_tokens"]) == (
                PROMPT_TOKENS,
                GENERATED_TOKENS - 1,
            )
            return [stats[f"{name}_token_per_sec"] for name in RATES]

        generate()  # loads the model, and warms up
        yield generate


def against_stock_runner(model, threads, rounds):
    tokenizer = Tokenizer.from_file(str(model.with_suffix(".tokenizer.json")))
    prompt = tokenizer.decode(tokenizer.encode(STORY * 10).ids[:PROMPT_TOKENS])
    flags = ("--passes", "generate", "--launches", 1, "--iterations", 1, "--threads", threads)
    flags += ("--cpus", cpus_for(threads), "--prompt", prompt, "--executorch", version("executorch"))

    def ours():
        generation = orchestrate(model, *flags)["results"][0]["generation"]
        return [generation[f"{name}_tokens_per_s"]["median"] for name in RATES]

    with (
        stock_runner(model, threads, "own", prompt) as own,
        stock_runner(model, threads, "torch", prompt) as borrowing,
    ):
        sides = (own, ours, borrowing)
        taken = [
            {side: side() for side in (sides if number % 2 else sides[::-1])} for number in range(rounds)
        ]
    met = []
    for index, name in enumerate(RATES):
        alike, unlike = (
            statistics.median(rates[ours][index] / rates[theirs][index] for rates in taken)
            for theirs in (own, borrowing)
        )
        met.append(
            report(f"{name} rate on {threads} thread(s), ours / ExecuTorch's runner", alike, at_least=0.98)
        )
        rate = statistics.median(rates[ours][index] for rates in taken)
        low, _, high = statistics.quantiles(rates[ours][index] / rates[own][index] for rates in taken)
        print(f"       half of the rounds lay between {low:.3f}x and {high:.3f}x")
        print(f"       {rate:.0f} tok/s; against that runner when it borrows PyTorch's BLAS: {unlike:.3f}x")
    return met


def verdicts(trials, first_seed, seconds):
    model, heavier = model_path("decode_100"), model_path("decode_103")

    def compare(new, seed):
        flags = ("--passes", "generate", "--threads", 1, "--seed", seed)
        flags += ("--time-budget", seconds) if seconds else ()
        found = orchestrate("ab", model, new, *flags)
        return {entry["metric"]: entry for entry in found["comparisons"]}

    counts, ratios, start = Counter(), [], time.monotonic()
    for seed in range(first_seed, first_seed + trials):
        unchanged, changed = compare(model, seed), compare(heavier, seed)["decode_rate"]
        said = [unchanged[name]["verdict"] for name in FIGURES]
        counts.update(false=bool({"faster", "slower"} & set(said)), found=changed["verdict"] == "slower")
        ratios.append(changed["ratio"])
        print(
            f"#{seed}: itself {'/'.join(said)}, +3% {changed['verdict']} ({changed['ratio']:.3f})", flush=True
        )
    print(f"{trials} trials at {changed['base']['value']:.0f} tok/s, in {time.monotonic() - start:.0f} s")
    print(f"With 3% more work, the median ratio of decode rates was {statistics.median(ratios):.3f}")
    return [
        report(
            "trials with a false verdict on any of the three figures",
            100 * counts["false"] / trials,
            at_most=1,
            unit="%",
        ),
        report("3% more decode work called slower", 100 * counts["found"] / trials, at_least=90, unit="%"),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--rounds", type=int, default=21, help="against ExecuTorch's runner; 0 skips the real model"
    )
    parser.add_argument("--trials", type=int, default=100, help="of the verdicts; 0 skips them")
    parser.add_argument("--seed", type=int, default=1, help="of the first trial")
    parser.add_argument("--seconds", type=float, help="a shorter --time-budget for each comparison")
    args = parser.parse_args()
    met = []
    if args.rounds:
        with tempfile.TemporaryDirectory() as folder:
            model = Path(folder, "smollm2.pte")
            subprocess.run(
                [*ORCHESTRATE, "export", HUB_MODEL, "--quantize", "8da4w", "-o", model], check=True
            )
            met += default_run(model)
            for threads in (1, 2):
                met += against_stock_runner(model, threads, args.rounds)
    if args.trials:
        met += verdicts(args.trials, args.seed, args.seconds)
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
