"""Words a result's quality, for every format."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import combinations

from orchestrator.catalogue.figures import lookup
from orchestrator.catalogue.metrics import METRICS, SQNR, Metric, metric_named
from orchestrator.catalogue.result import Result
from orchestrator.catalogue.result.quality import ModuleHarm, Quality, WorstSample
from orchestrator.catalogue.text import printable
from orchestrator.catalogue.wording import plural
from orchestrator.storage.derived import kept_at

QUALITY_METRICS = [metric for metric in METRICS if metric.over_samples]
_REFERENCES = {
    "eager": " against eager PyTorch",
    "file": " against the file's outputs",
    "base": " against the base",
    None: ", with no reference",
}
_SHARES = ("agreement", "accuracy")
_NAMED_WORST = 3


def basis(quality: Quality) -> str:
    """Such as `40 samples against eager PyTorch`."""
    counted = plural(quality["samples"], "sample")
    if quality["tokens"]:
        counted = f"{plural(quality['tokens'], 'token')} in {plural(quality['samples'], 'passage')}"
    return counted + _REFERENCES[quality["reference"]]


def references_own(quality: Quality) -> str | None:
    for name in ("accuracy", "perplexity"):
        if (value := lookup(quality, f"reference_{name}")) is not None:
            return f"the reference's own {name} is {metric_named(name).unit.show(value)}"
    return None


def worst(quality: Quality, private: bool = False) -> str | None:
    """A sample's name is the user's own, so only `private` text has it, and only where the cache does."""
    names: list[str] = []
    if private and quality["names"]:
        with suppress(OSError, ValueError):
            names = json.loads(kept_at(quality["names"], ".json").read_bytes())
    told = (
        f"{names[one['index']] if names else 'index ' + str(one['index'])} ({_fault(one)})"
        for one in quality["worst_figures"][:_NAMED_WORST]
    )
    return "; ".join(told) or None


def _fault(sample: WorstSample) -> str:
    facts = []
    for metric in QUALITY_METRICS:
        value = lookup(sample, metric.name)
        if metric.name in _SHARES and value == 0:
            facts.append("disagrees" if metric.name == "agreement" else "wrong class")
        elif value is not None and not (metric.name in _SHARES and value == 1):
            facts.append(f"{metric.title} {metric.unit.show(value)}")
    return ", ".join(facts[:2]) or "NaN or infinity"


def summary(result: Result) -> str | None:
    if not (quality := result.get("quality")):
        return None
    named = worst(quality)
    advice = " ".join(filter(None, (lookup(quality, "advice.text"), flag(quality))))
    facts = "; ".join(filter(None, (basis(quality), references_own(quality))))
    parted = quality["first_difference"]["text"] if "first_difference" in quality else None
    return " ".join(filter(None, (f"{facts}.", named and f"The worst: {named}.", parted, advice)))


def too_few(results: Sequence[Result]) -> Iterator[str]:
    """Once, if results of one model and device have figures that their samples cannot tell apart."""
    groups: dict[object, list[Result]] = {}
    for result in (result for result in results if result.get("quality")):
        groups.setdefault((result["device"], lookup(result, "quality.identity")), []).append(result)
    unclear = {
        metric.title: lookup(one, "quality.samples")
        for group in groups.values()
        for one, other in combinations(group, 2)
        for metric in QUALITY_METRICS
        if _is_unclear(metric, one, other)
    }
    if unclear:
        samples, titles = plural(min(unclear.values()), "sample"), " or ".join(unclear)
        yield f"With {samples}, there are too few to tell some of these results apart by {titles}."


def _is_unclear(metric: Metric, one: Result, other: Result) -> bool:
    if None in (metric.of(one), metric.of(other)) or one["hashes"]["model"] == other["hashes"]["model"]:
        return False
    first, second = metric.interval(one), metric.interval(other)
    if not (first and second):
        return True
    wide = max(first[1] - first[0], second[1] - second[0]) > (metric.judging.floor if metric.judging else 0)
    # Perplexity's interval is mostly the text's, which both share.
    return metric.name != "perplexity" and wide and first[0] <= second[1] and second[0] <= first[1]


def alone(module: ModuleHarm) -> str:
    """The final output's figure, with only this module quantized."""
    if module["kl_divergence"] is not None:
        return f"KL {metric_named('kl_divergence').unit.show(module['kl_divergence'])}"
    return SQNR.unit.show(module["sqnr_db"])


def flag(quality: Quality) -> str | None:
    advice = quality["advice"]
    return printable(advice["flag"]) if advice and advice["flag"] else None
