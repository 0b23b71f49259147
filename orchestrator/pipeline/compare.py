"""`compare`: finds each new result's base, and gives the new run's document with the comparisons."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from orchestrator.analysis.verdicts.matching import partners
from orchestrator.analysis.verdicts.outputs import Measured
from orchestrator.analysis.verdicts.unpaired import Match, compare_results
from orchestrator.catalogue.answer import answer
from orchestrator.catalogue.conditions import conditions_of, doubts, mismatch
from orchestrator.catalogue.metrics import LATENCY
from orchestrator.catalogue.result import Document, Result
from orchestrator.catalogue.thresholds import Asked
from orchestrator.catalogue.warnings import Warn
from orchestrator.pipeline.documents import current_document
from orchestrator.publish.fetch import Candidate, candidates, open_run
from orchestrator.runfolder import RunFolder

MOST_RUNS_BACK = 30
_SOUND, _UNLIKE, _FAILED = range(3)


@dataclass(frozen=True)
class _Opened:
    folder: RunFolder
    document: Document

    @classmethod
    def of(cls, folder: RunFolder) -> "_Opened":
        return cls(folder, current_document(folder))

    def measured(self) -> dict[str, Measured]:
        cases = {case.id: case for case in self.folder.plan.cases}
        return {one["id"]: (one, self.folder.of(cases[one["id"]])) for one in self.document["results"]}


@dataclass(frozen=True)
class _Base:
    flaw: int
    measured: Measured
    document: Document


def compare(base_location: str, new_location: str, thresholds: Asked, drift: float) -> Document:
    new = _Opened.of(open_run(new_location))
    runs = islice(candidates(base_location, other_than=new.document["run_id"]), MOST_RUNS_BACK)
    newest = _Opened.of(next(runs).open())
    bases = _bases(new.document["results"], newest, runs)
    matches: list[Match] = [
        (bases[name].measured if name in bases else None, one) for name, one in new.measured().items()
    ]
    matched = {one["id"] for one in partners(newest.document["results"], new.document["results"]).values()}
    matches += [(one, None) for name, one in newest.measured().items() if name not in matched]
    comparisons = compare_results(matches, thresholds, drift)
    for one in comparisons:
        if one["base"]:
            source = bases[one["new"]["case"]].document if one["new"] else newest.document
            one["base"]["run_id"] = source["run_id"]
    used = max(
        (one.document for one in bases.values()), key=lambda one: one["created"], default=newest.document
    )
    document: Document = {
        **new.document,
        "base_run_id": used["run_id"],
        "base_commit": used["provenance"].get("commit"),
        "base_dirty": used["provenance"].get("dirty"),
        "comparisons": comparisons,
    }
    return {**document, "answer": answer(document)}


def _bases(results: list[Result], newest: _Opened, earlier: Iterator[Candidate]) -> dict[str, _Base]:
    """For each result, its counterpart in the newest run in which that is sound, else the least flawed."""
    found: dict[str, _Base] = {}
    by_id = {result["id"]: result for result in results}

    def take_from(run: _Opened) -> None:
        measured = run.measured()
        # A run of another device, or of one variant, must not stand in for a result that an older run has.
        exact = partners(run.document["results"], results, strictly=True)
        for name, partner in (partners(run.document["results"], results) if run is newest else exact).items():
            flaw = max(_flaw(partner, by_id[name]), _SOUND if name in exact else _UNLIKE)
            if name not in found or flaw < found[name].flaw:
                found[name] = _Base(flaw, measured[partner["id"]], run.document)

    def wanting() -> set[tuple[str, str]]:
        unsettled = (one for one in results if one["id"] not in found or found[one["id"]].flaw)
        return {(one["label"], one["device"]) for one in unsettled}

    take_from(newest)
    while (wanted := wanting()) and (candidate := next(earlier, None)):
        if wanted & candidate.sound:
            take_from(_Opened.of(candidate.open()))
    return found


def _flaw(base: Result, new: Result) -> int:
    if base["status"] != "ok" or Warn.NON_FINITE_OUTPUTS.is_in(base["warnings"]):
        return _FAILED
    before, after = conditions_of(base), conditions_of(new)
    held_back = set(doubts(LATENCY, before)) - set(doubts(LATENCY, after))
    lacks_passes = set(new["settings"]["passes"]).isdisjoint(base["settings"]["passes"])
    return _UNLIKE if held_back or lacks_passes or mismatch(LATENCY, before, after) else _SOUND
