"""Words what a run says of its results together: the best one, and the first slower build."""

from collections.abc import Iterator, Sequence

from orchestrator.catalogue.metrics import metric_named
from orchestrator.catalogue.result import Document, Result
from orchestrator.catalogue.result.ranking import Best, Bisect
from orchestrator.catalogue.units import NOT_MEASURED, significant
from orchestrator.catalogue.wording import name_of, plural, sentence
from orchestrator.report.quality import too_few

_NAMED = 4


def conclusions(document: Document) -> list[str]:
    labels = {result["id"]: result["label"] for result in document["results"]}
    said = [_best(best, labels) for best in document.get("best", ())]
    said += [] if document["comparisons"] else too_few(document["results"])
    said += _real_time_factors(document["results"])
    return [*said, *(_search(document["bisect"]) if "bisect" in document else ())]


def relative(result: Result) -> str:
    """Such as `1.52x (1.48 to 1.56)`."""
    if not (found := result.get("relative")):
        return NOT_MEASURED
    bounds = " ({:.2f} to {:.2f})".format(*found["ci95"]) if found["ci95"] else ""
    return f"{found['ratio']:.2f}x{bounds}"


def standings(document: Document) -> dict[str, list[str]]:
    """By id: `best`, `tie` and `unbeaten`, as far as each applies."""
    found: dict[str, list[str]] = {}
    for best in document.get("best", ()):
        groups = {"best": [best["winner"] or ""], "tie": best["ties"], "unbeaten": best["unbeaten"]}
        for word, names in groups.items():
            for name in filter(None, names):
                found.setdefault(name, []).append(word)
    return found


def _best(best: Best, labels: dict[str, str]) -> str:
    title = f"Best {metric_named(best['metric']).title} on {best['device']}"
    title += f" for {best['work']}" if best.get("work") else ""
    reasons = "; ".join(dict.fromkeys(best["excluded"].values()))
    if best["winner"] is None:
        return f"{title}: no result qualifies ({reasons})."
    ties = f" It ties with {_some([labels[name] for name in best['ties']])}." if best["ties"] else ""
    out = f" {plural(len(best['excluded']), 'result')} could not win: {reasons}." if reasons else ""
    return f"{title}: {labels[best['winner']]}.{ties}{out}"


def _real_time_factors(results: Sequence[Result]) -> Iterator[str]:
    """An encoder-decoder's two results add up."""
    parts: dict[object, list[Result]] = {}
    for result in filter(lambda result: "speech" in result, results):
        parts.setdefault((result["model"], result["device"], *result["variant"].items()), []).append(result)
    for both in (both for both in parts.values() if len(both) == 2):
        decoder = max(both, key=lambda result: bool(result.get("generation")))
        if generation := decoder.get("generation"):
            total = sum(one["speech"]["real_time_factor"]["median"] or 0 for one in both)
            work = (
                f"{decoder['speech']['audio_seconds']:g} s of sound and {len(generation['token_ids'])} tokens"
            )
            name = name_of(decoder).replace(f".{decoder['method']}", "", 1)
            yield f"{name}: real-time factor {significant(total)} in all, for {work}."


def _search(search: Bisect) -> Iterator[str]:
    metric = metric_named(search["metric"])
    worse = metric.judging.words[1] if metric.judging else "worse"
    bad, good, candidates = search["first_bad"], search["last_good"], search["candidates"]
    if "oldest" in search:
        yield f"Searched {plural(search['builds'], 'build')}, from {search['oldest']} to {search['newest']}."
    if search["state"] == "none":
        same = ": they are the same file" * search.get("same_file", False)
        yield f"The newest build is not {worse} than the oldest in {metric.title}{same}."
    elif bad:
        yield f"The first {worse} build in {metric.title} is {bad}, and the last good one is {good}."
        if len(candidates) > 1:
            yield f"The change may have come earlier, in a skipped build: {_some(candidates[:-1])}."
        if search["state"] == "found":
            yield (
                "A fresh comparison of the two confirms it."
                if search["confirmed"]
                else "A fresh comparison of the two does not confirm it: the change may have crept in."
            )
    elif candidates:
        yield f"The first {worse} build in {metric.title} is after {good}, among: {_some(candidates)}."
    if search["reason"]:
        advice = (
            " Give more --samples."
            if metric.over_samples
            else " Raise --time-budget, or use a quieter device."
        )
        advice *= search["state"] == "undecided"
        yield sentence(f"There is no final answer: {search['reason']}") + advice
    for name, why in list(search["skipped"].items())[:_NAMED]:
        yield sentence(f"Skipped {name}: {why}")
    if (more := len(search["skipped"]) - _NAMED) > 0:
        yield f"{plural(more, 'more skipped build')} and their reasons are in --json."


def _some(names: Sequence[str]) -> str:
    more = len(names) - _NAMED
    return "; ".join(names[:_NAMED]) + (f"; and {more} more" if more > 0 else "")
