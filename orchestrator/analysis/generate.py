"""First token, prefill, decode and the cache. The unit of statistics is the launch."""

from collections.abc import Iterable, Sequence
from itertools import chain, cycle

from device_agents.contract import Json
from device_agents.errors import UsageError
from orchestrator.analysis.draft import Draft
from orchestrator.analysis.timing import over_launches
from orchestrator.analysis.token_check import check_generation
from orchestrator.catalogue.result.common import OverLaunches
from orchestrator.catalogue.result.generate import Generation
from orchestrator.catalogue.warnings import Warn
from orchestrator.formats.tokenizer import TOKENIZER, load_tokenizer
from orchestrator.readings.cores import like_launches, pooled_launches
from orchestrator.readings.generate import PASS, Sample, paired_steps
from orchestrator.statistics.summaries import median, quantile

_NO_DECODING = "only one token was generated, which prefill gives"


def analyse(draft: Draft) -> None:
    folder, case = draft.folder, draft.folder.case
    draft.result["generation"] = None
    finished = [launch for launch in folder.launches(PASS) if launch.ok]
    if not (case.language and finished):
        reason = "no generate launch finished" if case.language else "it is not a language model"
        draft.unmeasured("generation", case.cannot_generate or reason)
        return
    check_generation(draft, finished[0])
    whole = [launch.result for launch in like_launches(finished)]
    turns = [launch.result for step in paired_steps(case) for launch in pooled_launches(folder.at_step(step))]
    samples = list(map(Sample.of_turns, turns) if turns else map(Sample.of_generation, whole))
    loaded = [result for result in turns if result["step"] == turns[-1]["step"]] or whole
    first = finished[0].result["generation"]

    def figure(
        name: str, values: Iterable[float | None], reason: str = "the clock did not advance"
    ) -> OverLaunches:
        if known := [value for value in values if value is not None]:
            return over_launches(draft, f"generation.{name}", known)
        draft.unmeasured(f"generation.{name}", reason)
        return {"median": None, "ci95": None, "per_launch": []}

    decode = figure("decode_tokens_per_s", (sample.decode_rate for sample in samples), _NO_DECODING)
    between = sorted(chain.from_iterable(times for sample in samples for times in sample.token_ns))
    if (step_bytes := case.language["decode_bytes"]) is None:
        draft.unmeasured(
            "generation.decode_bytes_per_s", "the file does not say which weights are the decoder's"
        )
    generation: Generation = {
        "prompt_tokens": first["prompt_tokens"],
        "depth": first["depth"],
        "token_ids": first["token_ids"],
        "text": _text(draft, first["token_ids"]),
        "convention": case.language["convention"],
        "context_tokens": case.job["language_model"]["context_tokens"],
        "prefill_calls": first["prefill_calls"],
        "kv_cache_bytes": case.language["kv_cache_bytes"],
        "ttft_ms": figure("ttft_ms", (sample.ttft_ms for sample in samples)),
        "prefill_tokens_per_s": figure("prefill_tokens_per_s", (sample.prefill_rate for sample in samples)),
        "decode_tokens_per_s": decode,
        "between_tokens_ms": {
            "p50": quantile(between, 0.5) / 1e6 if between else None,
            "p99": quantile(between, 0.99) / 1e6 if between else None,
        },
        "token_ms": _by_position(whole),
        "decode_bytes_per_s": decode["median"] * step_bytes if decode["median"] and step_bytes else None,
        "loop_share": _loop_share(whole),
        "load_ms": figure("load_ms", (result["load_ns"] / 1e6 for result in loaded)),
        "peak_rss_bytes": figure(
            "peak_rss_bytes",
            (result.get("peak_rss_bytes") for result in loaded),
            "this system does not report it",
        ),
    }
    draft.result["generation"] = generation
    if "chunk_tokens" in first:
        generation["chunk_tokens"] = first["chunk_tokens"]
    if encoder := case.language.get("encoder"):
        shares = [_encoder_share(result) for result in whole]
        # In `ab` the first token's time comes from the turns, of which the encoder has the same share.
        firsts = [sample.ttft_ms for sample in samples if sample.ttft_ms]
        generation["encoder"] = {
            "method": encoder,
            "tokens": first["encoder_tokens"],
            "ms": figure("encoder.ms", (time * share for time, share in zip(firsts, cycle(shares)))),
            "share": median(shares),
        }
    for name in ("between_tokens_ms", "decode_bytes_per_s", "loop_share") if not between else ():
        draft.unmeasured(f"generation.{name}", _NO_DECODING)
    if case.language["kv_cache_bytes"] is None:
        draft.unmeasured("generation.kv_cache_bytes", "a delegate keeps the cache to itself")
    generations = [result["generation"] for result in whole]
    if not all(one["repeatable"] and one["token_ids"] == first["token_ids"] for one in generations):
        draft.warn(
            Warn.UNREPEATABLE_TOKENS,
            "The same prompt gave other tokens when it was run again; the result has the first ones",
            "Look for state that a new prompt does not replace, or a backend whose sums change their order.",
        )


def _runs(results: Sequence[Json]) -> list[Json]:
    return [run for result in results for run in result["generation"]["runs"]]


def _encoder_share(result: Json) -> float:
    return median(run["encoder_ns"] / max(1, run["ttft_ns"]) for run in result["generation"]["runs"])


def _by_position(results: Sequence[Json]) -> list[float]:
    return [median(times) / 1e6 for times in zip(*(run["token_ns"] for run in _runs(results)), strict=True)]


def _loop_share(results: Sequence[Json]) -> float | None:
    shares = [run["loop_ns"] / total for run in _runs(results) if (total := sum(run["token_ns"]))]
    return median(shares) if shares else None


def _text(draft: Draft, token_ids: list[int]) -> str | None:
    if TOKENIZER not in draft.folder.case.attachments:
        draft.unmeasured("generation.text", "the prompt was not a text")
        return None
    try:
        tokenizer = load_tokenizer(draft.folder.attachment(TOKENIZER))
    except UsageError as error:
        draft.unmeasured("generation.text", str(error))
        return None
    return str(tokenizer.decode(token_ids, skip_special_tokens=False))
